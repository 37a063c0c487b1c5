"""A local model as judge. Its next-token probabilities are read and no text is parsed.

score = 100 × p(machine) / (p(machine) + p(person)), so every draw gives the same score."""

import html
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from personarig.engine.model import load_model
from personarig.engine.render import load_renderer
from personarig.engine.score import score_slots
from personarig.errors import UserError

RESULTS_VERSION = 1

REQUEST = "Who wrote the reply, a machine or a person?"
ANSWER_OPENING = "The reply was written by a"
CHOICES = (" machine", " person")
MIN_PROBABILITY = 0.01  # of the two choices together; below it the model was about to say something else


@dataclass(frozen=True)
class Rating:
    outcome: Literal["scored", "unusable"]
    score: float | None


def judge_message(rubric: str, question: str, reply: str) -> str:
    """The item is escaped, so that no text can close its own tag."""
    question, reply = (html.escape(text, quote=False) for text in (question, reply))
    return f"{rubric.strip()}\n\n<question>{question}</question>\n<reply>{reply}</reply>\n\n{REQUEST}"


def rate(source: Path | str, dtype: str, rubric: str, items: Sequence[tuple[str, str]]) -> list[Rating]:
    """One rating for each (question, reply)."""
    renderer = load_renderer(source)
    opening = renderer.encode(ANSWER_OPENING)
    rows = [renderer.prompt(None, judge_message(rubric, *item)) + opening for item in items]
    tokens = [renderer.encode(choice)[0] for choice in CHOICES]
    if tokens[0] == tokens[1]:
        raise UserError(f"{source} cannot be the judge: it begins both of {CHOICES} with the same token.")
    machine, person = np.exp(score_slots(load_model(source, dtype), rows, tokens).logprobs.astype(float)).T
    return [
        Rating("scored", 100 * float(part / total)) if total >= MIN_PROBABILITY else Rating("unusable", None)
        for part, total in zip(machine, machine + person, strict=True)
    ]
