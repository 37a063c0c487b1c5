"""Rank correlation (Pearson's, of average ranks) and one-sided tests that it is positive.

A statistic is NaN where it is undefined: with fewer than two points, or when either side is constant.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, reduce

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata

SHUFFLES = 10_000
MOST_ENUMERATED = 10**6
MOST_TWO_VALUED = 16
SEARCH_STARTS = 20
TIE_TOLERANCE = 1e-12
NO_LENGTH = 1e-9  # of a vector of ranks: what rounding leaves of a perfect regression


@dataclass(frozen=True)
class RankTest:
    n: int
    rho: float
    p: float
    null_q95: float


@dataclass(frozen=True)
class Extremes:
    rho_min: float
    rho_max: float
    exact: bool


def _unit(vectors: np.ndarray) -> np.ndarray:
    """(..., n) scaled to length 1, so that a correlation is a dot product. NaN where they have no length."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(lengths > NO_LENGTH, lengths, math.nan)


def _centred_ranks(values: ArrayLike) -> np.ndarray:
    ranks = rankdata(values, axis=-1)
    return ranks - (ranks.shape[-1] + 1) / 2


def _unit_ranks(values: ArrayLike) -> np.ndarray:
    return _unit(_centred_ranks(values))


def _sampled_p(null: np.ndarray, rho: float) -> float:
    return (1 + int(np.count_nonzero(null >= rho - TIE_TOLERANCE))) / (1 + len(null))


def _shuffles(rng: np.random.Generator, n: int) -> np.ndarray:
    """(SHUFFLES, n). Published p-values depend on this very call to the generator."""
    return rng.random((SHUFFLES, n)).argsort(axis=1)


@lru_cache(maxsize=8)
def _test_shuffles(n: int) -> np.ndarray:
    """Every test starts its generator afresh, so all tests of n points share their shuffles."""
    return _shuffles(np.random.default_rng(0), n)


def _tested(n: int, rho: float, null: np.ndarray) -> RankTest:
    return RankTest(n, rho, _sampled_p(null, rho), float(np.quantile(null, 0.95)))


def _members(groups: ArrayLike) -> list[np.ndarray]:
    labels = np.asarray(groups)
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def _without(centred: np.ndarray, control: ArrayLike) -> np.ndarray:
    direction = np.nan_to_num(_unit_ranks(control))  # a constant control leaves only the intercept
    return centred - (centred @ direction)[..., None] * direction


def rank_correlations(x: ArrayLike, y: ArrayLike) -> np.ndarray:
    """Along the last axis of two (..., n) arrays that broadcast. Returns (...); a NaN in a row gives NaN."""
    first, second = _centred_ranks(x), _centred_ranks(y)  # halves, so the sums are exact and 0 is 0
    scale = np.sqrt((first**2).sum(axis=-1) * (second**2).sum(axis=-1))
    return (first * second).sum(axis=-1) / np.where(scale > 0, scale, math.nan)


def rank_correlation(x: ArrayLike, y: ArrayLike) -> float:
    """Of two (n,) arrays."""
    return float(rank_correlations(x, y)) if np.size(x) else math.nan


def permutation_test(x: ArrayLike, y: ArrayLike) -> RankTest:
    """Shuffle x (n,) against y (n,). The shuffles are fixed, so p depends slightly on the points' order."""
    n, rho = np.size(x), rank_correlation(x, y)
    if math.isnan(rho):
        return RankTest(n, rho, math.nan, math.nan)
    return _tested(n, rho, _unit_ranks(x)[_test_shuffles(n)] @ _unit_ranks(y))


def permutation_ps(xs: np.ndarray, y: ArrayLike) -> np.ndarray:
    """The p of `permutation_test` for each row of xs (m, n) against y (n,). Returns (m,)."""
    # Shuffling x equals unshuffling y, which is done once for all rows.
    unshuffled = _unit_ranks(y)[_test_shuffles(np.size(y)).argsort(axis=1)].T
    rows, rhos = _unit_ranks(xs), rank_correlations(xs, y)
    nulls = (null for start in range(0, len(xs), 100) for null in rows[start : start + 100] @ unshuffled)
    return np.where(np.isnan(rhos), math.nan, list(map(_sampled_p, nulls, rhos)))


def rank_residuals(values: ArrayLike, control: ArrayLike) -> np.ndarray:
    """What is left of the ranks of values (n,) after regression on those of control (n,) and a constant."""
    return _without(_centred_ranks(values), control)


def partial_test(x: ArrayLike, y: ArrayLike, control: ArrayLike) -> RankTest:
    """Pearson's correlation of the rank residuals of x and y. Each shuffle of x is regressed afresh."""
    n, y_left = np.size(x), _unit(rank_residuals(y, control))
    rho = float(np.clip(_unit(rank_residuals(x, control)) @ y_left, -1, 1)) if n else math.nan
    if math.isnan(rho):
        return RankTest(n, rho, math.nan, math.nan)
    null = _unit(_without(_centred_ranks(x)[_test_shuffles(n)], control)) @ y_left
    return _tested(n, rho, np.nan_to_num(null))  # a shuffle that copies the control explains nothing more


def correlation_extremes(low: np.ndarray, high: np.ndarray, y: np.ndarray) -> Extremes:
    """The least and greatest correlation with y (n,) when each x is either its low or its high, both (n,).

    Every combination is tried if at most 16 points can change rank. With more, the result is that of a
    greedy search from many starts: its ends are attained, but the true range may be wider.
    """
    meets = (low[:, None] <= high) & (high[:, None] >= low)
    free = np.flatnonzero((low < high) & (meets.sum(axis=1) > 1))

    def correlate(raised: np.ndarray) -> np.ndarray:
        x = np.tile(low, (len(raised), 1))
        x[:, free] = np.where(raised, high[free], low[free])
        return rank_correlations(x, y)

    exact = len(free) <= MOST_TWO_VALUED
    if exact:
        rhos = correlate((np.arange(2 ** len(free))[:, None] >> np.arange(len(free))) & 1)
    else:
        # Raising the points with a high y, or those with a low one, is usually close to an extreme.
        above = y[free] > np.median(y)
        starts = [above, ~above, *(np.random.default_rng(0).random((SEARCH_STARTS, len(free))) < 0.5)]
        rhos = np.array([_climb(correlate, start, sign) for start in starts for sign in (-1, 1)])
    rhos = rhos[~np.isnan(rhos)]
    if not len(rhos) or not len(y):
        return Extremes(math.nan, math.nan, exact)
    return Extremes(float(rhos.min()), float(rhos.max()), exact)


def _climb(score: Callable[[np.ndarray], np.ndarray], choice: np.ndarray, sign: int) -> float:
    """Flip the one choice that most raises sign × score, until none does. Returns the score there."""
    flips = np.eye(len(choice) + 1, len(choice), k=-1, dtype=bool)  # the first row flips nothing
    while True:
        scores = score(choice ^ flips)
        best = int(np.argmax(np.nan_to_num(sign * scores, nan=-2).round(12)))
        if best == 0:
            return float(scores[0])
        choice = choice ^ flips[best]


def within_group_correlation(x: ArrayLike, y: ArrayLike, groups: ArrayLike) -> float:
    """Rank x and y inside each group, pool those ranks and correlate them. All three are (n,)."""
    pairs = np.column_stack([x, y]).astype(float)
    for members in _members(groups):
        pairs[members] = rankdata(pairs[members], axis=0)
    return rank_correlation(*pairs.T)


def within_group_p(x: ArrayLike, y: ArrayLike, groups: ArrayLike) -> float:
    """The share of reorderings of x inside groups whose correlation over all n points reaches the real one.

    Exact up to a million reorderings, and sampled above that.
    """
    rho = rank_correlation(x, y)
    if math.isnan(rho):
        return math.nan
    x_ranks, y_ranks = _unit_ranks(x), _unit_ranks(y)
    # The correlation is a sum of one term per group, so each group is reordered alone.
    parts = [(x_ranks[members], y_ranks[members]) for members in _members(groups)]
    if math.prod(math.factorial(len(a)) for a, _ in parts) > MOST_ENUMERATED:
        rng = np.random.default_rng(0)
        return _sampled_p(np.sum([a[_shuffles(rng, len(a))] @ b for a, b in parts], axis=0), rho)
    terms = [np.array(list(itertools.permutations(a.tolist()))) @ b for a, b in parts]
    return float(np.mean(reduce(np.add.outer, terms) >= rho - TIE_TOLERANCE))


def jackknife_se(x: ArrayLike, y: ArrayLike) -> float:
    """Leave-one-out standard error of the rank correlation of two (n,) arrays."""
    n = np.size(x)
    rhos = [rank_correlation(np.delete(x, left_out), np.delete(y, left_out)) for left_out in range(n)]
    return math.sqrt((n - 1) * np.var(rhos)) if n else math.nan
