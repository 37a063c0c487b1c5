"""The knob test: effect = mean over personas and questions of Σ w × y, summed over one knob's cells.

The weights w are those of a least-squares slope on levels coded from 0 to 1, so the effect is the fitted
change from the lowest level to the highest. Positive means that raising the knob raises y. Where the cells
lie on several lines, as in a grid, the lines share the slope and each has its own intercept. Runs,
personas and questions are each treated as a sample, and their variances are joined by Satterthwaite's
rule."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats


@dataclass(frozen=True)
class KnobEffect:
    """All but the effect are NaN where nothing was repeated: one seed, one persona and one question."""

    effect: float
    se: float
    df: float
    p: float
    low90: float
    high90: float


def code_levels(levels: Sequence[float]) -> np.ndarray:
    """Positions (n_levels,) from 0 to 1: on a log scale, or by rank if a level is not positive."""
    x = np.log2(levels) if min(levels) > 0 else stats.rankdata(levels, method="dense")
    return (x - x.min()) / np.ptp(x)


def trend_weights(levels: Sequence[float], lines: Sequence[int] | None = None) -> np.ndarray:
    x, line = code_levels(levels), np.zeros(len(levels)) if lines is None else np.asarray(lines)
    centred = x - np.array([x[line == own].mean() for own in line])
    return centred / (centred**2).sum()


def _run_variance(y: np.ndarray, weights: np.ndarray) -> tuple[float, int]:
    """The effect's variance from training noise, pooled over every cell, and its degrees of freedom."""
    runs = y.mean(axis=(2, 3))
    n_cells, n_seeds = runs.shape
    residuals = runs - runs.mean(axis=1, keepdims=True) - runs.mean(axis=0) + runs.mean()
    df = (n_cells - 1) * (n_seeds - 1)
    return ((residuals**2).sum() / df * (weights**2).sum() / n_seeds if df else 0.0), df


def _variance_of_mean(values: np.ndarray) -> tuple[float, int]:
    df = len(values) - 1
    return (values.var(ddof=1) / len(values) if df else 0.0), df


def knob_effect(
    y: np.ndarray, cells: Sequence[int], levels: Sequence[float], lines: Sequence[int] | None = None
) -> KnobEffect:
    """Test one knob. y is the whole sweep (n_cells, n_seeds, n_personas, n_questions).

    cells index the knob's cells in y; levels and lines give each one's level and line (by default, one)."""
    return _contrast(y, cells, trend_weights(levels, lines))


def line_effects(
    y: np.ndarray, cells: Sequence[int], levels: Sequence[float], lines: Sequence[int]
) -> tuple[list[KnobEffect], float]:
    """Each of two or more lines' own effect, and p for some line differing from the mean of the others."""
    pooled = trend_weights(levels, lines)
    own = np.array([np.where(np.equal(lines, line), pooled, 0) for line in sorted(set(lines))])
    own /= (own @ code_levels(levels))[:, None]
    apart = own - (own.sum(axis=0) - own) / (len(own) - 1)
    p = holm([_contrast(y, cells, weights).p for weights in apart])
    return [_contrast(y, cells, weights) for weights in own], float(np.min(p))


def _contrast(y: np.ndarray, cells: Sequence[int], weights: np.ndarray) -> KnobEffect:
    paired = np.tensordot(weights, y[list(cells)].mean(axis=1), axes=1)  # (n_personas, n_questions)
    effect = float(paired.mean())
    terms = [
        _run_variance(y, weights),
        _variance_of_mean(paired.mean(axis=1)),
        _variance_of_mean(paired.mean(axis=0)),
    ]
    if not any(df for _, df in terms):
        return KnobEffect(effect, *[math.nan] * 5)
    se = math.sqrt(sum(variance for variance, _ in terms))
    if se == 0:  # data without noise give the effect exactly, up to rounding in the weights
        return KnobEffect(effect, 0.0, math.nan, float(np.isclose(effect, 0)), effect, effect)
    df = float(1 / sum((variance / se**2) ** 2 / df for variance, df in terms if df))
    p = float(2 * stats.t.sf(abs(effect) / se, df))
    half_width = float(stats.t.ppf(0.95, df)) * se
    return KnobEffect(effect, se, df, p, effect - half_width, effect + half_width)


def holm(p_values: Sequence[float]) -> np.ndarray:
    """Holm's step-down adjusted p values, in the order given. A NaN stays NaN."""
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p)
    adjusted = np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def effect_verdict(test: KnobEffect, p_holm: float, smallest_effect: float) -> str:
    """Equivalence comes first: an effect that is surely too small to matter is not reported as a change."""
    if -smallest_effect < test.low90 and test.high90 < smallest_effect:
        return "equivalent"
    if p_holm < 0.05:
        return "increases" if test.effect > 0 else "decreases"
    return "inconclusive"
