"""Lists of personas and characters, which a config spells out, takes from the built-in ones or reads."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml
from pydantic import BeforeValidator, ValidationError, ValidationInfo

from personarig.errors import UserError
from personarig.hub import UNRESOLVED, Revisions
from personarig.schema import RESOURCES, Section, describe, nearest
from personarig.sources.settings import TableSource
from personarig.store.files import digest, read_json, write_json

if TYPE_CHECKING:
    from personarig.sources.entries import Row

KEPT_FOLDER = "hub_tables"
TEXT_FIELDS = ("prompt", "description")


def listed_or_read(entry: type[Section], setting: str, built_in: str | None = None) -> BeforeValidator:
    """Lets a source stand for a list of `entry`. With a `built_in` file, so may its names, or null for all.

    These lists shape the graph, so a source is read at once. Only its rows enter keys."""

    def expand(value: Any, info: ValidationInfo) -> Any:
        shipped = yaml.safe_load((RESOURCES / built_in).read_bytes()) if built_in else []
        by_name = {one["name"]: one for one in shipped}
        if isinstance(value, str | Path | dict):
            spec = TableSource.model_validate(value if isinstance(value, dict) else {"source": value})
            try:
                rows = _read(spec, entry, setting, info.context)
            except UserError as error:
                raise ValueError(str(error)) from error
            return [_checked(row, entry, by_name) for row in rows]
        if isinstance(value, list):
            return [_spelled_out(one, entry, by_name) for one in value]
        return shipped if value is None and built_in else value

    return BeforeValidator(expand)


def _spelled_out(value: object, entry: type[Section], shipped: dict[str, Any]) -> object:
    if not isinstance(value, str):
        return value
    if value not in shipped:
        needed = " and ".join(name for name, field in entry.model_fields.items() if field.is_required())
        hint = f"; {nearest(value, shipped)}" if shipped else ""
        raise ValueError(f"'{value:.60}' is not built in{hint}. One of your own needs {needed}")
    return shipped[value]


def _checked(row: Row, entry: type[Section], shipped: dict[str, Any]) -> Section:
    place, value = row
    try:
        return entry.model_validate(_spelled_out(value, entry, shipped))
    except ValidationError as invalid:
        raise ValueError(f"{place}: {describe(invalid.errors()[0])}") from None
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def _read(spec: TableSource, entry: type[Section], setting: str, store: Any) -> list[Row]:
    """A Hub table is fetched once for its recorded commit, and then kept in the `store` folder."""
    from personarig.sources.entries import read_entries  # imports pyarrow

    if isinstance(spec.source, Path):
        return read_entries(spec, entry.model_fields, setting)
    revisions = Revisions(store / "revisions.json")
    try:
        if revisions.commit(spec.source) == UNRESOLVED:
            revisions.resolve(spec.source)
        pinned = spec.model_copy(update={"source": f"{spec.source.name}@{revisions.commit(spec.source)}"})
        kept = store / KEPT_FOLDER / f"{digest([dict(pinned), list(entry.model_fields)])}.json"
        if not (table := read_json(kept)):
            table = {"source": pinned.source, "rows": read_entries(pinned, entry.model_fields, setting)}
            write_json(kept, table)
    except UserError as error:
        raise UserError(
            f"{error}\n    This table decides which jobs there are, so even a dry run must fetch it once. "
            "Without a network, give its rows as a file."
        ) from error
    return table["rows"]


def hub_texts(store: Path) -> dict[str, set[str]]:
    """The prompts and descriptions of every Hub table that was read into this store, by "name@commit"."""
    texts = defaultdict[str, set[str]](set)
    for table in filter(None, map(read_json, (store / KEPT_FOLDER).glob("*.json"))):
        rows = (row for _, row in table["rows"] if isinstance(row, dict))
        texts[table["source"]] |= {text for row in rows for key in TEXT_FIELDS if (text := row.get(key))}
    return texts
