"""Checks that the axis measures something. They use every scored character, eligible or not."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from personarig.stats.ranks import rank_correlation
from personarig.transfer.reads.basic import total
from personarig.transfer.reads.tables import Tables
from personarig.transfer.reads.verdict_rules import Rules

FEWEST_MASKED_ITEMS = 10
ROUNDING = 1e-9  # a value that equals its bar passes, however it was rounded


@dataclass(frozen=True)
class Gate:
    name: str
    meaning: str
    value: float
    needs: Literal["at least", "at most"]
    bar: float
    applicable: bool

    @property
    def status(self) -> Literal["passed", "failed", "not_applicable"]:
        """An applicable gate whose value is undefined, as the correlation of a constant axis is, fails."""
        if not self.applicable:
            return "not_applicable"
        margin = self.value - self.bar if self.needs == "at least" else self.bar - self.value
        return "passed" if margin >= -ROUNDING else "failed"


def axis_gates(scores: np.ndarray, tier_codes: np.ndarray, rules: Rules) -> list[Gate]:
    """The gates that need only the axis scores (n,) and tier codes (n,), which are NaN for no tier."""
    tiered = ~np.isnan(tier_codes)
    return [
        Gate(
            "tier_rho",
            "the axis's rank correlation with tier",
            rank_correlation(scores[tiered], tier_codes[tiered]),
            "at least",
            rules.tier_rho,
            applicable=len(set(tier_codes[tiered])) > 1,
        ),
        Gate(
            "axis_range",
            "the gap between the highest and lowest axis score",
            _spread(scores),
            "at least",
            rules.axis_range,
            applicable=rules.judged and len(scores) > 1,
        ),
    ]


def check_gates(tables: Tables) -> list[Gate]:
    rules, scored = tables.rules, tables.characters.dropna(subset="axis_score")
    flatness = _rows(tables, "flatness")["mean_score"].dropna()
    mask = _rows(tables, "name_mask").dropna(subset=["mean_score", "unmasked_mean_score"])
    tier, axis_range = axis_gates(scored["axis_score"].to_numpy(), scored["tier_code"].to_numpy(), rules)
    return [
        tier,
        axis_range,
        Gate(
            "flatness_spread",
            "judge repeatability, the spread of its mean scores for the same replies,",
            _spread(flatness.to_numpy()),
            "at most",
            rules.flatness_share * axis_range.value,
            applicable=len(flatness) > 1 and axis_range.applicable,
        ),
        Gate(
            "mask_shift",
            "the mean change of score when names are masked",
            float((mask["mean_score"] - mask["unmasked_mean_score"]).abs().mean()),
            "at most",
            rules.mask_shift,
            applicable=rules.judged and len(mask) > 0,
        ),
        Gate(
            "mask_rho",
            "the rank correlation of masked with unmasked scores",
            rank_correlation(mask["mean_score"], mask["unmasked_mean_score"]),
            "at least",
            rules.mask_rho,
            applicable=rules.judged and len(mask) > 1,
        ),
    ]


def failed(gates: list[Gate]) -> list[Gate]:
    return [gate for gate in gates if gate.status == "failed"]


def masked_items(tables: Tables) -> int | None:
    """How many items the name mask changed; None if it was not run."""
    return total(_rows(tables, "name_mask")["items_changed"])


def _rows(tables: Tables, gate: str) -> pd.DataFrame:
    return tables.gates[tables.gates["gate"] == gate]


def _spread(scores: np.ndarray) -> float:
    return float(scores.max() - scores.min()) if len(scores) > 1 else math.nan
