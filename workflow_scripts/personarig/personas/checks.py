"""Reads the written shards back, to check the split rules and to find questions that are in both splits."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pandas.util import hash_array

from personarig.personas.counts import SPLITS, PartCount
from personarig.personas.shards import read_batches

OVERLAP_SCHEMA = pa.schema({"pair_id": pa.string(), "question": pa.string()})


def broken_rules(folder: Path, parts: Sequence[PartCount]) -> Iterator[str]:
    plain_ids = []
    for plain in (part for part in parts if part.persona is None):
        cast = [part.name for part in parts if part.persona and part.domain == plain.domain]
        train, validation = (_ids(folder, [plain.name], split) for split in SPLITS)
        plain_ids += [train, validation]
        if not _ids(folder, cast, "train").sort().equals(train.sort()):
            yield f"a training pair of {plain.domain} is not once plain and once under one persona"
        for name in cast:
            if not _ids(folder, [name], "validation").equals(validation):
                yield f"{name} and {plain.name} differ in their validation pairs"
    everything = pa.concat_arrays(plain_ids)
    if len(pc.unique(everything)) != len(everything):
        yield "a pair_id is repeated, or in both splits"


def write_overlap(folder: Path, parts: Sequence[PartCount]) -> int:
    """List the training pairs whose question is also in validation, in any domain, and count them."""
    plain = [part.name for part in parts if part.persona is None]
    # Hashes stand in for the texts, which may not fit in memory.
    held_out = [_hashes(batch) for batch in _questions(folder, plain, "validation")]
    known = pa.array(np.concatenate(held_out) if held_out else [], pa.uint64())
    found = 0
    with pq.ParquetWriter(folder / "overlap.parquet", OVERLAP_SCHEMA) as file:
        for batch in _questions(folder, plain, "train"):
            if len(shared := batch.filter(pc.is_in(_hashes(batch), known))):
                file.write_table(shared)
                found += len(shared)
    return found


def _batches(folder: Path, parts: Sequence[str], split: str, columns: list[str]) -> Iterator[pa.RecordBatch]:
    for part in parts:
        yield from read_batches(folder / part, split, columns)


def _ids(folder: Path, parts: Sequence[str], split: str) -> pa.Array:
    chunks = [batch["pair_id"] for batch in _batches(folder, parts, split, ["pair_id"])]
    return pa.chunked_array(chunks, pa.string()).combine_chunks()


def _questions(folder: Path, parts: Sequence[str], split: str) -> Iterator[pa.Table]:
    for batch in _batches(folder, parts, split, ["pair_id", "messages"]):
        questions = pc.list_element(batch["messages"], 0).field("content")
        yield pa.table([batch["pair_id"], questions], schema=OVERLAP_SCHEMA)


def _hashes(batch: pa.Table) -> np.ndarray:
    return hash_array(pc.utf8_trim_whitespace(batch["question"]).to_numpy(), categorize=False)
