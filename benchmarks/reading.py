"""Two text columns of a user's big file, read to the end, beside pandas. Each reader has its own process."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.comparison import Comparison
from benchmarks.process import measure
from benchmarks.synthetic_text import Prose

OURS = """
from types import SimpleNamespace
from personarig.sources.columns import Column
from personarig.sources.reader import read_columns
columns = {name: Column(name, name) for name in names}
rows = sum(map(len, read_columns(SimpleNamespace(source=path), columns, "source")))
"""
PANDAS = {
    "csv": "pandas.read_csv(path, usecols=names, dtype=str, keep_default_na=False)",
    "jsonl": "pandas.read_json(path, lines=True, dtype=False)[names]",
    "parquet": "pandas.read_parquet(path, columns=names)",
}
OPENING = "import pathlib, sys; path, names = pathlib.Path(sys.argv[1]), ['question', 'answer']"


def _write(table: pa.Table, path: Path) -> None:
    match path.suffix:
        case ".csv":
            pyarrow.csv.write_csv(table, path)
        case ".jsonl":
            table.to_pandas().to_json(path, orient="records", lines=True, force_ascii=False)
        case ".parquet":
            pyarrow.parquet.write_table(table, path)


def big_sources(toy: bool) -> Iterator[Comparison]:
    prose, rows = Prose(), 100 if toy else 250_000
    sentences = {"question": 2, "context": 8, "answer": 10}
    table = pa.table({name: prose.texts(rows, count) for name, count in sentences.items()})
    for suffix, call in PANDAS.items():
        with tempfile.TemporaryDirectory() as folder:
            _write(table, path := Path(folder, f"rows.{suffix}"))
            ours, plain = (
                measure([sys.executable, "-c", f"{OPENING}\n{reader}\nassert rows == {rows}", path])
                for reader in (OURS, f"import pandas; rows = len({call})")
            )
            name = f"reading {path.stat().st_size / 1e6:,.0f} MB of .{suffix}"
        yield Comparison(f"{name}, time", ours.seconds, plain.seconds, "s", "pandas")
        yield Comparison(f"{name}, memory", ours.gigabytes, plain.gigabytes, "GB", "pandas")
