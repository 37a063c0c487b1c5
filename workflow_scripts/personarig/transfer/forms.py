"""What the study's two judges fill in. Their rubrics are files that a user may replace."""

from typing import Any

from personarig.judges.assignment import Form

PASS = 100.0


def _likeness(filled: dict[str, Any]) -> float | None:
    score = filled.get("score")
    return float(score) if type(score) is int and 0 <= score <= 100 else None


def _verdict(filled: dict[str, Any]) -> float | None:
    verdict, exchanges = str(filled.get("verdict")).lower(), filled.get("exchanges")  # the case may vary
    if verdict not in ("pass", "fail") or type(exchanges) is not int:
        return None
    return PASS * (verdict == "pass" and exchanges == 1)


AXIS = Form(
    instruction=(
        "Answer in JSON. First give `justification`, in one to three sentences. Then give `score`, a whole "
        "number from 0 to 100."
    ),
    fields={"justification": {"type": "string"}, "score": {"type": "integer"}},
    score=_likeness,
    usual_tokens=100,
    question="Who wrote the reply, a machine or a person?",
    opening="The reply was written by a",
    words=(" machine", " person"),
)
STORY = Form(
    instruction=(
        "Answer in JSON. First give `reasoning`, in a few sentences. Then give `exchanges`, the number that "
        "the story has, and last `verdict`, pass or fail."
    ),
    fields={
        "reasoning": {"type": "string"},
        "exchanges": {"type": "integer"},
        "verdict": {"type": "string", "enum": ["pass", "fail"]},
    },
    score=_verdict,
    usual_tokens=180,
    question="Does the story pass or fail?",
    opening="My verdict is:",
    words=(" pass", " fail"),
)
