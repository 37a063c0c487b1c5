"""CSV and TSV files as spreadsheets save them: with any usual separator, and perhaps a title on top."""

import csv
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from personarig.errors import UserError
from personarig.sources.columns import (
    MAX_COLUMNS,
    Part,
    Records,
    Route,
    part_of_records,
    plain_name,
    require_few_columns,
)
from personarig.sources.text_files import MAX_LINE_CHARS, lines

SEPARATORS = ",;\t|"
NO_SEPARATOR = "\x1f"  # for a file of one column, whose commas are text
HEADER_WITHIN = 20  # rows that are not blank


class BadQuotingError(UserError):
    pass


@dataclass(frozen=True)
class Header:
    separator: str
    line: int
    names: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.names))


def open_delimited(path: Path, expected: Collection[str]) -> Part:
    """`expected` holds the names that the caller looks for, which tell the header from a title."""
    header = find_header(path, {plain_name(name) for name in expected})
    routes: list[Route] = [(name,) for name in header.names if name]
    return part_of_records(str(path), routes, lambda: _records(path, header))


def _rows(path: Path, separator: str, keep_spaces: bool = False) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with the line on which it starts."""
    csv.field_size_limit(MAX_LINE_CHARS)
    reader = csv.reader(lines(path), delimiter=separator, skipinitialspace=not keep_spaces, strict=True)
    line = 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise BadQuotingError(
            f"{path}, line {line}: cannot tell where a cell ends ({error}). "
            'Put a cell that holds a quote in quotes, and double the inner ones: "say ""hi""".'
        ) from error


def _possible_headers(path: Path, separator: str) -> Iterator[Header]:
    """The first rows that only titles precede. A title has one filled cell, or fewer than the header."""
    widest = 0
    with suppress(BadQuotingError):  # as is likely with the wrong separator
        for line, cells in islice(_rows(path, separator), HEADER_WITHIN):
            header = Header(separator, line, [cell.strip() for cell in cells[: MAX_COLUMNS + 1]])
            if widest <= 1 or header.filled > widest:
                yield header
            widest = max(widest, header.filled)


def find_header(path: Path, expected: set[str]) -> Header:
    def merit(header: Header) -> tuple[int, int, int]:
        known = len(expected & set(map(plain_name, header.names)))
        return known, -header.line, len(header.names)

    found = [header for separator in SEPARATORS for header in _possible_headers(path, separator)]
    if not found:
        next(_rows(path, SEPARATORS[0]), None)  # names the fault, if there is one
        return Header(NO_SEPARATOR, 0, [])
    best = max(found, key=merit)
    require_few_columns(best.names, str(path))
    return best if len(best.names) > 1 else Header(NO_SEPARATOR, best.line, best.names)


def table_rows(path: Path, header: Header, *, keep_spaces: bool = False) -> Iterator[tuple[int, list[str]]]:
    """The header's row and then the others, each after its line, with a cell for every named column."""
    width = max(position for position, name in enumerate(header.names, 1) if name)
    for line, cells in _rows(path, header.separator, keep_spaces):
        is_header = cells[0].strip() == header.names[0] and [cell.strip() for cell in cells] == header.names
        if line < header.line or (is_header and line > header.line):  # joined exports repeat their header
            continue
        if len(cells) < width or "".join(cells[width:]).strip():
            raise UserError(
                f"{path}, line {line}: {len(cells)} cells, but the header on line {header.line} has {width}. "
                f"Remove the line if it is a note, and put a cell that holds {header.separator!r} or a line "
                "break in quotes."
            )
        yield line, cells


def _records(path: Path, header: Header) -> Records:
    for line, cells in islice(table_rows(path, header), 1, None):
        yield f"line {line}", dict(zip(header.names, cells, strict=False))
