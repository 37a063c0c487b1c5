"""Batches of one size, so that no result depends on how the source was stored."""

from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa

BATCH_ROWS = 16_384

Batch = TypeVar("Batch")


def even_batches(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    waiting = None
    for batch in batches:
        waiting = batch if waiting is None else pa.concat_tables([waiting, batch])
        while len(waiting) >= BATCH_ROWS:
            yield waiting.slice(0, BATCH_ROWS).combine_chunks()
            waiting = waiting.slice(BATCH_ROWS)
    if waiting:
        yield waiting.combine_chunks()


def one_ahead(batches: Iterator[Batch]) -> Generator[Batch, None, None]:
    """Prepares the next batch in a thread while the caller works on this one. Arrow releases the GIL."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = thread.submit(next, batches, None)
            yield batch
