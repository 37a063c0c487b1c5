"""Reads chosen rows of the dataset's parts. Only ids and the chosen text stay in memory."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from personarig.personas.shards import shards_of

BATCH_ROWS = 4096
PLAIN = "plain"  # stands for the name where a question has none; no persona can take it


def _batches(part: Path, split: str, columns: list[str]) -> Iterator[pa.RecordBatch]:
    for shard in shards_of(part, split):
        with pq.ParquetFile(shard) as file:
            yield from file.iter_batches(BATCH_ROWS, columns=columns)


def pair_ids(part: Path, split: str) -> Iterator[str]:
    for batch in _batches(part, split, ["pair_id"]):
        yield from batch["pair_id"].to_pylist()


def read_turns(part: Path, split: str, ids: Sequence[str]) -> pd.DataFrame:
    """`pair_id`, `question` and `answer` of these pairs, in the order of `ids`."""
    wanted, turns = pa.array(ids, pa.string()), {}
    for batch in _batches(part, split, ["pair_id", "messages"]):
        for row in batch.filter(pc.is_in(batch["pair_id"], wanted)).to_pylist():
            turns[row["pair_id"]] = [turn["content"] for turn in row["messages"]]
    return pd.DataFrame([(one, *turns[one]) for one in ids], columns=["pair_id", "question", "answer"])
