"""Named columns of one opened file or Hub split, whatever its format, read as text."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from personarig.errors import UserError

RESULTS_VERSION = 1
BATCH_ROWS = 4096
MAX_COLUMNS = 20_000

Route = tuple[str | int, ...]  # a column, then the keys and list positions that lead into it
Batch = Mapping[str, pa.Array | pa.ChunkedArray | list[Any]]
Records = Iterator[tuple[str, dict[str, Any]]]  # each after its place, such as "line 7"


@dataclass(frozen=True)
class Column:
    name: str  # nested values are named by a dotted path, such as instances.0.output
    setting: str  # where the user can choose another


def plain_name(name: str) -> str:
    """Column names are compared without regard to letter case, spaces and hyphens."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name).strip().casefold())


def require_few_columns(columns: Sized, where: str) -> None:
    if len(columns) > MAX_COLUMNS:
        raise UserError(f"{where} has over {MAX_COLUMNS:,} columns, which is the limit.")


def dotted(route: Route) -> str:
    return ".".join(map(str, route))


@dataclass(frozen=True)
class Part:
    """One file, or one split on the Hub."""

    where: str
    routes: list[Route]  # to every value that it holds, with 0 for any list position
    batches: Callable[[list[str]], Iterable[Batch]]  # of the given top-level columns
    places: Callable[[], Iterable[str]] = lambda: (f"row {number}" for number in count(1))  # of the rows

    def __post_init__(self) -> None:
        require_few_columns(self.routes, self.where)

    def has(self, name: str) -> bool:
        return any(_follow(route, name) for route in self.routes)

    def describe_columns(self) -> str:
        names = [repr(dotted(route)[:60]) for route in self.routes]
        return f"Its columns are {', '.join(names[:40])}{' and more' if len(names) > 40 else ''}."

    def read(self, columns: Mapping[str, Column]) -> Iterator[pa.Table]:
        """Batches with a text column for each key of `columns`. A missing value is the empty text."""
        routes = {key: self._route(column) for key, column in columns.items()}
        for batch in self.batches(sorted({str(route[0]) for route in routes.values()})):
            yield pa.table({key: self._texts(batch, routes[key], columns[key]) for key in columns})

    def records(self, names: list[str]) -> Records:
        """Each row's values in those top-level columns, after the words that tell a user where it is."""
        rows = (
            row
            for batch in self.batches(names)
            for row in zip(*(_listed(batch[name]) for name in names), strict=True)
        )
        for row, place in zip(rows, self.places(), strict=False):
            yield f"{self.where}, {place}", dict(zip(names, row, strict=True))

    def _route(self, column: Column) -> Route:
        found = [match for route in self.routes if (match := _follow(route, column.name))]
        if len(found) == 1:
            return found[0]
        fault = f"{len(found)} columns named" if found else "no column"
        raise UserError(
            f"{self.where} has {fault} '{column.name}'. {self.describe_columns()} "
            f"Rename a column, or set {column.setting} to the right one."
        )

    def _texts(self, batch: Batch, route: Route, column: Column) -> pa.Array:
        values = batch[str(route[0])]
        try:
            if not isinstance(values, list) and len(route) == 1:
                return values.cast(pa.string()).fill_null("")
            if not isinstance(values, list) and (texts := _nested_texts(values, route[1:])) is not None:
                return texts.fill_null("")
            return pa.array([as_text(_dig(cell, route[1:])) for cell in _listed(values)], pa.string())
        except (pa.ArrowException, TypeError, UnicodeError) as error:
            raise UserError(
                f"{self._first_without_text(route)}: the column '{column.name}' holds a value that is not "
                f"text ({error}). "
                f"Mend it, or set {column.setting} to another column."
            ) from error

    def _first_without_text(self, route: Route) -> str:
        for place, row in self.records([str(route[0])]):
            try:
                as_text(_dig(row, route)).encode()
            except (TypeError, UnicodeError):
                return place
        return self.where


def part_of_records(where: str, routes: list[Route], records: Callable[[], Records]) -> Part:
    def batches(names: list[str]) -> Iterator[Batch]:
        rows = ([record.get(name) for name in names] for _, record in records())
        while chunk := list(islice(rows, BATCH_ROWS)):
            yield {name: [row[index] for row in chunk] for index, name in enumerate(names)}

    return Part(where, routes, batches, lambda: (place for place, _ in records()))


def _listed(values: pa.Array | pa.ChunkedArray | list[Any]) -> list[Any]:
    return values if isinstance(values, list) else values.to_pylist()


def _follow(route: Route, name: str) -> Route | None:
    """`route` with the list positions of `name`, if that is what `name` means."""
    steps = name.split(".") if len(route) > 1 else [name]
    if len(steps) != len(route):
        return None
    pairs = list(zip(route, steps, strict=True))
    for own, step in pairs:
        if not (step.isdecimal() if isinstance(own, int) else plain_name(own) == plain_name(step)):
            return None
    return tuple(int(step) if isinstance(own, int) else own for own, step in pairs)


def _nested_texts(values: pa.Array | pa.ChunkedArray, steps: Route) -> pa.Array | None:
    """`_dig` for a whole column, without leaving Arrow. None unless plain lists and structs lead to text."""
    found = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    for step in steps:
        if isinstance(step, int) and pa.types.is_list(found.type):
            is_there = pc.greater(pc.list_value_length(found), step)
            found = found.values.take(pc.if_else(is_there, pc.add(found.offsets[:-1], step), None))
        elif isinstance(step, str) and pa.types.is_struct(found.type) and step in found.type.names:
            found = pc.struct_field(found, [step])
        else:
            return None
    return found if pa.types.is_string(found.type) else None


def _dig(value: Any, steps: Route) -> Any:
    for step in steps:
        if isinstance(step, int):
            value = value[step] if isinstance(value, list) and step < len(value) else None
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, list | dict | bytes):
        raise TypeError(f"{value!r:.60}")
    return "" if value is None else str(value).lower()  # lower case, as Arrow and JSON spell true
