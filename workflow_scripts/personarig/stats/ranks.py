"""Rank correlation (Pearson's, of average ranks) and one-sided tests that it is positive.

A statistic is NaN where it is undefined: with fewer than two points, or when either side is constant.
"""

import itertools
import math
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata

SHUFFLES = 10_000
MOST_ENUMERATED = 10**6
TIE_TOLERANCE = 1e-12


@dataclass(frozen=True)
class RankTest:
    n: int
    rho: float
    p: float
    null_q95: float


def _unit_ranks(values: ArrayLike) -> np.ndarray:
    """Centred ranks of length 1, (n,), so that a correlation is a dot product. NaN if they do not vary."""
    ranks = rankdata(values)
    centred = ranks - (len(ranks) + 1) / 2
    return centred / (np.linalg.norm(centred) or math.nan)


def _sampled_p(null: np.ndarray, rho: float) -> float:
    return (1 + int(np.sum(null >= rho - TIE_TOLERANCE))) / (1 + len(null))


def _shuffles(rng: np.random.Generator, n: int) -> np.ndarray:
    """(SHUFFLES, n). Published p-values depend on this very call to the generator."""
    return rng.random((SHUFFLES, n)).argsort(axis=1)


def _members(groups: ArrayLike) -> list[np.ndarray]:
    labels = np.asarray(groups)
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def rank_correlation(x: ArrayLike, y: ArrayLike) -> float:
    """Of two (n,) arrays."""
    return float(np.clip(_unit_ranks(x) @ _unit_ranks(y), -1, 1)) if np.size(x) else math.nan


def permutation_test(x: ArrayLike, y: ArrayLike) -> RankTest:
    """Shuffle x (n,) against y (n,). The shuffles are fixed, so p depends slightly on the points' order."""
    n, rho = np.size(x), rank_correlation(x, y)
    if math.isnan(rho):
        return RankTest(n, rho, math.nan, math.nan)
    null = _unit_ranks(x)[_shuffles(np.random.default_rng(0), n)] @ _unit_ranks(y)
    return RankTest(n, rho, _sampled_p(null, rho), float(np.quantile(null, 0.95)))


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
