"""Puts a stream of rows in another order by way of a temporary file, so that their text need not fit."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import pyarrow as pa

from personarig.personas import batches


def reordered(rows: Iterable[pa.Table], places: np.ndarray, scratch: Path) -> Iterator[pa.Table]:
    """Even batches in which row i of `rows` is at `places[i]`. `places` (n_rows,) is a permutation."""
    if np.array_equal(places, np.arange(len(places))):
        yield from batches.even_batches(rows)
        return
    pieces = _pieces(rows, places)
    first = next(pieces)
    pieces_of: defaultdict[int, list[int]] = defaultdict(list)
    with TemporaryFile(dir=scratch) as file:
        with pa.ipc.new_file(file, first[1].schema) as writer:
            for number, (target, piece) in enumerate(chain([first], pieces)):
                writer.write_batch(piece)
                pieces_of[target].append(number)
        reader = pa.ipc.open_file(file)
        for target in sorted(pieces_of):
            batch = pa.Table.from_batches(map(reader.get_batch, pieces_of[target]))
            yield batch.sort_by("place").drop_columns("place")


def _pieces(rows: Iterable[pa.Table], places: np.ndarray) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Each batch, cut up by the number of the batch that its rows will end in."""
    for batch in batches.even_batches(rows):
        own, places = np.split(places, [len(batch)])
        in_order = batch.append_column("place", pa.array(own)).sort_by("place")
        cuts = np.unique(np.sort(own) // batches.BATCH_ROWS, return_index=True, return_counts=True)
        for target, start, length in zip(*cuts, strict=True):
            for piece in in_order.slice(start, length).to_batches():
                yield int(target), piece
