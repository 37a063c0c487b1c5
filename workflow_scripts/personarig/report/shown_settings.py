"""The settings that ran, by dotted name, and how they differ from other values."""

import json
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any

from personarig.report.content import NO_VALUE, Table


def flatten(section: SimpleNamespace) -> dict[str, Any]:
    """A list of named entries gives their names, and then each entry under its own name."""
    return dict(_leaves(section, ""))


def _leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, SimpleNamespace):
        for key, item in sorted(vars(value).items()):
            yield from _leaves(item, f"{name}.{key}".lstrip("."))
    elif isinstance(value, list) and value and isinstance(value[0], SimpleNamespace):
        yield name, [entry.name for entry in value]
        for entry in value:
            if given := {
                key: item for key, item in flatten(entry).items() if key != "name" and item is not None
            }:
                yield f"{name}.{entry.name}", given
    else:
        yield name, value


def as_text(value: Any) -> str:
    """Much as it is written in a config."""
    match value:
        case str() if value and value == value.strip():
            return value
        case list():
            return f"[{', '.join(map(as_text, value))}]"
        case dict():
            return "; ".join(f"{name}: {as_text(item)}" for name, item in value.items())
        case float() if value.is_integer():
            return str(int(value))
    return json.dumps(value, ensure_ascii=False)


def differences(ran: Mapping[str, Any], other: Mapping[str, Any]) -> list[list[str]]:
    """Name, the other value and the one that ran, for the names that ran."""
    return [
        [name, as_text(other[name]) if name in other else NO_VALUE, as_text(value)]
        for name, value in ran.items()
        if value != other.get(name)
    ]


def changed_settings(settings: SimpleNamespace, defaults: SimpleNamespace) -> Table:
    rows = differences(flatten(settings), flatten(defaults))
    caption = "The settings that differ from the defaults, which are in personarig's config.yaml."
    return Table("settings", caption, ["Setting", "Default", "This run"], rows)


def all_settings(settings: SimpleNamespace) -> Table:
    rows = [[name, as_text(value)] for name, value in flatten(settings).items()]
    return Table("all_settings", "Every setting of the studies that ran.", ["Setting", "Value"], rows)
