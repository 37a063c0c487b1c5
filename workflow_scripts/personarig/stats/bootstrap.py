"""Percentile bootstrap intervals.

Each draws from a fresh generator, so it depends only on the values and their order."""

from collections.abc import Callable

import numpy as np

from personarig.stats.ranks import rank_correlations

SEED = 42


def _picks(generator: np.random.Generator, n: int, draws: int) -> np.ndarray:
    return generator.integers(0, n, size=(draws, n))


def _middle_95(resampled: np.ndarray) -> tuple[float, float]:
    low, high = np.quantile(resampled, [0.025, 0.975])
    return float(low), float(high)


def bootstrap_interval(
    statistic: Callable[..., np.ndarray], *samples: np.ndarray, draws: int
) -> tuple[float, float]:
    """The 95% interval of a statistic of paired samples, each (n,).

    The statistic takes one (draws, n) array per sample and returns (draws,)."""
    picks = _picks(np.random.default_rng(SEED), len(samples[0]), draws)
    return _middle_95(statistic(*(sample[picks] for sample in samples)))


def mean_interval(*groups: np.ndarray, draws: int = 2000) -> tuple[float, float]:
    """The 95% interval of the mean of the groups' means. Values, (n,) in each, are resampled within them."""
    generator = np.random.default_rng(SEED)
    means = [values[_picks(generator, len(values), draws)].mean(axis=1) for values in groups]
    return _middle_95(np.mean(means, axis=0))


def mean_with_interval(values: np.ndarray) -> dict[str, float]:
    low, high = mean_interval(values)
    return {"mean": float(values.mean()), "low": low, "high": high}


def rank_correlation(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """`rank_correlations`, but a constant sample scores 0, as one NaN would spoil an interval."""
    return np.nan_to_num(rank_correlations(first, second))
