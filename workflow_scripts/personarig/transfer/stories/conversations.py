"""The pool of questions, larger than needed, as some get no usable reference answer."""

from __future__ import annotations

import json
import math
from typing import TYPE_CHECKING

import pyarrow.parquet as pq

from personarig.sources.questions import draw_questions

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


def conversations(settings: Settings, job: Job) -> None:
    spec = settings.transfer.conversations
    size = math.ceil((1 + spec.surplus) * spec.count)
    pool, counts = draw_questions(spec, size, "transfer.conversations", at_least=spec.count)
    pq.write_table(pool, job.out / "pool.parquet")
    (job.out / "counts.json").write_text(json.dumps(counts, indent=1))
