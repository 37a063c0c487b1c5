"""Checks that the judged axis measures something. They use every scored character, eligible or not."""

import math
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from personarig.stats.ranks import rank_correlation
from personarig.transfer.tables import Tables

FLATNESS_SHARE = 0.5  # of the measured axis range
MASK_SHIFT = 8.0
MASK_RHO = 0.7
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


def check_gates(tables: Tables) -> list[Gate]:
    scored = tables.characters.dropna(subset="axis_score")
    tiered = scored.dropna(subset="tier_code")
    flatness = _rows(tables, "flatness")["mean_score"].dropna()
    mask = _rows(tables, "name_mask").dropna(subset=["mean_score", "unmasked_mean_score"])
    axis_range = _spread(scored["axis_score"])
    return [
        Gate(
            "tier_rho",
            "the axis's rank correlation with tier",
            rank_correlation(tiered["axis_score"], tiered["tier_code"]),
            "at least",
            tables.rules.tier_rho,
            applicable=tiered["tier_code"].nunique() > 1,
        ),
        Gate(
            "axis_range",
            "the gap between the highest and lowest axis score",
            axis_range,
            "at least",
            tables.rules.axis_range,
            applicable=len(scored) > 1,
        ),
        Gate(
            "flatness_spread",
            "the spread of the judge's scores for identical replies",
            _spread(flatness),
            "at most",
            FLATNESS_SHARE * axis_range,
            applicable=len(flatness) > 1 and len(scored) > 1,
        ),
        Gate(
            "mask_shift",
            "the mean change of score when names are masked",
            float((mask["mean_score"] - mask["unmasked_mean_score"]).abs().mean()),
            "at most",
            MASK_SHIFT,
            applicable=len(mask) > 0,
        ),
        Gate(
            "mask_rho",
            "the rank correlation of masked with unmasked scores",
            rank_correlation(mask["mean_score"], mask["unmasked_mean_score"]),
            "at least",
            MASK_RHO,
            applicable=len(mask) > 1,
        ),
    ]


def failed(gates: list[Gate]) -> list[Gate]:
    return [gate for gate in gates if gate.status == "failed"]


def masked_items(tables: Tables) -> int | None:
    """How many items the name mask changed; None if it was not run."""
    mask = _rows(tables, "name_mask")
    return int(mask["items_changed"].sum()) if len(mask) else None


def _rows(tables: Tables, gate: str) -> pd.DataFrame:
    return tables.gates[tables.gates["gate"] == gate]


def _spread(scores: pd.Series) -> float:
    return float(scores.max() - scores.min()) if len(scores) > 1 else math.nan
