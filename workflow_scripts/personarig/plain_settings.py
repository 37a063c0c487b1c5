"""Settings as plain data that names no folder of this machine, and the default of each."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from personarig.hub import Repository
from personarig.locations import WORKFLOW
from personarig.schema import BUILT_IN, RESOURCES
from personarig.settings import load_settings


def as_plain(value: Any) -> Any:
    """Settings, or a part of them, as JSON. A user's file or folder is its last name."""
    match value:
        case BaseModel():
            return {name: as_plain(getattr(value, name)) for name in type(value).model_fields}
        case Mapping():
            return {name: as_plain(item) for name, item in value.items()}
        case list() | tuple():
            return [as_plain(item) for item in value]
        case Path():
            return BUILT_IN + value.stem if value.parent == RESOURCES else value.name or "."
        case Repository():
            return str(value).removesuffix("@main")
    return value


@functools.cache
def default_settings() -> dict[str, Any]:
    """Those of config.yaml, with the defaults that the typed models add."""
    return as_plain(load_settings(yaml.load((WORKFLOW / "config.yaml").read_bytes(), yaml.CSafeLoader)))
