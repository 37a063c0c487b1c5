"""Percentile bootstrap intervals.

Each draws one index matrix from a fresh generator, so it depends only on the values and their order."""

from collections.abc import Callable

import numpy as np
from scipy.stats import rankdata


def bootstrap_interval(
    statistic: Callable[..., np.ndarray], *samples: np.ndarray, draws: int, seed: int = 42
) -> tuple[float, float]:
    """The 95% interval of a statistic of paired samples, each (n,).

    The statistic takes one (draws, n) array per sample and returns (draws,)."""
    n = len(samples[0])
    picks = np.random.default_rng(seed).integers(0, n, size=(draws, n))
    low, high = np.quantile(statistic(*(sample[picks] for sample in samples)), [0.025, 0.975])
    return float(low), float(high)


def mean_interval(values: np.ndarray, draws: int = 2000) -> tuple[float, float]:
    """The 95% interval of the mean of values (n,)."""
    return bootstrap_interval(lambda resamples: resamples.mean(axis=1), values, draws=draws)


def mean_with_interval(values: np.ndarray) -> dict[str, float]:
    low, high = mean_interval(values)
    return {"mean": float(values.mean()), "low": low, "high": high}


def rank_correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Spearman's ρ along the last axis of two (..., n) arrays, with average ranks. Returns (...).

    A constant sample scores 0, where SciPy's would warn and put a NaN among the resamples."""
    middle = (first.shape[-1] + 1) / 2
    x, y = rankdata(first, axis=-1) - middle, rankdata(second, axis=-1) - middle
    scale = np.sqrt((x**2).sum(axis=-1) * (y**2).sum(axis=-1))
    return (x * y).sum(axis=-1) / np.where(scale > 0, scale, 1)
