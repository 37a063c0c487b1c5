import itertools
import math

import numpy as np
import pytest
from scipy.stats import pearsonr, spearmanr

from personarig.stats import ranks

pytestmark = pytest.mark.filterwarnings("error")

X = np.array([1.0, 2, 2, 4, 7, 3])
Y = np.array([0.1, 0.5, 0.2, 0.2, 0.9, 0.7])


def test_correlation_with_ties_equals_scipys():
    assert ranks.rank_correlation(X, Y) == pytest.approx(spearmanr(X, Y).statistic)


@pytest.mark.parametrize(("x", "y"), [([], []), ([1], [2]), ([3, 3, 3], [1, 2, 3]), ([1, 2, 3], [0, 0, 0])])
def test_too_few_or_constant_points_are_undefined(x, y):
    test, groups = ranks.permutation_test(x, y), [0] * len(x)
    assert test.n == len(x)
    within = ranks.within_group_correlation(x, y, groups), ranks.within_group_p(x, y, groups)
    assert np.isnan([test.rho, test.p, test.null_q95, ranks.jackknife_se(x, y), *within]).all()


def test_p_is_one_sided_and_near_the_exact_one():
    null = np.array([spearmanr(order, Y).statistic for order in itertools.permutations(X)])
    exact = np.mean(null >= spearmanr(X, Y).statistic - 1e-9)
    test = ranks.permutation_test(X, Y)
    assert test.p == pytest.approx(exact, abs=0.01)
    assert test.null_q95 == pytest.approx(np.quantile(null, 0.95), abs=0.05)
    assert ranks.permutation_test(X, -Y).p > 0.85


def test_p_is_never_zero():
    assert ranks.permutation_test(range(20), range(20)).p == 1 / 10_001


def test_within_group_p_counts_every_reordering():
    groups = ["a", "b", "a", "b", "b", "c"]
    orders = [o for o in itertools.permutations(range(6)) if [groups[i] for i in o] == groups]
    null = np.array([spearmanr(X[list(order)], Y).statistic for order in orders])
    assert len(orders) == 12
    assert ranks.within_group_p(X, Y, groups) == pytest.approx(np.mean(null >= null[0] - 1e-9))


def test_a_sampled_within_group_p_is_near_the_exact_one(monkeypatch):
    rng, groups = np.random.default_rng(3), np.repeat([0, 1, 2], 4)
    x, y = rng.normal(size=(2, 12)) + 2 * groups
    exact = ranks.within_group_p(x, y, groups)
    monkeypatch.setattr(ranks, "MOST_ENUMERATED", 100)
    assert 0 < abs(ranks.within_group_p(x, y, groups) - exact) < 0.02


def test_large_groups_are_sampled():
    assert ranks.within_group_p(range(40), range(40), np.repeat([0, 1], 20)) == 1 / 10_001


def test_a_trend_between_groups_is_not_a_trend_within_them():
    x, y, groups = np.arange(9), [2, 1, 0, 5, 4, 3, 8, 7, 6], np.repeat([0, 1, 2], 3)
    assert pearsonr(x, y).statistic > 0.7
    assert ranks.within_group_correlation(x, y, groups) == pytest.approx(-1)
    assert ranks.within_group_p(x, y, groups) == 1


def test_jackknife_by_hand():
    # Leaving out each point gives 0.5, 0.5, 1 and 1, whose population variance is 1/16.
    assert ranks.jackknife_se([1, 2, 3, 4], [1, 2, 4, 3]) == pytest.approx(math.sqrt(3 / 16))
