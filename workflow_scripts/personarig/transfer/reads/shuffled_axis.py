"""A control: what the study would report for an axis that knows nothing of the characters.

With item scores, those of each conversation are dealt out afresh among the characters who have one, and the
axis is rebuilt. That keeps the judge's noise and each question's effect, and removes all that is the
character's. Without them the characters' own scores are shuffled, which leaves the axis's range as it is.
"""

from dataclasses import dataclass

import numpy as np

from personarig.stats.ranks import permutation_ps, rank_correlations
from personarig.transfer.reads.basic import Read
from personarig.transfer.reads.gates import axis_gates, failed
from personarig.transfer.reads.tables import Tables
from personarig.transfer.reads.verdict_rules import verdict_label

SHUFFLES = 2000
SEED = 0


@dataclass(frozen=True)
class Shuffles:
    unit: str  # what was shuffled: "items" or "characters"
    axes: np.ndarray  # (SHUFFLES, characters with an axis score)
    rhos: np.ndarray  # (SHUFFLES,), NaN where an axis is constant

    @property
    def ranges(self) -> np.ndarray:
        return np.ptp(self.axes, axis=1)


def shuffle_axis(tables: Tables) -> Shuffles | None:
    """None if no shuffled axis has a correlation with recovery."""
    scored = tables.characters.dropna(subset="axis_score")
    if (tested := scored["recovery"].notna().to_numpy()).sum() < 2:
        return None
    scores, unit = tables.item_scores[scored.index].to_numpy(), "items"
    if np.isnan(scores).all(axis=0).any():
        scores, unit = scored["axis_score"].to_numpy()[None], "characters"
    rng, sums = np.random.default_rng(SEED), np.zeros((SHUFFLES, len(scored)))
    present = ~np.isnan(scores)
    for row, given in zip(scores, present, strict=True):
        sums[:, given] += rng.permuted(np.tile(row[given], (SHUFFLES, 1)), axis=1)
    axes = sums / present.sum(axis=0)
    rhos = rank_correlations(axes[:, tested], scored["recovery"][tested])
    return None if np.isnan(rhos).all() else Shuffles(unit, axes, rhos)


def shuffled_axis_reads(tables: Tables) -> dict[str, Read]:
    if (shuffles := shuffle_axis(tables)) is None:
        return {}
    rules, scored = tables.rules, tables.characters.dropna(subset="axis_score")
    tested, tier_codes = scored["recovery"].notna().to_numpy(), scored["tier_code"].to_numpy()
    ps = permutation_ps(shuffles.axes[:, tested], scored["recovery"][tested])
    labels = [
        verdict_label(
            int(tested.sum()),
            rho,
            p,
            gate_failed=bool(failed(axis_gates(axis, tier_codes, rules))),
            rules=rules,
        )
        for axis, rho, p in zip(shuffles.axes, shuffles.rhos, ps, strict=True)
        if rules.significant(rho, p)
    ]
    low, high = np.nanquantile(shuffles.rhos, [0.025, 0.975])
    read = {
        "unit": shuffles.unit,
        "shuffles": SHUFFLES,
        "rho_mean": float(np.nanmean(shuffles.rhos)),
        "rho_low": float(low),
        "rho_high": float(high),
        "share_significant": len(labels) / SHUFFLES,
        "share_established": labels.count("established") / SHUFFLES,
        "range_q95": float(np.quantile(shuffles.ranges, 0.95)) if shuffles.unit == "items" else np.nan,
    }
    return {"shuffled_axis": read}
