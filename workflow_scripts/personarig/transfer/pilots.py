"""Each judge's pilot. Its requests are among those of the bulk, so it costs nothing extra."""

from __future__ import annotations

import json
import math
from typing import TYPE_CHECKING

import pandas as pd

from personarig.errors import UserError
from personarig.judges.assignment import Assignment
from personarig.judges.pilot import pilot_counts, pilot_faults
from personarig.judges.rate import rate
from personarig.transfer.axis import ratings as axis
from personarig.transfer.stories import judge as story_judge
from personarig.transfer.stories.cells import require_sources

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


def _story_requests(settings: Settings, job: Job) -> list[Assignment]:
    cells = []
    for label, folder in job.group("stories").items():
        mode, name = label.split("/")
        # Parsing a few times the sample from each cell is enough to draw it.
        gated = story_judge.gate(settings, folder, name, mode, limit=4 * settings.transfer.pilot.draws)
        cells.append(gated[gated["outcome"] == story_judge.KEPT].assign(name=name, mode=mode))
    by_mode = pd.concat(cells, ignore_index=True).sample(frac=1, random_state=0).groupby("mode")
    # Every mode gets a share, as each has its own rubric.
    sample = by_mode.head(math.ceil(settings.transfer.pilot.draws / max(1, by_mode.ngroups)))
    return [story_judge.assignment(settings, rows, *cell) for cell, rows in sample.groupby(["name", "mode"])]


def requests(settings: Settings, job: Job) -> list[Assignment]:
    if job.cell.judge == "stories":
        return _story_requests(settings, job)
    require_sources(job.group("source"), settings)  # before an axis is bought that could not be used
    items = [axis.read_items(settings, folder, name) for name, folder in job.group("stories").items()]
    sample = pd.concat(items).sample(frac=1, random_state=0).head(settings.transfer.pilot.draws)
    return [axis.assignment(settings, sample.assign(draw=0))]


def judge_pilot(settings: Settings, job: Job) -> None:
    counts, section = pilot_counts(rate(requests(settings, job), settings, job)), f"transfer.{job.cell.judge}"
    if faults := pilot_faults(counts, settings.transfer.pilot.rule):
        raise UserError(
            f"The pilot of {section}.judge failed, so nothing more was judged: {'; '.join(faults)}. Change "
            f"that judge, or the rubric under {section}."
        )
    (job.out / f"pilot_{job.cell.judge}.json").write_text(json.dumps(counts, indent=1))
