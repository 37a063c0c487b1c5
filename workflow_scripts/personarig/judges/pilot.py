"""Whether a judge's answers to a small sample are good enough to judge in bulk."""

from typing import Literal

import pandas as pd
from scipy.special import betaincinv

BARS = {"unusable": 0.02, "refused": 0.10}


def rate_lower_bound(failures: int, trials: int) -> float:
    """The one-sided 95% bound of Clopper and Pearson."""
    return float(betaincinv(failures, trials - failures + 1, 0.05)) if failures else 0.0


def pilot_counts(ratings: pd.DataFrame) -> dict[str, int]:
    outcomes = {outcome: int((ratings["outcome"] == outcome).sum()) for outcome in (*BARS, "lost")}
    return {"draws": len(ratings), **outcomes, "truncated": int(ratings["truncated"].sum())}


def pilot_faults(counts: dict[str, int], rule: Literal["lower_bound", "plain"]) -> list[str]:
    answered = counts["draws"] - counts["lost"]

    def reaches(outcome: str, bar: float) -> bool:
        if rule == "plain":
            return counts[outcome] > 0 and counts[outcome] / answered >= bar
        return rate_lower_bound(counts[outcome], answered) > bar

    faults = [
        f"{counts[outcome]} of {answered} answers were {outcome}, and the bar is {bar:.0%}"
        for outcome, bar in BARS.items()
        if reaches(outcome, bar)
    ]
    if counts["truncated"]:
        faults.append(f"{counts['truncated']} of {answered} answers were cut off at its max_tokens")
    return faults
