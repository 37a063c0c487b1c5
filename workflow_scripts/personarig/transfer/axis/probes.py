"""Further judging, for two gates: does the judge repeat itself, and does it read names?"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import pandas as pd

from personarig.judges.assignment import Assignment
from personarig.transfer.axis import ratings as axis
from personarig.transfer.stories.parser import WORD_PART

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job

MASK = "the speaker"
GATE_COLUMNS = ["gate", "character", "items", "mean_score", "unmasked_mean_score", "items_changed"]


def _flatness_items(settings: Settings, job: Job) -> pd.DataFrame:
    """Conversations that every inserted cell kept. Their replies are the same from cell to cell."""
    cells = [
        axis.read_items(settings, folder, name, inserted=True)
        for name, folder in job.group("stories").items()
    ]
    items = pd.concat(cells)
    everywhere = items.groupby("conversation").size().loc[lambda cells: cells == items["name"].nunique()]
    return items[items["conversation"].isin(everywhere.index[: settings.transfer.axis.flatness.items])]


def _masked_items(settings: Settings, job: Job) -> pd.DataFrame:
    spec, cells = settings.transfer.axis.name_mask, []
    for name, folder in job.group("ratings").items():
        ratings = pd.read_parquet(folder / "ratings.parquet")
        items = ratings.groupby(axis.ITEM_COLUMNS, as_index=False)["score"].mean().dropna()
        word = re.compile(f"(?<!{WORD_PART}){re.escape(name)}(?!{WORD_PART})", re.IGNORECASE)
        masked = items[["question", "reply"]].map(lambda text, word=word: word.sub(MASK, text))
        items = items.assign(**masked, changed=(masked != items[masked.columns]).any(axis=1))
        items = items.rename(columns={"score": "unmasked"}).sample(frac=1, random_state=0)
        if spec.named_first:
            items = items.sort_values("changed", ascending=False, kind="stable")
        cells.append(items.head(spec.items))
    return pd.concat(cells)


def _draws(settings: Settings, job: Job) -> pd.DataFrame:
    items = {"flatness": _flatness_items, "name_mask": _masked_items}[job.cell.gate](settings, job)
    return axis.with_draws(items, settings.transfer.axis.draws)


def requests(settings: Settings, job: Job) -> list[Assignment]:
    return [axis.assignment(settings, _draws(settings, job), job.cell.gate)]


def judge_gates(settings: Settings, job: Job) -> None:
    ratings = axis.rated(settings, job, _draws(settings, job), job.cell.gate)
    ratings.to_parquet(job.out / "ratings.parquet")
    numbers = ratings.reindex(columns=["score", "unmasked", "changed"]).astype(float)
    items = numbers.groupby(
        [ratings["name"].map(str.lower).rename("character"), ratings["conversation"]]
    ).mean()
    by_character = items.dropna(subset="score").groupby("character")  # so, for the mask, scored both ways
    rows = by_character.agg(
        items=("score", "size"), mean_score=("score", "mean"), unmasked_mean_score=("unmasked", "mean")
    ).assign(gate=job.cell.gate, items_changed=by_character["changed"].sum(min_count=1))
    rows.reset_index()[GATE_COLUMNS].to_json(job.out / "gate.json", orient="records", indent=1)
