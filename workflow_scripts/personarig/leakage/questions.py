"""Two disjoint lists of questions, each with a reserve for those that get dropped."""

from __future__ import annotations

import json
import math
from typing import TYPE_CHECKING

import pyarrow.parquet as pq

from personarig.sources.questions import draw_questions

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


def questions(settings: Settings, job: Job) -> None:
    spec = settings.leakage.questions
    for_eval, for_training = (math.ceil(count * (1 + spec.reserve)) for count in (spec.eval, spec.train))
    table, counts = draw_questions(
        spec, for_eval + for_training, "leakage.questions", at_least=for_eval + spec.train
    )
    pq.write_table(table.slice(0, for_eval), job.out / "eval.parquet")
    pq.write_table(table.slice(for_eval), job.out / "train.parquet")
    (job.out / "counts.json").write_text(json.dumps(counts, indent=1))
