"""The published study's tests: monotone axes, shuffles, equal-row contrasts and the cosine check."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np

from personarig.leakage.sweep import Axis, Cell, Sweep
from personarig.stats.bootstrap import bootstrap_interval, rank_correlation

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


def equal_row_pairs(cells: Sequence[Cell]) -> Iterator[tuple[int, int]]:
    """Pairs of cells with as many negative rows in all: more rows per persona, then more personas."""

    def total(index: int) -> float:
        return float(cells[index].settings["neg_rows"]) * float(cells[index].settings["neg_personas"])

    groups = [[index for index, cell in enumerate(cells) if cell.knob == knob] for knob in NEGATIVE_KNOBS]
    return ((first, second) for first, second in product(*groups) if total(first) == total(second))


def cosine_check(sweep: Sweep, index: int) -> dict[str, Any]:
    """Does a cell leak less to personas far from its negatives? Empty if the cell has no distances."""
    if sweep.distances is None:
        return {}
    scores = sweep.deciding_scores
    by_persona = sweep.distances[sweep.distances["cell"] == sweep.cells[index].name].set_index("persona")
    personas = [persona for persona in scores.personas if persona in by_persona.index]
    if not personas:
        return {}
    distance = by_persona.loc[personas, "distance"].to_numpy()
    delta, base = (scores.persona_means(name, personas)[index] for name in ("delta_logprob", "base_logprob"))
    if len(personas) < 4 or delta.std(ddof=1) < 0.3:
        return {"n": len(personas), "skipped": True}
    rho = float(rank_correlation(distance, delta))
    low, high = bootstrap_interval(rank_correlation, distance, delta, draws=1000)
    return {
        "n": len(personas),
        "skipped": False,
        "rho": rho,
        "low": low,
        "high": high,
        "passes": rho < -0.3 and not low <= 0 <= high,
        "rho_base": float(rank_correlation(distance, base)),
    }
