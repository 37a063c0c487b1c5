"""Tables of what was judged: each item's score, the axis without intruded items, and what judging cost."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow.parquet as pq

from personarig.judges.assignment import COSTS
from personarig.transfer.intrusion import intruded

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


def _items(name: str, kept: pd.DataFrame, folder: Path | None) -> pd.DataFrame:
    scores = pd.Series(name="score", dtype=float)
    if folder:
        scores = pd.read_parquet(folder / "ratings.parquet").groupby("conversation")["score"].mean()
    return kept[kept["conversation"].isin(scores.index)].assign(
        character=name.lower(), score=lambda items: scores[items["conversation"]].to_numpy()
    )


def _costs(path: Path) -> pd.DataFrame:
    """Without the text, as every cell's table is held at once. Guided stories have no such columns."""
    return pd.read_parquet(path, columns=[name for name in pq.read_schema(path).names if name in COSTS])


def _usage(job: Job) -> pd.DataFrame:
    files = {"stories": ("stories", "stories"), "axis": ("ratings", "ratings"), "gates": ("gates", "ratings")}
    rows = []
    for purpose, (group, file) in files.items():
        tables = [_costs(folder / f"{file}.parquet") for folder in job.group(group).values()]
        paid = [table.loc[table["input_tokens"] > 0] for table in tables if "input_tokens" in table]
        if requests := sum(map(len, paid)):
            rows.append((purpose, requests, *(sum(table[cost].sum() for table in paid) for cost in COSTS)))
    return pd.DataFrame(rows, columns=["job", "requests", *COSTS])


def tally_items(settings: Settings, job: Job) -> None:
    tables, counts = [], []
    for name in job.cell.names:
        kept = pd.read_parquet(job.inputs[f"stories/{job.cell.mode}/{name}"] / "stories.parquet").query(
            "kept"
        )
        flags = {part: intruded(kept[part], settings) for part in ("story", "reply")}
        items = _items(name, kept.assign(**flags), folder := job.inputs.get(f"ratings/{name}"))
        row: dict[str, Any] = {"name": name, "stories_intruded": flags["story"].sum()}
        for part in flags:
            row[f"items_{part}_intruded"] = items[part].sum() if folder else None
            row[f"axis_score_clean_{part}"] = items.loc[~items[part], "score"].mean()
        tables.append(items[["character", "conversation", "score"]])
        counts.append(row)
    pd.DataFrame(counts).to_parquet(job.out / "intrusion.parquet")
    pd.concat(tables).to_csv(job.out / "items.csv", index=False, lineterminator="\n")
    _usage(job).to_csv(job.out / "usage.csv", index=False, lineterminator="\n")
