"""The published study's tests: monotone axes, shuffles and equal-row contrasts."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from personarig.leakage.reads.design import Axis
from personarig.leakage.reads.sweep import LOGPROB, Sweep, View

NEGATIVE_KNOBS = ("neg_rows", "neg_personas")
SHUFFLES = 10_000
SHUFFLE_LABELS = {  # by whether the held-out personas pass, and whether the whole panel does
    (True, True): "generalises",
    (False, True): "trained_negatives_only",
    (True, False): "held_out_only",
    (False, False): "no_effect",
}


def _range_and_trend(means: np.ndarray, axis: Axis) -> tuple[np.ndarray, np.ndarray]:
    """means is (..., n_cells). Returns two (...) arrays."""
    along = means[..., axis.cells]
    steps = np.diff(along)
    trend = np.select([(steps > 0).all(axis=-1), (steps < 0).all(axis=-1)], ["up", "down"], "none")
    return np.ptp(along, axis=-1), trend


def axis_summary(means: np.ndarray, axis: Axis) -> dict[str, Any]:
    size, trend = _range_and_trend(means, axis)
    return {"range": float(size), "trend": str(trend)}


def shuffle_test(
    means: np.ndarray, axes: Sequence[Axis], trends: Sequence[str] = ("down",), smallest_range: float = 1.0
) -> dict[str, Any]:
    """Count the axes with a large monotone trend in means (n_cells,), against shuffles of the cells."""

    def count(means: np.ndarray) -> np.ndarray:
        summaries = [_range_and_trend(means, axis) for axis in axes]
        return np.sum(
            [np.isin(trend, trends) & (size >= smallest_range) for size, trend in summaries], axis=0
        )

    generator = np.random.default_rng(42)
    shuffled = means[np.stack([generator.permutation(len(means)) for _ in range(SHUFFLES)])]
    observed = int(count(means))
    p = float((count(shuffled) >= observed).mean())
    return {"count": observed, "p": p, "passes": observed >= 1 and p < 0.10}


def means_by_set(sweep: Sweep) -> dict[str, np.ndarray]:
    """Each set's mean delta, (n_cells,). On canned answers the set is all but a cell's positives."""
    scores = sweep.deciding_scores
    means = {name: scores.run_means(LOGPROB, personas).mean(axis=1) for name, personas in sweep.sets.items()}
    if canned := sweep.scores.get(View(sweep.deciding.at, "canned")):
        unmarked = [[persona not in cell.positives for persona in canned.personas] for cell in sweep.cells]
        means["canned"] = canned.persona_means(LOGPROB, canned.personas).mean(axis=1, where=unmarked)
    elif sweep.canned_means is not None:
        means["canned"] = sweep.canned_means
    if sweep.synthetic is not None:
        means["synthetic"] = sweep.synthetic.columns[LOGPROB].mean(axis=(1, 2, 3))
    return means


def shuffle_tests(sweep: Sweep) -> dict[str, dict[str, Any]]:
    """By set. They presume a sweep of one knob at a time."""
    if any(len(cell.changes) > 1 for cell in sweep.cells):
        return {}
    axes = [axis for axis in sweep.axes if axis.is_one_line]
    negative_axes = [axis for axis in axes if axis.knob in NEGATIVE_KNOBS]
    tests = {}
    for name, means in means_by_set(sweep).items():
        if name == "canned" and axes:
            tests[name] = shuffle_test(means, axes, trends=("up", "down"), smallest_range=2.0)
        elif negative_axes:
            tests[name] = shuffle_test(means, negative_axes)
    return tests


def equal_row_contrasts(sweep: Sweep) -> dict[tuple[int, int], np.ndarray]:
    """For two cells with as many negative rows in all, more rows per persona minus more personas.

    Each value holds one difference per held-out persona."""
    if "held_out" not in sweep.sets:
        return {}

    def total(index: int) -> float:
        return math.prod(float(sweep.cells[index].levels[knob]) for knob in NEGATIVE_KNOBS)

    deltas = sweep.deciding_scores.persona_means(LOGPROB, sweep.sets["held_out"])
    groups = [[i for i, cell in enumerate(sweep.cells) if cell.changes == [knob]] for knob in NEGATIVE_KNOBS]
    return {(a, b): deltas[a] - deltas[b] for a, b in product(*groups) if total(a) == total(b)}
