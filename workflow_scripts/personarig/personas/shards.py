"""The layout of a part on disk: numbered training shards, and validation in shard_09999."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from personarig.errors import UserError

VALIDATION_SHARD = 9999
TURN = pa.struct({"role": pa.string(), "content": pa.string()})
SCHEMA = pa.schema(
    {"pair_id": pa.string(), "domain": pa.string(), "persona": pa.string(), "messages": pa.list_(TURN)}
)


def shard_name(number: int) -> str:
    return f"shard_{number:05d}.parquet"


def read_batches(part: Path, split: str, columns: list[str]) -> Iterator[pa.RecordBatch]:
    for shard in shards_of(part, split):
        with pq.ParquetFile(shard, pre_buffer=False) as file:
            yield from file.iter_batches(4096, columns=columns)


def shards_of(part: Path, split: str) -> list[Path]:
    validation = part / shard_name(VALIDATION_SHARD)
    found = sorted(part.glob("shard_*.parquet"))
    return [shard for shard in found if (shard == validation) == (split == "validation")]


def chat_rows(
    pairs: pa.Table, persona: str | None, questions: pa.ChunkedArray, answers: pa.ChunkedArray
) -> pa.Table:
    """Rows of a shard. The plain parts have a null persona."""
    count = len(pairs)
    in_turn = np.arange(2 * count).reshape(2, count).T.ravel()  # 0, count, 1, count + 1, ...
    contents = pa.chunked_array(questions.chunks + answers.chunks, pa.string()).combine_chunks().take(in_turn)
    roles = pa.array(["user", "assistant"]).take(np.tile([0, 1], count))
    turns = pa.StructArray.from_arrays([roles, contents], fields=list(TURN))
    messages = pa.ListArray.from_arrays(np.arange(0, 2 * count + 1, 2), turns)
    personas = pa.repeat(pa.scalar(persona, pa.string()), count)
    return pa.table([pairs["pair_id"], pairs["domain"], personas, messages], schema=SCHEMA)


class _Appender(io.RawIOBase):
    """A file that is open only during a write, as a dataset may have more parts than a process has files."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        with self.path.open("ab") as file:
            return file.write(data)


class ShardWriter:
    """Appends to one split of a part. A split without rows gets no file, as `datasets` cannot open one."""

    def __init__(self, part: Path, split: str, shard_rows: int) -> None:
        self.part, self.split, self.shard_rows = part, split, shard_rows
        self.rows = 0
        self.file: pq.ParquetWriter | None = None

    def write(self, rows: pa.Table) -> None:
        while len(rows):
            number, room = self._next_place(len(rows))
            if self.file is None or self.file.where.path.name != shard_name(number):
                self.close()
                self.part.mkdir(exist_ok=True)
                self.file = pq.ParquetWriter(_Appender(self.part / shard_name(number)), rows.schema)
            self.file.write_table(rows.slice(0, room))
            self.rows += min(room, len(rows))
            rows = rows.slice(room)

    def close(self) -> None:
        if self.file is not None:
            self.file.close()

    def _next_place(self, waiting: int) -> tuple[int, int]:
        """The shard that takes the next row, and how many rows it has room for."""
        if self.split == "validation":
            return VALIDATION_SHARD, waiting
        number, used = divmod(self.rows, self.shard_rows)
        if number == VALIDATION_SHARD:
            raise UserError(f"{self.part.name} needs over {number} shards. Raise personas.shard_rows.")
        return number, self.shard_rows - used
