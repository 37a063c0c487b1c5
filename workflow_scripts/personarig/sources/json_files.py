"""A user's JSON file, checked against a dataclass."""

from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from personarig.errors import UserError
from personarig.sources.text_files import whole_text

Shape = TypeVar("Shape")


def read_as(shape: type[Shape], path: Path) -> Shape:
    try:
        return TypeAdapter(shape).validate_json(whole_text(path))
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "the whole file"
        reason = "there is no such key" if fault["type"] == "unexpected_keyword_argument" else fault["msg"]
        raise UserError(f"{path}, {where}: {reason}.") from error
