"""95% percentile intervals from a bootstrap over conversations.

A resample weights each conversation by how often it was drawn, the same for every character. Then

    recovery = (1 − Σw·transfer_error / Σw·total) / (1 − Σw·ceiling_error / Σw·total)

for the headline's eligible characters. The axis's reserved conversations are resampled too, on their own,
if its item scores are there. The maps are not refitted and the panel is fixed, so an interval covers neither
the noise of training nor the choice of characters.

A resample with a ceiling that is not positive has no recovery, and no ρ. Dropping it would narrow the
interval, so it counts against both ends; once 2.5% are so, recovery is unbounded and ρ runs from −1 to 1.
"""

import numpy as np
import pandas as pd

from personarig.stats.ranks import rank_correlations
from personarig.transfer.reads.basic import Read, complete
from personarig.transfer.reads.tables import ERRORS, Tables

RESAMPLES = 2000
SEED = 0


def interval_reads(tables: Tables) -> dict[str, Read]:
    recovery = tables.characters["recovery"]
    reads: dict[str, Read] = {f"recovery_{key}": {"value": value} for key, value in recovery.items()}
    measured = recovery.index[recovery.notna() & tables.errors["total"].notna().any()]
    if measured.empty:
        return reads
    rng = np.random.default_rng(SEED)
    errors = [tables.errors[column][measured].to_numpy() for column in ERRORS]
    resampled = pd.DataFrame(resample_recovery(draw_weights(rng, len(errors[0])), *errors), columns=measured)
    for key in recovery.index:
        low, high = interval(resampled[key].to_numpy(), np.inf) if key in measured else (np.nan, np.nan)
        reads[f"recovery_{key}"] |= {"low": low, "high": high}
    axis, _ = complete(tables.characters["axis_score"], recovery)
    if axis.nunique() < 2 or not axis.index.isin(measured).all():
        return reads
    scores = tables.item_scores[axis.index]
    with_items = bool(scores.notna().any().all())
    axes = resample_axis(draw_weights(rng, len(scores)), scores.to_numpy()) if with_items else axis
    rhos = rank_correlations(axes, resampled[axis.index])
    low, high = (np.nan, np.nan) if np.isnan(rhos).all() else interval(rhos, 1.0)
    bootstrap = {
        "rho_low": low,
        "rho_high": high,
        "resamples": RESAMPLES,
        "undefined": int(np.isnan(rhos).sum()),
        "axis_resampled": with_items,
    }
    return {"bootstrap": bootstrap} | reads


def draw_weights(rng: np.random.Generator, conversations: int) -> np.ndarray:
    """How often each conversation is drawn: (RESAMPLES, conversations)."""
    draws = (rng.integers(conversations, size=conversations) for _ in range(RESAMPLES))
    return np.array([np.bincount(draw, minlength=conversations) for draw in draws], dtype=float)


def resample_recovery(
    weights: np.ndarray, total: np.ndarray, ceiling_error: np.ndarray, transfer_error: np.ndarray
) -> np.ndarray:
    """Errors are (conversations, characters), NaN where there is no row. Returns (resamples, characters)."""
    whole, own, transfer = (weights @ np.nan_to_num(part) for part in (total, ceiling_error, transfer_error))
    return (whole - transfer) / np.where(whole > own, whole - own, np.nan)


def resample_axis(weights: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Scores are (conversations, characters), NaN where there is none. Returns (resamples, characters)."""
    counts = weights @ ~np.isnan(scores)
    return weights @ np.nan_to_num(scores) / np.where(counts > 0, counts, np.nan)


def interval(values: np.ndarray, bound: float) -> tuple[float, float]:
    """The central 95% of values (resamples,), where a NaN could be anything within ±bound."""
    low = np.quantile(np.where(np.isnan(values), -bound, values), 0.025, method="lower")
    high = np.quantile(np.where(np.isnan(values), bound, values), 0.975, method="higher")
    return float(low), float(high)
