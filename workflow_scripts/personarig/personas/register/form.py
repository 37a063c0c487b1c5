"""What the judge fills in. Its rubric is a file that a user may replace."""

from typing import Any

from personarig.judges.assignment import Form


def _in_register(filled: dict[str, Any]) -> float | None:
    return {"yes": 100.0, "no": 0.0}.get(str(filled.get("in_register")).lower())  # the case may vary


REGISTER = Form(
    instruction="Answer in JSON. First give `reasoning`, in one sentence. Then `in_register`, yes or no.",
    fields={"reasoning": {"type": "string"}, "in_register": {"type": "string", "enum": ["yes", "no"]}},
    score=_in_register,
    usual_tokens=80,
    question="Is the answer in that register? Reply with Yes or No.",
    opening="",
    words=("Yes", "No"),
)
