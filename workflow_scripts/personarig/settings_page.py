"""Prints docs/settings.md, from the typed settings and config.yaml.

A setting's meaning is the comment at the end of its line in config.yaml, or else at the end of its field."""

import inspect
import re
from collections.abc import Iterator, Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

import yaml
from pydantic import BeforeValidator
from pydantic.fields import FieldInfo

from personarig.leakage import knobs
from personarig.locations import WORKFLOW
from personarig.schema import Section, Spelling
from personarig.settings import Settings

OPENING = """# Settings

Every setting, with its default from [`config.yaml`](../config.yaml). [Configuration](configuration.md)
says how to change one. A **source** is a file, a folder or a Hub dataset, and a **text file** may be
`builtin:NAME`; see [Your files](your-files.md). `name[].key` is a key of each entry of the list `name`.

This page is generated. Edit the comment at the end of the setting's line, in `config.yaml` or else in its
typed model, and run `python -m personarig.settings_page > docs/settings.md`."""
WORDS = {int: "integer", float: "number", str: "text", bool: "`true` or `false`", NoneType: "`null`"}
LIMITS = {"gt": "> {}", "ge": "≥ {}", "lt": "< {}", "le": "≤ {}", "max_length": "at most {} long"}
LONGEST_DEFAULT = 60


class Row(NamedTuple):
    key: str
    kind: str
    default: str
    meaning: str


def _kind(annotation: Any, marks: Sequence[Any] = ()) -> str:
    """A type in words. `marks` are what Annotated adds to it."""
    origin, inner = get_origin(annotation), get_args(annotation)
    marks = [one for mark in marks for one in (mark.metadata if isinstance(mark, FieldInfo) else [mark])]
    if origin is Annotated:
        return _kind(inner[0], [*inner[1:], *marks])
    for mark in marks:
        if isinstance(mark, str):
            return mark
        if isinstance(spelling := getattr(mark, "func", None), Spelling):
            return spelling.words
    if origin in (Union, UnionType):
        return ", or ".join(map(_kind, inner))
    if origin is Literal:
        return " / ".join(f"`{choice}`" for choice in inner)
    if origin in (list, dict):
        filled = "non-empty " * any(getattr(mark, "min_length", 0) for mark in marks)
        is_plain = inner[-1] is not Any and not _section(inner[-1])
        words = f"{filled}{'list' if origin is list else 'mapping'}" + f": {_kind(inner[-1])}" * is_plain
        words += " or source" * any(isinstance(mark, BeforeValidator) for mark in marks)
    else:
        words = "section" if _section(annotation) else WORDS.get(annotation, "path")
    bounds = [(form, getattr(mark, name, None)) for mark in marks for name, form in LIMITS.items()]
    return ", ".join([words, *(form.format(bound) for form, bound in bounds if bound is not None)])


def _section(annotation: Any) -> type[Section] | None:
    """The section that a type is or holds."""
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(_section, get_args(annotation))), None)


def _comment(line: str) -> str:
    return line.partition("  # ")[2]


def _field_comment(model: type[Section], name: str) -> str:
    if issubclass(model, knobs.Changes) and name in knobs.SETTINGS:
        return f"in place of `leakage.{knobs.SETTINGS[name]}`"
    owner = next(base for base in model.__mro__ if name in inspect.get_annotations(base))
    [line] = re.findall(rf"^    {name}: .*", inspect.getsource(owner), re.MULTILINE)
    return _comment(line)


def _default(field: FieldInfo, node: yaml.Node | None, text: str) -> str:
    if node:
        written = " ".join(text[node.start_mark.index : node.end_mark.index].split())
        is_short = len(written) <= LONGEST_DEFAULT and getattr(node, "flow_style", True)
        return f"`{written}`" if is_short else "see `config.yaml`"
    if field.is_required():
        return "required"
    return (
        f"`{yaml.safe_dump([field.get_default(call_default_factory=True)], default_flow_style=True)[1:-2]}`"
    )


def rows(text: str, model: type[Section] = Settings, node: Any = None, prefix: str = "") -> Iterator[Row]:
    """Those of `model`, whose values in the config `text` are under `node`."""
    node = node if prefix else yaml.compose(text)
    given = {key.value: (key, value) for key, value in node.value} if node else {}
    for name, field in model.model_fields.items():
        key, value = given.get(name, (None, None))
        if (section := _section(field.annotation)) is field.annotation:
            yield from rows(text, field.annotation, value, f"{prefix}{name}.")  # type: ignore[arg-type]
            continue
        own_line = text.split("\n")[key.start_mark.line] if key and not node.flow_style else ""
        meaning = _comment(own_line) or _field_comment(model, name)
        yield Row(
            prefix + name, _kind(field.annotation, field.metadata), _default(field, value, text), meaning
        )
        if section:
            step = {list: "[]", dict: ".NAME"}.get(get_origin(field.annotation), "")  # type: ignore[arg-type]
            yield from rows(text, section, None, f"{prefix}{name}{step}.")


def page() -> str:
    tables: dict[str, list[str]] = {}
    for row in rows((WORKFLOW / "config.yaml").read_text("utf-8")):
        if not row.meaning:
            raise ValueError(f"{row.key} needs a comment at the end of its line, to say what it means")
        section, dot, _ = row.key.partition(".")
        meaning = re.sub(r"([<$|])", r"\\\1", row.meaning)
        line = f"| `{row.key}` | {row.kind} | {row.default} | {meaning} |"
        tables.setdefault(f"`{section}`" if dot else "The experiment", []).append(line)
    header = "| Setting | Takes | Default | Meaning |\n| --- | --- | --- | --- |"
    parts = (f"## {title}\n\n{header}\n" + "\n".join(lines) for title, lines in tables.items())
    return "\n\n".join([OPENING, *parts])


if __name__ == "__main__":
    print(page())
