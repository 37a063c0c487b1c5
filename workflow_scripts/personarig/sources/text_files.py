"""Plain text, JSON Lines and JSON files."""

import gzip
import io
import json
import zlib
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from personarig.errors import UserError
from personarig.sources.columns import Part, Records, Route, part_of_records

SAMPLE_ROWS = 1000  # JSON has no header, so its columns are the keys of this many rows
MAX_LINE_CHARS = 10_000_000
MAX_LIST_CHARS = 100_000_000  # a JSON list cannot be streamed
MAX_DEPTH = 32
MAX_GROWTH, FREE_CHARS = 200, 1_000_000  # of a gzip; text grows three to ten times
PLAIN_TEXT: list[Route] = [("text",)]
DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=lambda _: None)


def lines(path: Path, longest: int = MAX_LINE_CHARS) -> Iterator[str]:
    """The lines of a UTF-8 file, which may be gzipped. Every kind of line end arrives as a line feed."""
    chars, allowed = 0, FREE_CHARS
    try:
        with path.open("rb") as stored:
            unpacked = gzip.GzipFile(fileobj=stored) if path.suffix.lower() == ".gz" else stored
            text = io.TextIOWrapper(unpacked, "utf-8", "surrogateescape")  # so that a bad byte has a line
            for number, line in enumerate(iter(lambda: text.readline(longest + 1), ""), 1):
                if fault := _fault(line, longest):
                    raise UserError(f"{path}, line {number}: {fault}.")
                if (chars := chars + len(line)) > allowed and chars > (
                    allowed := FREE_CHARS + MAX_GROWTH * stored.tell()
                ):
                    raise UserError(
                        f"{path} unpacks to over {MAX_GROWTH} times its size, which is the limit. "
                        "Unpack it yourself if you trust it."
                    )
                yield line.removeprefix("\ufeff")  # files that were joined have several byte-order marks
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"Cannot read {path}: {error}") from error


def _fault(line: str, longest: int) -> str | None:
    if len(line) > longest:
        return f"over {longest:,} characters, which is the limit for a line"
    try:
        line.encode()
    except UnicodeEncodeError as error:
        near = line[max(error.start - 20, 0) : error.start + 10].encode(errors="surrogateescape")
        return f"not UTF-8 text, near {near!r}. Save the file as UTF-8"
    return "a zero byte is no text. Save the file as UTF-8" if "\0" in line else None


def open_plain_text(path: Path) -> Part:
    def records() -> Records:
        return ((f"line {number}", {"text": line}) for number, line in _filled_lines(path))

    return part_of_records(str(path), PLAIN_TEXT, records)


def open_json(path: Path) -> Part:
    routes = routes_of_records(record for _, record in islice(_records(path), SAMPLE_ROWS))
    return part_of_records(str(path), routes, lambda: _records(path))


def whole_text(path: Path) -> str:
    pieces, chars = [], 0
    for line in lines(path, MAX_LIST_CHARS):
        if (chars := chars + len(line)) > MAX_LIST_CHARS:
            raise UserError(
                f"{path} is over {MAX_LIST_CHARS:,} characters, which is the limit for one JSON value. "
                "Save a table as JSON Lines, which is streamed."
            )
        pieces.append(line)
    return "".join(pieces)


def _filled_lines(path: Path) -> Iterator[tuple[int, str]]:
    return ((number, text) for number, line in enumerate(lines(path), 1) if (text := line.strip()))


def routes_of_records(records: Iterable[dict[str, Any]]) -> list[Route]:
    return list(dict.fromkeys(route for record in records for route in _routes(record, ())))


def _routes(value: Any, above: Route) -> Iterator[Route]:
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
    if next((line.lstrip()[0] for line in lines(path, MAX_LIST_CHARS) if line.strip()), "") == "[":
        items = _parse(whole_text(path), path, 1)
        yield from ((f"item {number}", item) for number, item in enumerate(items, 1))
    else:
        yield from ((f"line {number}", _parse(line, path, number)) for number, line in _filled_lines(path))


def _parse(text: str, path: Path, first_line: int) -> Any:
    try:
        value = DECODER.decode(text)
        if text.count("[") + text.count("{") <= MAX_DEPTH or _is_shallow(value):
            return value
    except json.JSONDecodeError as error:
        raise UserError(
            f"{path}, line {first_line + error.lineno - 1}: not valid JSON ({error.msg}). "
            "The file must hold one object on each line, or one list of objects."
        ) from error
    except RecursionError:
        pass
    raise UserError(
        f"{path}, line {first_line}: the JSON is nested too deeply. The limit is {MAX_DEPTH} levels."
    )


def _is_shallow(value: Any) -> bool:
    level: list[Any] = [[value]]
    for _ in range(MAX_DEPTH + 1):
        inner = (item for outer in level for item in (outer.values() if isinstance(outer, dict) else outer))
        if not (level := [item for item in inner if isinstance(item, (dict, list))]):
            return True
    return False
