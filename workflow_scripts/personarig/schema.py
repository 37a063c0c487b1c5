"""The base class and field types that every section of the settings is made from."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    PlainValidator,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)

from personarig.hub import Kind, Repository

RESOURCES = Path(__file__).parent / "resources"
BUILT_IN = "builtin:"
MAX_TEXT_BYTES = 1_000_000
IN_QUOTES = ". If it is text, or the rest of one after a comma, put that text in quotes"
DATA_SUFFIXES = {".csv", ".tsv", ".json", ".jsonl", ".parquet", ".txt", ".gz"}


def nearest(word: object, valid: Iterable[str]) -> str:
    """The end of an error message: the valid name that is closest to `word`."""
    by_lower_case = {name.lower(): name for name in valid}
    matches = difflib.get_close_matches(str(word).lower(), by_lower_case, n=1, cutoff=0)
    return f"the nearest valid one is '{by_lower_case[matches[0]]}'" if matches else "there is no valid one"


def require_unique(names: Iterable[object], what: str) -> None:
    for name, count in Counter(str(name).lower() for name in names).items():
        if count > 1:
            raise ValueError(f"{what} '{name}' is listed {count} times")


class UnknownKeysError(ValueError):
    def __init__(self, keys: Iterable[object], valid: Collection[str]) -> None:
        self.messages = {
            key: f"unknown setting; {nearest(key, valid)}" + IN_QUOTES * (" " in str(key)) for key in keys
        }
        super().__init__(self.messages)


def describe(error: Any) -> str:
    """One of pydantic's errors, in plain words after its key."""
    place, context = error["loc"], error.get("ctx", {})
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place).lstrip(".")
    if isinstance(unknown := context.get("error"), UnknownKeysError):
        return "\n  ".join(f"{key}.{name}: {text}".lstrip(".") for name, text in unknown.messages.items())
    if error["type"] == "value_error":
        return f"{key}: {context['error']}".removeprefix(": ")
    if error["type"] == "missing":
        return f"{key}: this setting is required"
    if error["type"] == "literal_error":
        choices = context["expected"].split("'")[1::2]
        return f"{key}: {error['input']!r} is not {context['expected']}; {nearest(error['input'], choices)}"
    if error["type"] == "string_type" and isinstance(error["input"], int | float):
        return f"{key}: expected text, so put it in quotes; it was read as {error['input']!r}"
    if error["type"] == "string_type" and error["input"] is None:
        return f"{key}: must not be empty"
    if error["type"] == "model_type":
        return f"{key}: expected a section of `key: value` settings, not {error['input']!r}"
    return f"{key}: {error['msg'].replace('Input should', 'should')}, not {error['input']!r:.200}"


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        if isinstance(value, dict) and (unknown := [key for key in value if key not in cls.model_fields]):
            raise UnknownKeysError(unknown, cls.model_fields)
        return value

    @field_validator("*", mode="before")
    @classmethod
    def _flags_are_not_numbers(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, bool) and cls.model_fields[str(info.field_name)].annotation not in (
            bool,
            bool | None,
        ):
            raise ValueError(f"{str(value).lower()} is not valid here, as this setting is no switch")
        return value


def _local_path(value: object) -> Path:
    if not isinstance(value, str | Path) or not str(value).strip():
        raise ValueError(f"expected a name or a path, not {value!r}")
    if not str(value).startswith(BUILT_IN):
        return Path(value).expanduser()
    shipped = {BUILT_IN + path.stem: path for path in RESOURCES.iterdir()}
    if value not in shipped:
        raise ValueError(f"no file '{value}' comes with personarig; {nearest(value, shipped)}")
    return shipped[str(value)]


def _file(value: object) -> Path:
    if not (path := _local_path(value)).is_file():
        raise ValueError(f"there is no file {path.absolute()}")
    return path


def read_short_text(path: Path) -> str:
    """A prompt, a rubric or a config."""
    if _file(path).stat().st_size > MAX_TEXT_BYTES:
        raise ValueError(f"{path} is over the limit of {MAX_TEXT_BYTES:,} bytes")
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not in UTF-8; save it so") from None
    if not text.strip() or "\0" in text:
        raise ValueError(f"{path} is empty, or is not plain text in UTF-8")
    return text


def _text_file(value: object) -> Path:
    read_short_text(path := _local_path(value))
    return path


def _path_or_repository(value: object, kind: Kind) -> Path | Repository:
    if (path := _local_path(value)).exists():
        return path
    match = re.fullmatch(r"(\w[\w.-]*/[\w.-]+)(?:@(\S+))?", str(value))
    if not match or path.suffix.lower() in DATA_SUFFIXES:
        raise ValueError(f"there is nothing at {path.absolute()}, and a Hub {kind} is written owner/name")
    return Repository(kind, match[1], match[2] or "main")


@dataclass(frozen=True)
class Spelling:
    """A pattern that a text must match, with the words that say so to a user."""

    pattern: str
    words: str

    def __call__(self, text: str) -> str:
        if not re.fullmatch(self.pattern, text):
            raise ValueError(f"{text!r:.80} must be {self.words}")
        return text


# Names become file names, table cells and parts of statistic ids.
Name = Annotated[
    str,
    AfterValidator(
        Spelling(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", "a name of up to 64 of A-Z, a-z, 0-9, _ and -")
    ),
]
# An accent has two spellings, which look the same and give different tokens.
ONE_SPELLING = AfterValidator(lambda text: unicodedata.normalize("NFC", text))
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1), ONE_SPELLING]

# A stage is keyed on the bytes behind a Path. It gets a Repository as the text "owner/name@commit".
# The last words name the type in docs/settings.md.
File = Annotated[Path, PlainValidator(_file), "file"]
TextFile = Annotated[Path, PlainValidator(_text_file), "text file"]
ModelSource = Annotated[
    Any, PlainValidator(lambda value: _path_or_repository(value, "model")), "Hub model or folder"
]
DataSource = Annotated[Any, PlainValidator(lambda value: _path_or_repository(value, "dataset")), "source"]
