"""Stage: try the judge on a sample. Its requests are among those of the bulk, so it costs nothing extra."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

import pandas as pd

from personarig.errors import UserError
from personarig.judges.assignment import Assignment
from personarig.judges.pilot import pilot_counts, pilot_faults
from personarig.judges.rate import rate
from personarig.personas.register.judge import assignment
from personarig.sources.order import seeded_order

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


def requests(settings: Settings, job: Job) -> list[Assignment]:
    samples = pd.concat(
        pd.read_parquet(folder / "samples.parquet") for folder in job.group("samples").values()
    )
    answers = seeded_order(set(samples["answer"]), 0)
    return [assignment(settings, answers[: settings.personas.experiment.samples.pilot_draws])]


def pilot_register(settings: Settings, job: Job) -> None:
    counts = pilot_counts(rate(requests(settings, job), settings, job))
    if faults := pilot_faults(counts, "lower_bound"):
        raise UserError(
            "The pilot of personas.experiment.samples.judge failed, so nothing more was judged: "
            f"{'; '.join(faults)}. Change that judge, or the rubric beside it."
        )
    (job.out / "pilot.json").write_text(json.dumps(counts, indent=1) + "\n")
