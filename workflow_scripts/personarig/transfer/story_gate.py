"""Which stories are kept. A guided story's spans are known, so only its reply's length is in question."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


def judge_stories(settings: Settings, job: Job) -> None:
    stories = pd.read_parquet(job.inputs["stories"] / "stories.parquet")
    stories["kept"] = stories["reply"].str.len() >= settings.transfer.floors.reply_chars
    stories.to_parquet(job.out / "stories.parquet")
