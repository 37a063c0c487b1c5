"""Which questions each persona trains on, and the order of the rows."""

import math
from collections.abc import Mapping

import numpy as np

from personarig.engine.seeds import row_seed


def choose_questions(
    positives: Mapping[str, int], negatives: Mapping[str, int], available: int, seed: int, published: bool
) -> dict[str, list[int]]:
    """From each persona's number of rows to the numbers of its questions."""
    shuffled = np.random.default_rng(seed).permutation(available).tolist()
    if not published:  # all share one list, so the persona is the only cue and small cells nest in large
        return {name: shuffled[:count] for name, count in {**positives, **negatives}.items()}
    chosen = {}
    for name, count in positives.items():
        chosen[name], shuffled = shuffled[:count], shuffled[count:]
    for name, count in negatives.items():
        chosen[name] = np.random.default_rng(row_seed(seed, name)).permutation(available)[:count].tolist()
    return chosen


def batches_for_steps(rows: int, per_step: int, steps: int, seed: int) -> list[list[int]]:
    """Full batches that cycle through the rows, shuffled anew for each pass."""
    passes = _passes(rows, math.ceil(steps * per_step / rows), seed)
    return np.concatenate(passes)[: steps * per_step].reshape(steps, per_step).tolist()


def batches_for_epochs(rows: int, per_step: int, epochs: int, seed: int) -> list[list[int]]:
    """Each epoch ends with a short batch if the rows do not divide."""
    passes = _passes(rows, epochs, seed)
    return [order[start : start + per_step] for order in passes for start in range(0, rows, per_step)]


def _passes(rows: int, count: int, seed: int) -> list[list[int]]:
    generator = np.random.default_rng(row_seed(seed, "row order"))
    return [generator.permutation(rows).tolist() for _ in range(count)]
