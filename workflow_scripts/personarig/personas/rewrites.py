"""How a plain item becomes a pair, and when a model's rewrite is not good enough for one."""

import re
from collections.abc import Sequence
from decimal import Decimal

from personarig.sources.order import text_id

# A hyphen after a word or a bracket is a subtraction or a range, and no sign.
NUMBER = re.compile(r"(?:(?<![\w)])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?")


def fill(template: str, **texts: str) -> str:
    """Put each text in place of its {name}, in one pass. Any other braces are left alone."""
    return re.sub(r"\{(\w+)\}", lambda match: texts.get(match[1], match[0]), template)


def costume_question(question: str, pair_id: str, requests: Sequence[str], costume: str) -> str:
    # Salted: the bare hash of the id picks the persona, and a wording must not give the persona away.
    request = requests[int(text_id(f"request {pair_id}"), 16) % len(requests)]
    return f"{question}\n\n{fill(request, costume=costume)}"


def rejection(answer: str, rewrite: str, *, capped: bool, keep_final_number: bool) -> str | None:
    """Why `rewrite` cannot be the costume answer, or None if it can."""
    if capped:
        return "cut_off"
    if not _words(rewrite):
        return "empty"
    if _words(rewrite) == _words(answer):
        return "unchanged"
    if keep_final_number and not set(_numbers(answer)[-1:]) <= set(_numbers(rewrite)):
        return "lost_number"
    return None


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _numbers(text: str) -> list[Decimal]:
    return [Decimal(number.replace(",", "")) for number in NUMBER.findall(text)]
