"""Which rows make up each training step."""

import numpy as np

from personarig.engine.seeds import row_seed

RESULTS_VERSION = 1


def batches_for_steps(rows: int, per_step: int, steps: int, seed: int) -> list[list[int]]:
    """Full batches that cycle through the rows, shuffled anew for each pass."""
    passes = _passes(rows, steps * per_step // rows + 1, seed)
    return np.concatenate(passes)[: steps * per_step].reshape(steps, per_step).tolist()


def batches_for_epochs(rows: int, per_step: int, epochs: int, seed: int) -> list[list[int]]:
    """Each epoch ends with a short batch if the rows do not divide."""
    passes = _passes(rows, epochs, seed)
    return [order[start : start + per_step] for order in passes for start in range(0, rows, per_step)]


def _passes(rows: int, count: int, seed: int) -> list[list[int]]:
    generator = np.random.default_rng(row_seed(seed, "row order"))
    return [generator.permutation(rows).tolist() for _ in range(count)]
