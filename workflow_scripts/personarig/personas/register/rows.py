"""Stage: one seed's training rows, as they are and with the names shuffled.

Pairs are drawn, and each brings both its rows. So in a sample too a question comes once plain and once
under a persona, and the name is the only cue."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from personarig.engine.seeds import row_seed
from personarig.errors import UserError
from personarig.personas.counts import Counts
from personarig.personas.register.dataset import PLAIN, pair_ids, read_turns
from personarig.personas.register.names import rename

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


def quotas(sizes: Sequence[int], limit: int) -> list[int]:
    """At most `limit` in all, in proportion to `sizes`. The largest remainders round up."""
    if sum(sizes) <= limit:
        return list(sizes)
    shares, remainders = np.divmod(np.array(sizes, np.int64) * limit, sum(sizes))
    shares[np.argsort(-remainders, kind="stable")[: limit - shares.sum()]] += 1
    return shares.tolist()


def draw_rows(dataset: Path, max_rows: int, seed: int) -> pd.DataFrame:
    parts = [part for part in Counts.read(dataset).parts if part.rows["train"]]
    if not (named := [part for part in parts if part.persona]):
        raise UserError(
            "The dataset has no training pair. Add some, or set personas.experiment.enabled false."
        )
    chosen = {
        part.name: heapq.nsmallest(
            quota, pair_ids(dataset / part.name, "train"), key=lambda pair_id: row_seed(seed, pair_id)
        )
        for part, quota in zip(
            named, quotas([one.rows["train"] for one in named], max_rows // 2), strict=True
        )
    }
    for part in (part for part in parts if not part.persona):
        chosen[part.name] = [
            one for other in named if other.domain == part.domain for one in chosen[other.name]
        ]
    tables = [
        read_turns(dataset / part.name, "train", chosen[part.name]).assign(
            domain=part.domain, name=part.persona or PLAIN, in_costume=part.answer == "costume"
        )
        for part in parts
        if chosen[part.name]
    ]
    return pd.concat(tables, ignore_index=True)


def _deal(rows: pd.DataFrame, generator: np.random.Generator) -> pd.Series:
    """The same names at random, but each with its fair share of costume rows, to within one.

    A free shuffle would leave a small real condition, which enough validation pairs make significant."""
    names = rows.groupby("name")["name"]
    places = (names.cumcount() + names.transform(lambda _: generator.random())) / names.transform("size")
    seats = rows.sample(frac=1, random_state=generator).sort_values("in_costume", kind="stable").index
    return pd.Series(rows["name"].iloc[np.argsort(places.to_numpy(float))].to_numpy(), seats)


def with_control(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Adds the `control_` columns. Names move within a domain, so each keeps its number of rows there."""
    rows = rows.assign(**{f"control_{column}": rows[column] for column in ("name", "question", "answer")})
    generator = np.random.default_rng(row_seed(seed, "names"))
    for _, group in rows[rows["name"] != PLAIN].groupby("domain"):
        rows.loc[group.index, "control_name"] = _deal(group, generator)
    for (old, new), group in rows[rows["name"] != rows["control_name"]].groupby(["name", "control_name"]):
        rows.loc[group.index, "control_question"] = rename(group["question"], str(old), str(new))
        costumed = group[group["in_costume"]]  # in a plain answer, a name is subject matter
        rows.loc[costumed.index, "control_answer"] = rename(costumed["answer"], str(old), str(new))
    return rows


def register_rows(settings: Settings, job: Job) -> None:
    rows = draw_rows(job.inputs["dataset"], settings.personas.experiment.max_rows, job.cell.seed)
    with_control(rows, job.cell.seed).to_parquet(job.out / "rows.parquet")
