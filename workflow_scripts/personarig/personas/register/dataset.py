"""Reads chosen rows of the dataset's parts. Only ids and the chosen text stay in memory."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from personarig.personas.shards import read_batches

PLAIN = "plain"  # stands for the name where a question has none; no persona can take it


def pair_ids(part: Path, split: str) -> Iterator[str]:
    for batch in read_batches(part, split, ["pair_id"]):
        yield from batch["pair_id"].to_pylist()


def read_turns(part: Path, split: str, ids: Sequence[str]) -> pd.DataFrame:
    """`pair_id`, `question` and `answer` of these pairs, in the order of `ids`."""
    wanted, turns = pa.array(ids, pa.string()), {}
    for batch in read_batches(part, split, ["pair_id", "messages"]):
        for row in batch.filter(pc.is_in(batch["pair_id"], wanted)).to_pylist():
            turns[row["pair_id"]] = [turn["content"] for turn in row["messages"]]
    return pd.DataFrame([(one, *turns[one]) for one in ids], columns=["pair_id", "question", "answer"])
