"""A local model as judge. Its next-token probabilities are read and no text is parsed.

score = 100 × p(first word) / (p(first word) + p(second word)), so every draw gives the same score."""

import numpy as np

from personarig.engine.model import load_model
from personarig.engine.render import load_renderer
from personarig.engine.score import score_slots
from personarig.errors import UserError
from personarig.judges.assignment import Assignment, Rating

RESULTS_VERSION = 1

MIN_PROBABILITY = 0.01  # of the two words together; below it the model was about to say something else


def rate(assignment: Assignment, dtype: str) -> list[Rating]:
    source, form, rubric = assignment.judge.model, assignment.form, assignment.rubric.strip()
    renderer = load_renderer(source)
    tokens = [renderer.encode(word)[0] for word in form.words]
    if tokens[0] == tokens[1]:
        raise UserError(f"{source} cannot be the judge: it begins both of {form.words} with the same token.")
    texts = list(dict.fromkeys(item.text for item in assignment.items))
    opening = renderer.encode(form.opening)
    rows = [renderer.prompt(None, f"{rubric}\n\n{text}\n\n{form.question}") + opening for text in texts]
    high, low = np.exp(score_slots(load_model(source, dtype), rows, tokens).logprobs.astype(float)).T
    ratings = {
        text: Rating("scored", 100 * float(part / total)) if total >= MIN_PROBABILITY else Rating("unusable")
        for text, part, total in zip(texts, high, high + low, strict=True)
    }
    return [ratings[item.text] for item in assignment.items]
