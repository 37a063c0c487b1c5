"""The one way in for users' text: a file, a folder of files or a Hub dataset, streamed in batches."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from personarig.errors import UserError
from personarig.sources.arrow_tables import open_hub, open_parquet
from personarig.sources.columns import Column, Part
from personarig.sources.delimited import open_delimited
from personarig.sources.text_files import open_json, open_plain_text
from personarig.store.files import members

if TYPE_CHECKING:
    from personarig.sources.settings import TableSource

RESULTS_VERSION = 1  # stands for the modules of the formats too
FORMATS = (".csv", ".tsv", ".jsonl", ".json", ".parquet", ".txt")
NOT_DATA = ("readme", "license", "licence")


def read_columns(spec: TableSource, columns: Mapping[str, Column], setting: str) -> Iterator[pa.Table]:
    """Batches with a text column for each key of `columns`. `setting` names `spec` in messages."""
    for part in open_parts(spec, [column.name for column in columns.values()], setting):
        yield from part.read(columns)


def open_parts(spec: TableSource, expected: Collection[str], setting: str) -> Iterator[Part]:
    """For a caller that chooses its columns after seeing them. `expected` holds their likely names."""
    if not isinstance(spec.source, Path):
        yield open_hub(spec.source, spec.subset, spec.split, setting)
        return
    for path in _data_files(spec.source, setting) if spec.source.is_dir() else [spec.source]:
        part = _open_file(path, expected, setting)
        if not part.routes:
            raise UserError(f"{path} is empty. Fill or remove it, or give {setting} another source.")
        yield part


def first_rows(batches: Iterable[pa.Table], limit: int) -> Iterator[dict[str, str]]:
    """At most `limit` rows. No batch past them is fetched."""
    for batch in batches:
        yield from batch.slice(0, limit).to_pylist()
        if (limit := limit - len(batch)) <= 0:
            return


def _format(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _open_file(path: Path, expected: Collection[str], setting: str) -> Part:
    match _format(path):
        case ".csv" | ".tsv":
            return open_delimited(path, expected)
        case ".jsonl" | ".json":
            return open_json(path)
        case ".parquet":
            return open_parquet(path)
        case ".txt":
            return open_plain_text(path)
    raise UserError(f"Cannot read {path} ({setting}.source): save it as one of {', '.join(FORMATS)}.")


def _data_files(folder: Path, setting: str) -> list[Path]:
    found = (path for path in members(folder).values() if _format(path) in FORMATS)
    files = [path for path in found if not path.name.lower().startswith(NOT_DATA)]
    if not files:
        raise UserError(f"{folder} ({setting}.source) holds no file that ends in {', '.join(FORMATS)}.")
    texts = [path for path in files if _format(path) == ".txt"]
    if 0 < len(texts) < len(files):
        raise UserError(
            f"{texts[0]} lies among tables, so it may be notes or data. Move it away, or point "
            f"{setting}.source at one file."
        )
    return files
