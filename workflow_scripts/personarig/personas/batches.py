"""Batches of one size, so that no result depends on how the source was stored."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

BATCH_ROWS = 16_384


def even_batches(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    waiting = None
    for batch in batches:
        waiting = batch if waiting is None else pa.concat_tables([waiting, batch])
        while len(waiting) >= BATCH_ROWS:
            yield waiting.slice(0, BATCH_ROWS).combine_chunks()
            waiting = waiting.slice(BATCH_ROWS)
    if waiting:
        yield waiting.combine_chunks()
