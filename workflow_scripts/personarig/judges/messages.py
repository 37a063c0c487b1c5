"""Claude as judge: the request for each item, and how its answer is read.

Answers are saved by the hash of the request, so any change to its wording is paid for again."""

import json
from dataclasses import dataclass
from typing import Any

from personarig.judges.account import Answer
from personarig.judges.assignment import COSTS, Assignment, Form, Rating
from personarig.store.files import digest

RESULTS_VERSION = 1

CUT_OFF = ("max_tokens", "model_context_window_exceeded")


@dataclass(frozen=True)
class Request:
    key: str  # also its custom_id, so that a batch's results say whose they are
    params: dict[str, Any]
    kind: str  # the same for all items under one judge and rubric
    text_bytes: int


def requests(assignment: Assignment) -> list[Request]:
    judge, form = assignment.judge, assignment.form
    schema = {
        "type": "object",
        "properties": dict(form.fields),
        "required": list(form.fields),
        "additionalProperties": False,
    }
    shared = {
        "model": judge.model,
        "max_tokens": judge.max_tokens,
        "system": f"{assignment.rubric.strip()}\n\n{form.instruction}",
        "output_config": {"format": {"type": "json_schema", "schema": schema}},
        **({} if judge.temperature is None else {"temperature": float(judge.temperature)}),
    }
    kind, made = digest(shared), []
    for item in assignment.items:
        text = item.text
        params = {**shared, "messages": [{"role": "user", "content": text}]}
        size = len(shared["system"].encode()) + len(text.encode())
        made.append(Request(digest([kind, text, item.draw]), params, kind, size))
    return made


def read(answer: Answer | None, form: Form) -> Rating:
    if answer is None:
        return Rating("lost")
    cost: dict[str, Any] = {name: getattr(answer, name) for name in COSTS}
    if answer.stop_reason == "refusal":
        return Rating("refused", **cost)
    if answer.stop_reason != "end_turn":
        return Rating("unusable", reason=answer.stop_reason, truncated=answer.stop_reason in CUT_OFF, **cost)
    try:
        filled = json.loads(answer.text)
    except (ValueError, RecursionError):
        filled = None
    if not isinstance(filled, dict) or (score := form.score(filled)) is None:
        return Rating("unusable", reason=answer.text, **cost)
    return Rating("scored", score, _storable(filled.get(next(iter(form.fields)), "")), **cost)


def _storable(value: object) -> str:
    """JSON can spell half of a surrogate pair, which no table can hold."""
    return str(value).encode(errors="replace").decode()
