"""The judge's part of the axis. It sees a question and a reply, and no story, name or description."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from personarig.errors import UserError
from personarig.judges.assignment import Assignment, Item
from personarig.judges.rate import rate
from personarig.transfer.forms import AXIS
from personarig.transfer.stories.cells import SHORTEST_REPLY, read_stories, shortfall

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job

ITEM_COLUMNS = ["name", "conversation", "question", "reply"]


def read_items(settings: Settings, folder: Path, name: str, *, inserted: bool = False) -> pd.DataFrame:
    """A cell's reserved replies. An excluded cell has none, as judging it would buy nothing."""
    stories = read_stories(folder, settings).assign(name=name)
    if shortfall(stories, settings, inserted=inserted):
        return stories.loc[[], ITEM_COLUMNS]
    kept = stories[stories["kept"]]
    short, limit = kept["reply"].str.len() < SHORTEST_REPLY, settings.transfer.axis.max_short_share
    if short.mean() > limit and "question_start" in kept:  # guided stories are not parsed
        raise UserError(
            f"{short.sum()} of {name}'s {len(kept)} kept replies have under {SHORTEST_REPLY} characters, so "
            f"the parser may be cutting them short. Read them in transfer/characters/{name}/stories.parquet. "
            f"If they are whole, raise transfer.axis.max_short_share from {limit:g}."
        )
    return kept.loc[kept["reserved"] & ~short, ITEM_COLUMNS]


def with_draws(items: pd.DataFrame, draws: int) -> pd.DataFrame:
    return items.merge(pd.DataFrame({"draw": range(draws)}), how="cross")


def assignment(settings: Settings, draws: pd.DataFrame, purpose: str = "axis") -> Assignment:
    """Each purpose and character takes draws of its own. Shared answers would agree by construction."""
    items = [
        Item({"question": row.question, "reply": row.reply}, f"{purpose}/{row.name}/{row.draw}")
        for row in draws.itertuples()
    ]
    axis = settings.transfer.axis
    return Assignment(axis.judge, AXIS, axis.rubric.read_text("utf-8-sig"), items)


def rated(settings: Settings, job: Job, draws: pd.DataFrame, purpose: str = "axis") -> pd.DataFrame:
    return draws.reset_index(drop=True).join(rate([assignment(settings, draws, purpose)], settings, job))


def _draws(settings: Settings, job: Job) -> pd.DataFrame:
    return with_draws(
        read_items(settings, job.inputs["stories"], job.cell.name), settings.transfer.axis.draws
    )


def requests(settings: Settings, job: Job) -> list[Assignment]:
    return [assignment(settings, _draws(settings, job))]


def judge_axis(settings: Settings, job: Job) -> None:
    rated(settings, job, _draws(settings, job)).to_parquet(job.out / "ratings.parquet")
