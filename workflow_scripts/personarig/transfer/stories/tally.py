"""What became of every story. It needs no axis or fit, so it is there when a floor stops the study."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


def tally_stories(settings: Settings, job: Job) -> None:
    cells = []
    for label, folder in job.group("stories").items():
        mode, name = label.split("/")
        stories = pd.read_parquet(folder / "stories.parquet", columns=["wave", "outcome"])
        cells.append(stories.assign(character=name.lower(), mode=mode))
    counts = pd.concat(cells).groupby(["character", "mode", "wave", "outcome"]).size()
    counts.rename("stories").to_csv(job.out / "rejections.csv", lineterminator="\n")
