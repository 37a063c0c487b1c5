"""The stage that draws the study's figures from its tidy tables."""

from __future__ import annotations

from typing import TYPE_CHECKING

from personarig.transfer.figures import draw

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


def figures(settings: Settings, job: Job) -> None:
    draw(job.inputs["verdicts"], job.out)
