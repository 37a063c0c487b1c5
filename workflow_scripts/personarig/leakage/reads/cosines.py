"""The cosine check: Spearman's ρ of a persona's distance with its delta, within one cell.

Negative means that personas further away gain less."""

from typing import Any

import pandas as pd

from personarig.leakage.reads.sweep import LOGPROB, Sweep
from personarig.stats.bootstrap import bootstrap_interval, rank_correlation

DISTANCES = {"cosine": "distance", "cosine_source": "source_distance"}  # an id's prefix -> its column

Checks = dict[str, dict[str, dict[str, Any]]]  # by prefix and cell


def cosine_points(sweep: Sweep, cell: str, prefix: str) -> pd.DataFrame:
    """The distance, delta and base log-prob of each persona that has a distance, in panel order."""
    scores, index = sweep.deciding_scores, [own.name for own in sweep.cells].index(cell)
    columns = {"delta": LOGPROB, "base": "base_logprob"}
    means = {name: scores.persona_means(column, scores.personas)[index] for name, column in columns.items()}
    rows = sweep.distances
    distance = None if rows is None else rows[rows["cell"] == cell].set_index("persona")[DISTANCES[prefix]]
    return pd.DataFrame(means, scores.personas).assign(distance=distance).dropna()


def cosine_checks(sweep: Sweep) -> Checks:
    """A cell without distances is left out."""
    return {
        prefix: {
            cell.name: _check(points)
            for cell in sweep.cells
            if len(points := cosine_points(sweep, cell.name, prefix))
        }
        for prefix in DISTANCES
    }


def _check(points: pd.DataFrame) -> dict[str, Any]:
    distance, delta, base = (points[name].to_numpy() for name in ("distance", "delta", "base"))
    if len(points) < 4 or delta.std(ddof=1) < 0.3:
        return {"n": len(points), "skipped": True}
    rho = float(rank_correlation(distance, delta))
    low, high = bootstrap_interval(rank_correlation, distance, delta, draws=1000)
    return {
        "n": len(points),
        "skipped": False,
        "rho": rho,
        "low": low,
        "high": high,
        "passes": rho < -0.3 and not low <= 0 <= high,
        "rho_base": float(rank_correlation(distance, base)),
    }
