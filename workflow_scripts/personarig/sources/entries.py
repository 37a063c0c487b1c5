"""A short table of personas or characters, a row for each, as the text that a config would hold."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import TYPE_CHECKING, Any, get_origin

from personarig.errors import UserError
from personarig.sources.columns import Part, as_text, plain_name
from personarig.sources.reader import open_parts
from personarig.sources.text_files import PLAIN_TEXT

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

    from personarig.sources.settings import TableSource

MAX_ROWS = 1000
# How like a field another column may be, by whether the field has its own. JSON can misspell it in one row.
ALIKE = {False: 0.75, True: 0.85}
LIST_ITEM = re.compile(r"""[^\s,;|\[\]"']+""")  # also as pandas writes a list into a cell

Row = tuple[str, dict[str, Any] | str]  # where it stands, and its fields or a bare name


def read_entries(spec: TableSource, fields: Mapping[str, FieldInfo], setting: str) -> list[Row]:
    """A blank cell takes its field's default, or else is null. A line of plain text is a bare name."""
    rows = (row for part in open_parts(spec, fields, setting) for row in _rows(part, fields))
    if len(found := list(islice(rows, MAX_ROWS + 1))) > MAX_ROWS:
        raise UserError(f"{spec.source} has over {MAX_ROWS:,} rows, which is the limit")
    if not found:
        raise UserError(f"{spec.source} has no rows")
    return found


def _rows(part: Part, fields: Mapping[str, FieldInfo]) -> Iterator[Row]:
    if part.routes == PLAIN_TEXT:
        yield from ((place, as_text(row["text"])) for place, row in part.records(["text"]))
        return
    columns = _columns(part, fields)
    for place, row in part.records(list(columns.values())):
        try:
            cells = {key: _value(row[column], fields[key]) for key, column in columns.items()}
        except TypeError as error:
            raise UserError(f"{place}: expected text, not {error}") from error
        if any(cells.values()):
            yield place, {key: cell for key, cell in cells.items() if cell or fields[key].is_required()}


def _columns(part: Part, fields: Mapping[str, FieldInfo]) -> dict[str, str]:
    """Field -> its column. Other columns are passed over, unless they look like a misspelt field."""
    names = list(dict.fromkeys(str(route[0]) for route in part.routes))
    found = {key: [name for name in names if plain_name(name) == key] for key in fields}
    others = {plain_name(name): name for name in names if plain_name(name) not in fields}
    for key, matches in found.items():
        if len(matches) > 1 or (matches and part.routes.count((matches[0],)) > 1):
            raise UserError(f"{part.where} has more than one column named '{key}'")
        if not matches and fields[key].is_required():
            needed = ", ".join(name for name in fields if fields[name].is_required())
            raise UserError(
                f"{part.where} has no column '{key}'. It needs {needed}. {part.describe_columns()}"
            )
        if alike := difflib.get_close_matches(key, others, n=1, cutoff=ALIKE[bool(matches)]):
            raise UserError(
                f"{part.where} has a column '{others[alike[0]]}'. Name it '{key}' if that is meant, "
                "or else something unlike it"
            )
    return {key: matches[0] for key, matches in found.items() if matches}


def _value(cell: object, field: FieldInfo) -> str | list[str] | None:
    if get_origin(field.annotation) is list:
        return LIST_ITEM.findall(" ".join(map(as_text, cell if isinstance(cell, list) else [cell])))
    return as_text(cell).strip() or None
