"""One name in another's place, by the dataset's own rule."""

from collections.abc import Iterable

import pyarrow as pa

from personarig.personas.costume import replace_word, starts_a_word


def rename(texts: Iterable[str], old: str, new: str) -> list[str]:
    """Keeps the case and any ending: Zorn's -> Brask's, ZORN -> BRASK."""
    return replace_word(pa.array(list(texts), pa.string()), old, new).to_pylist()


def holds_name(texts: Iterable[str], name: str) -> list[bool]:
    return starts_a_word(pa.array(list(texts), pa.string()), name).to_pylist()
