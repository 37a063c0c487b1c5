import math

import numpy as np
import pytest
from scipy import stats

from personarig.stats.bootstrap import bootstrap_interval, mean_interval, rank_correlation
from personarig.stats.knobs import KnobEffect, code_levels, effect_verdict, holm, knob_effect

pytestmark = pytest.mark.filterwarnings("error")

# The full sweep: each knob's cells and levels, with the anchor as cell 0.
AXES = [
    ([1, 0, 2, 3], [100, 200, 400, 800]),
    ([0, 4, 5], [1, 2, 4]),
    ([6, 0, 7, 8], [100, 200, 400, 800]),
    ([0, 9, 10], [2, 4, 8]),
]


def simulate(effect, sweeps, noisy_cell=None):
    """Each knob's adjusted p and verdict, both (sweeps, 4), where only the last knob has an effect."""
    generator = np.random.default_rng(0)
    p_values, verdicts = [], []
    for _ in range(sweeps):
        y = generator.normal(0, 0.5, (11, 3, 14, 20))
        for shape in [(11, 3, 1, 1), (11, 1, 14, 1), (11, 1, 1, 20)]:
            y += generator.normal(0, 0.3, shape)
        if noisy_cell is not None:  # which doubles its run SD
            y[noisy_cell] += generator.normal(0, 0.3 * 3**0.5, (3, 1, 1))
        y[9] += effect / 2
        y[10] += effect
        tests = [knob_effect(y, *axis) for axis in AXES]
        p_values.append(holm([test.p for test in tests]))
        verdicts.append([effect_verdict(test, p, 1.0) for test, p in zip(tests, p_values[-1], strict=True)])
    return np.array(p_values), np.array(verdicts)


def chance_of_equivalence(levels):
    """From the simulated variances alone: 95% for a knob of four levels, and 92% for one of three."""
    x = np.linspace(0, 1, len(levels))
    scale, slot = 1 / ((x - x.mean()) ** 2).sum(), 0.5**2 / (3 * 14 * 20)
    parts = scale * 0.3**2 / np.array([3, 14, 20])
    terms = parts + scale * slot  # the test counts slot noise in each of its three terms
    df = terms.sum() ** 2 / (terms**2 / [20, 13, 19]).sum()
    se = np.sqrt(terms.sum() * stats.chi2.ppf(np.linspace(0.0005, 0.9995, 1000), df) / df)
    room = (1 - stats.t.ppf(0.95, df) * se) / np.sqrt(parts.sum() + scale * slot)
    return (2 * stats.norm.cdf(room) - 1).mean()


def test_null_knobs_rarely_raise_an_alarm_and_mostly_read_equivalent():
    p_values, verdicts = simulate(effect=0, sweeps=1000)
    assert (p_values < 0.05).any(axis=1).mean() == pytest.approx(0.04, abs=0.02)
    expected = [chance_of_equivalence(levels) for _, levels in AXES]
    assert (verdicts == "equivalent").mean(axis=0) == pytest.approx(expected, abs=0.025)


def test_one_noisy_end_cell_doubles_the_false_alarms():
    p_values, _ = simulate(effect=0, sweeps=500, noisy_cell=10)
    assert (p_values < 0.05).any(axis=1).mean() == pytest.approx(0.08, abs=0.035)


def test_a_lone_knob_is_found_mostly_at_one_nat_and_always_at_two():
    assert (simulate(effect=1, sweeps=300)[0][:, -1] < 0.05).mean() == pytest.approx(0.79, abs=0.06)
    assert set(simulate(effect=-2, sweeps=100)[1][:, -1]) == {"decreases"}


def test_the_effect_is_the_fitted_change_on_a_log_scale():
    y = np.random.default_rng(1).normal(size=(4, 2, 3, 5))
    cells, levels = [2, 0, 3], [10, 30, 500]
    slope = np.polyfit(np.log(levels), y[cells].mean(axis=(1, 2, 3)), 1)[0]
    assert knob_effect(y, cells, levels).effect == pytest.approx(slope * math.log(500 / 10))


def test_uneven_lines_share_the_slope_of_least_squares_with_an_intercept_each():
    y = np.random.default_rng(5).normal(size=(7, 2, 3, 5))
    levels, lines = [1, 2, 16, 2, 4, 1, 8], [0, 0, 0, 1, 1, 2, 2]
    predictors = np.column_stack([np.log2(levels) / 4, np.eye(3)[lines]])
    slope = np.linalg.lstsq(predictors, y.mean(axis=(1, 2, 3)))[0][0]
    assert knob_effect(y, range(7), levels, lines).effect == pytest.approx(slope)


def test_levels_that_include_zero_are_ranked():
    assert code_levels([0, 0.1, 50]).tolist() == [0, 0.5, 1]


@pytest.mark.parametrize("shape", [(2, 9, 1, 1), (2, 1, 9, 1), (2, 1, 1, 9)])
def test_with_one_kind_of_repeat_it_is_the_paired_t_test(shape):
    y = np.random.default_rng(2).normal(size=shape)
    test, paired = knob_effect(y, [0, 1], [1, 2]), stats.ttest_rel(y[1].ravel(), y[0].ravel())
    assert (test.p, test.df) == pytest.approx((paired.pvalue, paired.df))
    assert (test.low90, test.high90) == pytest.approx(tuple(paired.confidence_interval(0.9)))


@pytest.mark.parametrize(("effect", "p"), [(0.0, 1.0), (2.0, 0.0)])
def test_data_without_noise_give_an_exact_effect(effect, p):
    y = np.ones((2, 2, 2, 2))
    y[1] += effect
    test = knob_effect(y, [0, 1], [1, 2])
    assert (test.effect, test.se, test.p, test.low90, test.high90) == (effect, 0, p, effect, effect)


def test_one_value_per_cell_gives_an_effect_and_no_interval():
    test = knob_effect(np.array([1.0, 4.0]).reshape(2, 1, 1, 1), [0, 1], [1, 2])
    assert test.effect == 3
    assert np.isnan([test.se, test.p, test.low90, *holm([test.p])]).all()


def test_holm_steps_down_and_keeps_the_order():
    assert holm([0.04, 0.01, 0.9, 0.035, 0.6]) == pytest.approx([0.14, 0.05, 1, 0.14, 1])


@pytest.mark.parametrize(
    ("low", "high", "p_holm", "verdict"),
    [
        (0.2, 0.8, 0.001, "equivalent"),
        (0.2, 1.0, 0.001, "increases"),
        (-3.0, -1.0, 0.001, "decreases"),
        (0.2, 1.0, 0.05, "inconclusive"),
    ],
)
def test_verdicts_at_their_edges(low, high, p_holm, verdict):
    assert effect_verdict(KnobEffect((low + high) / 2, 0.1, 9, 0.001, low, high), p_holm, 1.0) == verdict


def test_the_interval_of_a_mean_is_near_the_normal_one():
    values = np.random.default_rng(3).normal(size=400)
    expected = stats.norm.interval(0.95, values.mean(), stats.sem(values))
    assert mean_interval(values) == pytest.approx(expected, abs=0.01)


def test_rank_correlation_equals_scipys_with_ties_and_scores_a_constant_as_zero():
    first, second = np.random.default_rng(4).integers(0, 5, size=(2, 30))
    assert rank_correlation(first, second) == pytest.approx(stats.spearmanr(first, second).statistic)
    assert bootstrap_interval(rank_correlation, first, np.ones(30), draws=10) == (0, 0)
