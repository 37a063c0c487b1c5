"""What any judge is asked, and what comes back."""

import html
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

RESULTS_VERSION = 1

Outcome = Literal["scored", "refused", "unusable", "lost"]
COSTS = {"input_tokens": int, "output_tokens": int, "dollars": float}  # the fields of a Rating that add up


@dataclass(frozen=True)
class Form:
    """One judgement, as a score from 0 to 100. Claude fills in JSON, and a local model picks a word."""

    instruction: str  # to Claude, after the rubric
    fields: Mapping[str, Mapping[str, Any]]  # JSON schema, in the order of writing; the first is the reason
    score: Callable[[dict[str, Any]], float | None]  # of the filled form; None if it is not valid
    usual_tokens: int  # of an answer, for the estimate before a run
    question: str  # to a local model, after the item
    opening: str  # of its answer
    words: tuple[str, str]  # that may come next, for 100 and for 0


@dataclass(frozen=True)
class Item:
    parts: Mapping[str, str]  # tag -> text
    draw: str  # tells apart requests that must each get an answer of their own

    @property
    def text(self) -> str:
        """Escaped, so that no text can close its own tag."""
        tagged = (f"<{tag}>{html.escape(text, quote=False)}</{tag}>" for tag, text in self.parts.items())
        return "\n".join(tagged)


@dataclass(frozen=True)
class Assignment:
    judge: Any  # its section of the settings
    form: Form
    rubric: str
    items: Sequence[Item]


@dataclass(frozen=True)
class Rating:
    outcome: Outcome
    score: float | None = None  # only if scored
    reason: str = ""  # the judge's own, or why there is no score
    truncated: bool = False
    input_tokens: int = 0
    output_tokens: int = 0
    dollars: float = 0.0
