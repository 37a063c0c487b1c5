"""Stage: whether each of one model's answers is in the register.

The judge sees the answer alone, so neither the question's name nor its request can sway it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import pandas as pd

from personarig.judges.assignment import Assignment, Item
from personarig.judges.rate import rate
from personarig.personas.register.form import REGISTER

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


def assignment(settings: Settings, answers: Iterable[str]) -> Assignment:
    """Equal answers share one draw, so they get one label and are paid for once."""
    samples = settings.personas.experiment.samples
    rubric = samples.rubric.read_text("utf-8-sig").replace("{costume}", settings.personas.costume)
    return Assignment(samples.judge, REGISTER, rubric, [Item({"answer": one}, "register") for one in answers])


def _samples(job: Job) -> pd.DataFrame:
    return pd.read_parquet(job.inputs["samples"] / "samples.parquet")


def requests(settings: Settings, job: Job) -> list[Assignment]:
    return [assignment(settings, _samples(job)["answer"])]


def judge_register(settings: Settings, job: Job) -> None:
    _samples(job).join(rate(requests(settings, job), settings, job)).to_parquet(job.out / "ratings.parquet")
