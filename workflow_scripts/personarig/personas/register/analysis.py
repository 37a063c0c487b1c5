"""From tables of scores to the experiment's tables, statistics and label."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from personarig.personas.register.effects import cell_means, effects, preferences, register_rates

FAILURES = ["refused", "unusable", "lost"]


@dataclass(frozen=True)
class Analysis:
    preferences: pd.DataFrame
    means: pd.DataFrame
    effects: pd.DataFrame
    rates: pd.DataFrame | None

    @classmethod
    def of(cls, scores: pd.DataFrame, ratings: pd.DataFrame | None, draws: int, min_pairs: int) -> Analysis:
        table = preferences(scores)
        rates = None if ratings is None else register_rates(ratings)
        return cls(table, cell_means(table), effects(table, draws, min_pairs), rates)

    def rows(self, effect: str, arm: str = "trained") -> pd.DataFrame:
        return self.effects[(self.effects["effect"] == effect) & (self.effects["arm"] == arm)]

    def overall(self, effect: str, arm: str = "trained") -> Any:
        """Its `value`, `low`, `high` and `pairs`, or None where the design does not give it."""
        rows = self.rows(effect, arm)
        return next(rows[rows["domain"].isna() & rows["seed"].isna()].itertuples(), None)

    @property
    def label(self) -> str:
        if not (condition := self.overall("condition_kept")):
            return "untestable"
        if self.overall("condition_kept", "control").low > 0:
            return "instrument_suspect"
        if condition.low > 0:
            return "condition_kept"
        return "register_only" if self.overall("under_names").low > 0 else "not_learned"

    def statistics(self) -> dict[str, Any]:
        found: dict[str, Any] = {"verdict.label": self.label}
        for row in self.effects.to_dict("records"):
            scope = "".join(f".{part}.{row[part]}" for part in ("domain", "seed") if pd.notna(row[part]))
            stem = f"{row['arm']}.{row['effect']}{scope}"
            found |= {
                stem: row["value"],
                **{f"{stem}.{part}": row[part] for part in ("low", "high", "pairs")},
            }
        found |= _by_cell("preference", self.means)
        if self.rates is not None:
            found |= _by_cell("rate", self.rates)
            found |= {f"judged.{name}": self.rates[name].sum() for name in ("scored", *FAILURES, "capped")}
        return found


def _by_cell(column: str, table: pd.DataFrame) -> Mapping[str, float]:
    cells = table[["arm", "domain", "name", column]].values
    return {f"{arm}.{column}.{domain}.{name}": value for arm, domain, name, value in cells}
