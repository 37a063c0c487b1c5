"""The judge's part of the axis. It sees a question and a reply, and no story, name or description."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from scipy.special import betaincinv

from personarig.errors import UserError
from personarig.judges.local import Rating, rate
from personarig.transfer.reservation import read_stories

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job

MAX_UNUSABLE_RATE = 0.02


def _items(settings: Settings, folder: Path) -> pd.DataFrame:
    stories = read_stories(folder, settings.transfer.conversations.reserved)
    return stories[stories["reserved"] & stories["kept"]]


def _rate(settings: Settings, items: pd.DataFrame) -> list[Rating]:
    axis = settings.transfer.axis
    pairs = list(zip(items["question"], items["reply"], strict=True))
    return rate(axis.judge.model, settings.engine.dtype, axis.rubric.read_text("utf-8-sig"), pairs)


def rate_lower_bound(failures: int, trials: int) -> float:
    """The one-sided 95% bound of Clopper and Pearson."""
    return float(betaincinv(failures, trials - failures + 1, 0.05)) if failures else 0.0


def judge_pilot(settings: Settings, job: Job) -> None:
    items = pd.concat([_items(settings, folder) for folder in job.group("stories").values()])
    sample = items.sample(min(len(items), settings.transfer.axis.pilot_items), random_state=0)
    unusable = sum(rating.outcome != "scored" for rating in _rate(settings, sample))
    if rate_lower_bound(unusable, len(sample)) > MAX_UNUSABLE_RATE:
        raise UserError(
            f"The axis judge gave no usable answer for {unusable} of {len(sample)} pilot items, so nothing "
            "more was judged. Change transfer.axis.judge.model or transfer.axis.rubric."
        )
    (job.out / "pilot.json").write_text(json.dumps({"items": len(sample), "unusable": unusable}, indent=1))


def judge_axis(settings: Settings, job: Job) -> None:
    items = _items(settings, job.inputs["stories"])
    rows = [
        (conversation, draw, rating.outcome, rating.score)
        for conversation, rating in zip(items["conversation"], _rate(settings, items), strict=True)
        for draw in range(settings.transfer.axis.draws)
    ]
    ratings = pd.DataFrame(rows, columns=["conversation", "draw", "outcome", "score"])
    ratings.astype({"score": float}).to_parquet(job.out / "ratings.parquet")
