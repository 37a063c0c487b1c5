"""What stored recipes say of where results came from: models, sources of text, and settings."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from personarig.schema import BUILT_IN, RESOURCES
from personarig.store.files import content_name
from personarig.store.recipes import FILE
from personarig.store.storage import Recipe

AT_COMMIT = re.compile(r"([\w.-]+/[\w.-]+)@([0-9a-f]{40})")


@dataclass(frozen=True)
class Origin:
    """A Hub repository at a commit, or local files by their hash. A recipe holds no path."""

    name: str | None
    version: str

    def __str__(self) -> str:
        return self.name or f"local files with the hash {self.version[:12]}"

    @staticmethod
    def of(value: Any) -> "Origin | None":
        if isinstance(value, dict) and FILE in value:
            return Origin(None, value[FILE])
        match = isinstance(value, str) and AT_COMMIT.fullmatch(value)
        return Origin(match[1], match[2]) if match else None


def models(recipes: Iterable[Recipe]) -> list[Origin]:
    found = (Origin.of(recipe["settings"].get("model")) for recipe in recipes)
    return list(dict.fromkeys(filter(None, found)))


def _sections(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _sections(inner)


def credits(recipes: Iterable[Recipe]) -> dict[Origin, str | None]:
    """Each source, with the credit that its settings give it."""
    shipped = {
        content_name(path): f"This is {BUILT_IN}{path.stem} of personarig: model-written, MIT licence."
        for path in RESOURCES.iterdir()
    }
    found: dict[Origin, str | None] = {}
    for section in _sections([[recipe["settings"], recipe["cell"]] for recipe in recipes]):
        if source := Origin.of(section.get("source")):
            found[source] = section.get("credit") or found.get(source) or shipped.get(source.version)
    return found


def common(mappings: Iterable[dict[str, Any]]) -> tuple[dict[str, Any], list[str]]:
    """The entries that are the same wherever they occur, and the names of the others."""
    first: dict[str, Any] = {}
    varying = {
        name for one in mappings for name, value in one.items() if first.setdefault(name, value) != value
    }
    return {name: first[name] for name in sorted(first.keys() - varying)}, sorted(varying)
