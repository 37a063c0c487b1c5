import itertools
import math
from dataclasses import astuple

import numpy as np
import pytest
from scipy.stats import pearsonr, rankdata, spearmanr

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


def test_many_ps_at_once_equal_the_single_tests():
    xs = np.random.default_rng(0).integers(0, 3, (120, 6))
    xs[0] = 1
    singly = [ranks.permutation_test(x, Y).p for x in xs]
    np.testing.assert_array_equal(ranks.permutation_ps(xs, Y), singly)


def test_the_partial_test_equals_least_squares_on_every_reordering():
    control = [3, 1, 4, 1, 5, 9]
    design = np.column_stack([np.ones(6), rankdata(control)])

    def left(values):
        return rankdata(values) - design @ np.linalg.lstsq(design, rankdata(values))[0]

    orders = [order for order in itertools.permutations(X) if abs(left(order)).max() > 1e-9]
    null = np.array([np.corrcoef(left(order), left(Y))[0, 1] for order in orders])
    test = ranks.partial_test(X, Y, control)
    assert test.rho == pytest.approx(null[0])
    assert test.p == pytest.approx(np.mean(null >= null[0] - 1e-9), abs=0.015)


def test_a_constant_control_changes_nothing_and_a_perfect_one_leaves_nothing():
    assert astuple(ranks.partial_test(X, Y, [1] * 6)) == pytest.approx(astuple(ranks.permutation_test(X, Y)))
    assert math.isnan(ranks.partial_test(X, Y, 2 * X).rho)


@pytest.mark.parametrize("seed", range(3))
def test_the_search_for_extremes_is_inside_and_near_the_exact_ones(monkeypatch, seed):
    low, y = np.random.default_rng(seed).normal(size=(2, 12))
    exact = ranks.correlation_extremes(low, low + 1, y)
    monkeypatch.setattr(ranks, "MOST_TWO_VALUED", 0)
    found = ranks.correlation_extremes(low, low + 1, y)
    assert (exact.exact, found.exact) == (True, False)
    assert -1e-12 <= found.rho_min - exact.rho_min < 0.02
    assert -1e-12 <= exact.rho_max - found.rho_max < 0.02


def test_forty_uncertain_points_are_exact_only_if_few_can_change_rank():
    x = np.arange(40.0)
    assert astuple(ranks.correlation_extremes(x, x + 0.5, x)) == pytest.approx((1, 1, True))
    # At worst, 20 neighbouring pairs swap.
    worst = 1 - 6 * 40 / (40 * (40**2 - 1))
    assert astuple(ranks.correlation_extremes(x, x + 1.5, x)) == pytest.approx((worst, 1, False), abs=5e-4)
