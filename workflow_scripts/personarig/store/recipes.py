"""A recipe is all that decides a cell's result apart from its upstream cells, as plain JSON."""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from operator import attrgetter
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from personarig.store.files import content_name
from personarig.store.fingerprint import Fingerprints
from personarig.store.graph import Cell
from personarig.store.storage import Recipe

FILE = "$file"  # {FILE: content name} stands for a user's file or folder
MAX_SHOWN = 44
REORDERED = ("one order", "another order")


class Recipes:
    def __init__(self, settings: object, convert: Callable[[Any], object]) -> None:
        """`convert` turns any value that JSON does not know, but a Path, into simpler ones."""
        self.settings, self.convert = settings, convert
        self._fingerprints = Fingerprints()
        self._content_name = functools.cache(content_name)

    def of(self, cell: Cell) -> tuple[Recipe, dict[str, str]]:
        """The recipe, and where to find each file that it names."""
        files: dict[str, str] = {}
        settings: dict[str, Any] = {}
        read = {name: attrgetter(name)(self.settings) for name in cell.reads}
        for name, value in {**read, **cell.overrides}.items():
            *sections, leaf = name.split(".")
            section = functools.reduce(lambda parent, child: parent.setdefault(child, {}), sections, settings)
            section[leaf] = self._plain(value, files)
        recipe = {
            "stage": cell.stage,
            "function": cell.function,
            "settings": settings,
            "cell": self._plain(cell.values, files),
            "uses": self._plain(cell.uses, files),
            "code": self._fingerprints.of(cell.function),
            **({"ledger": cell.ledger} if cell.ledger else {}),
        }
        return recipe, files

    def _plain(self, value: object, files: dict[str, str]) -> Any:
        match value:
            case None | bool() | int() | float() | str():
                return value
            case Path():
                files[self._content_name(value)] = str(value)
                return {FILE: self._content_name(value)}
            case Mapping():
                return {name: self._plain(item, files) for name, item in value.items()}
            case list() | tuple():
                return [self._plain(item, files) for item in value]
        return self._plain(self.convert(value), files)


def as_attributes(value: Any, files: Mapping[str, Path]) -> Any:
    """Part of a recipe as a stage function gets it."""
    if isinstance(value, list):
        return [as_attributes(item, files) for item in value]
    if not isinstance(value, dict):
        return value
    if FILE in value:
        return files[value[FILE]]
    return SimpleNamespace(**{name: as_attributes(item, files) for name, item in value.items()})


def setting(recipe: Recipe, name: str) -> Any:
    """A dotted setting's value, or None if the stage does not read it."""
    return functools.reduce(
        lambda section, key: (section or {}).get(key), name.split("."), recipe["settings"]
    )


def differences(old: Recipe, new: Recipe) -> list[str]:
    """Lines such as "transfer.axis.draws: 5 -> 7"."""
    return [
        *changes(old["settings"], new["settings"]),
        *changes(old["cell"], new["cell"]),
        *(f"code of {name} changed" for name in changed_code(old, new)),
    ]


def changed_code(old: Recipe, new: Recipe) -> list[str]:
    return sorted(
        name for name in old["code"] | new["code"] if old["code"].get(name) != new["code"].get(name)
    )


def changes(old: Any, new: Any) -> Iterator[str]:
    for name, before, after in changed_values(old, new):
        yield f"{name}: {after}" if (before, after) == REORDERED else f"{name}: {before} -> {after}"


def changed_values(old: Any, new: Any, name: str = "") -> Iterator[tuple[str, str, str]]:
    """Each dotted name under which they differ, with its two values in brief."""
    if old == new:
        return
    if all(isinstance(side, dict) and FILE not in side for side in (old, new)):
        for key in sorted(old.keys() | new.keys()):
            yield from changed_values(old.get(key), new.get(key), f"{name}.{key}".lstrip("."))
    elif all(isinstance(side, list) and side and isinstance(side[0], dict) for side in (old, new)):
        by_name = [{item.get("name", str(i)): item for i, item in enumerate(side)} for side in (old, new)]
        yield from list(changed_values(by_name[0], by_name[1], name)) or [(name, *REORDERED)]
    elif (
        all(isinstance(side, str | list) for side in (old, new))
        and max(map(len, map(str, (old, new)))) > MAX_SHOWN
    ):
        # Long values are shown from a little before the place where they part.
        shared = itertools.takewhile(lambda pair: pair[0] == pair[1], zip(str(old), str(new), strict=False))
        start = max(0, len(list(shared)) - MAX_SHOWN // 2)
        before, after = (brief("..." * bool(start) + str(side)[start:]) for side in (old, new))
        yield name, before, after
    else:
        yield name, brief(old), brief(new)


def leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Part of a recipe by dotted name."""
    if isinstance(value, dict) and FILE not in value:
        for key, item in value.items():
            yield from leaves(item, f"{name}.{key}".lstrip("."))
    else:
        yield name, value


def brief(value: object, length: int = MAX_SHOWN) -> str:
    if isinstance(value, dict):
        return f"file {value[FILE][:8]}" if FILE in value else "set"
    if isinstance(value, str) and (not value or value != value.strip(" ")):
        value = f'"{value}"'  # a marker's leading space counts
    text = "none" if value is None else " ".join(str(value).split())
    return text if len(text) <= length else text[:length] + "..."
