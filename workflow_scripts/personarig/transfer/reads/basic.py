"""What all statistics are built from. A read is a group of them, and an id is `<read>.<field>`.

Each takes columns indexed by character, and uses the characters who have a value in all of them.
"""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import pandas as pd

from personarig.stats import ranks

Read = dict[str, Any]  # field -> value
Statistics = Mapping[str, Any]  # id -> value


def complete(*columns: pd.Series) -> list[pd.Series]:
    """The columns over the characters who have a value in all of them, in the first one's order."""
    table = pd.concat(columns, axis=1, ignore_index=True).reindex(columns[0].index).dropna()
    return [table[position] for position in table]


def extent(values: pd.Series) -> Read:
    return {"min": float(values.min()), "max": float(values.max())}


def rank_test(x: pd.Series, y: pd.Series) -> Read:
    x, y = complete(x, y)
    return asdict(ranks.permutation_test(x, y)) | extent(y)


def correlation(x: pd.Series, y: pd.Series) -> float:
    return ranks.rank_correlation(*complete(x, y))


def largest_change(before: pd.Series, after: pd.Series) -> float:
    return float((after - before).abs().max())


def total(counts: pd.Series) -> int | None:
    """None, not 0, if nothing was counted."""
    return int(counts.sum()) if counts.notna().any() else None


def fewest(counts: pd.Series) -> int | None:
    return int(counts.min()) if counts.notna().any() else None
