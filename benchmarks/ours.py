"""The engine, called as the rules call it."""

import contextlib
from typing import Any

from benchmarks.rows import LORA, MARKER, ROWS_PER_STEP, Rows, chunks
from personarig.engine.adapters import new_adapter
from personarig.engine.capture import capture_means
from personarig.engine.model import Model
from personarig.engine.score import score_slots
from personarig.engine.train import Example
from personarig.engine.train import train as train_steps


def adapter_on(model: Model) -> contextlib.AbstractContextManager[Any]:
    return new_adapter(model, **LORA, seed=0)


def train(model: Model, rows: Rows) -> None:
    batches = chunks([Example([*row, MARKER], [len(row)]) for row in rows], ROWS_PER_STEP)
    with adapter_on(model):
        list(train_steps(model, batches, learning_rate=1e-5, schedule="cosine", warmup=0.05))


def score(model: Model, rows: Rows) -> None:
    score_slots(model, rows, [MARKER])


def capture(model: Model, rows: Rows, block: int) -> None:
    """One context token, and the mean of nearly the whole row."""
    capture_means(model, rows, [[slice(9, 10), slice(10, None)]] * len(rows), [block])
