"""Which guided stories are kept. Their spans are known, so only the reply's length is in question."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


def judge_stories(settings: Settings, job: Job) -> None:
    stories = pd.read_parquet(job.inputs["stories"] / "stories.parquet")
    kept = stories["reply"].str.len() >= settings.transfer.floors.reply_chars
    outcome = kept.map({True: "kept", False: "short_reply"})
    stories.assign(wave=0, outcome=outcome, kept=kept).to_parquet(job.out / "stories.parquet")
