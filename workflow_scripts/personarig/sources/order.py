"""Ids and shuffles that depend on the texts alone, and not on their place in a file."""

import hashlib
from collections.abc import Iterable

RESULTS_VERSION = 1


def text_id(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def seeded_order(texts: Iterable[str], seed: int) -> list[str]:
    """A shuffle in which adding or removing a text leaves the order of the others as it is."""
    return sorted(texts, key=lambda text: text_id(f"{seed} {text}"))
