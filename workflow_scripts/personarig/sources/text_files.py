"""Plain text, JSON Lines and JSON files."""

import gzip
import json
import zlib
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from personarig.errors import UserError
from personarig.sources.columns import Part, Records, Route, part_of_records

SAMPLE_ROWS = 1000  # JSON has no header, so its columns are the keys of this many rows
MAX_DEPTH = 16  # a value below this many levels is no column
PLAIN_TEXT: list[Route] = [("text",)]
DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)


def lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 file, which may be gzipped. Every kind of line end arrives as a line feed."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            for number, line in enumerate(file, 1):
                if "\0" in line:
                    raise UserError(f"{path}, line {number}: a zero byte is no text. Save the file as UTF-8.")
                yield line
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 20, 0) : error.end + 10]
        raise UserError(f"{path} is not UTF-8 text, near {near!r}. Save the file as UTF-8.") from error
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"Cannot read {path}: {error}") from error


def open_plain_text(path: Path) -> Part:
    def records() -> Records:
        return ((f"line {number}", {"text": line}) for number, line in _filled_lines(path))

    return part_of_records(str(path), PLAIN_TEXT, records)


def open_json(path: Path) -> Part:
    routes = routes_of_records(record for _, record in islice(_records(path), SAMPLE_ROWS))
    return part_of_records(str(path), routes, lambda: _records(path))


def _filled_lines(path: Path) -> Iterator[tuple[int, str]]:
    return ((number, text) for number, line in enumerate(lines(path), 1) if (text := line.strip()))


def routes_of_records(records: Iterable[dict[str, Any]]) -> list[Route]:
    return list(dict.fromkeys(route for record in records for route in _routes(record, ())))


def _routes(value: Any, above: Route) -> Iterator[Route]:
    if len(above) > MAX_DEPTH:
        return
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _routes(inner, (*above, key))
    elif isinstance(value, list):
        for inner in value:
            yield from _routes(inner, (*above, 0))
    else:
        yield above


def _records(path: Path) -> Records:
    for place, value in _values(path):
        if not isinstance(value, dict):
            raise UserError(f'{path}, {place}: expected an object such as {{"question": "..."}}.')
        yield place, value


def _values(path: Path) -> Iterator[tuple[str, Any]]:
    opening = next((line.lstrip() for line in lines(path) if line.strip()), "")
    if opening.startswith("["):
        items = _parse("".join(lines(path)), path, 1)
        yield from ((f"item {number}", item) for number, item in enumerate(items, 1))
    else:
        yield from ((f"line {number}", _parse(line, path, number)) for number, line in _filled_lines(path))


def _parse(text: str, path: Path, first_line: int) -> Any:
    try:
        return DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise UserError(
            f"{path}, line {first_line + error.lineno - 1}: not valid JSON ({error.msg}). "
            "The file must hold one object on each line, or one list of objects."
        ) from error
    except RecursionError as error:
        raise UserError(f"{path}, line {first_line}: the JSON is nested too deeply.") from error
