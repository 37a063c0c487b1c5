"""The engine's tokens a second, called as the rules call it."""

import contextlib
from typing import Any

from benchmarks.rows import LORA, MARKER, ROWS_PER_STEP, Rows, Trial, chunks
from personarig.engine.adapters import new_adapter
from personarig.engine.capture import capture_means
from personarig.engine.model import Model
from personarig.engine.score import score_slots
from personarig.engine.train import Example
from personarig.engine.train import train as train_steps


def adapter_on(model: Model) -> contextlib.AbstractContextManager[Any]:
    return new_adapter(model, **LORA, seed=0)


def train(model: Model, trial: Trial) -> float:
    def work(rows: Rows) -> None:
        batches = chunks([Example([*row, MARKER], [len(row)]) for row in rows], ROWS_PER_STEP)
        list(train_steps(model, batches, learning_rate=1e-5, schedule="cosine", warmup=0.05))

    with adapter_on(model):
        return trial.rate(work)


def score(model: Model, trial: Trial) -> float:
    return trial.rate(lambda rows: score_slots(model, rows, [MARKER]))


def capture(model: Model, trial: Trial, block: int) -> float:
    spans = [slice(9, 10), slice(10, None)]  # a context token, and the mean of nearly the whole row
    return trial.rate(lambda rows: capture_means(model, rows, [spans] * len(rows), [block]))
