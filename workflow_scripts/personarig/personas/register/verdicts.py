"""Stage: the experiment's tables, statistics and verdict."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from personarig.personas.register import prose
from personarig.personas.register.analysis import Analysis
from personarig.report.findings import Findings
from personarig.store.files import read_json

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


def _joined(job: Job, name: str) -> pd.DataFrame:
    tables = [pd.read_parquet(folder / f"{name}.parquet") for folder in job.group(name).values()]
    return pd.concat(tables, ignore_index=True)


def register_verdicts(settings: Settings, job: Job) -> None:
    scores, ratings = _joined(job, "scores"), _joined(job, "ratings") if job.group("ratings") else None
    analysis = Analysis.of(scores, ratings, **vars(settings.personas.experiment.analysis))
    training = pd.DataFrame(read_json(folder / "training.json") for folder in job.group("training").values())
    training["last_loss"] = training.pop("loss").str[-1]
    questions = read_json(job.inputs["questions"] / "questions.json")
    questions["too_long"] = questions["pairs"] - scores["pair_id"].nunique()

    statistics = analysis.statistics()
    statistics |= {
        f"validation.{name}": questions[name] for name in ("pairs", "too_long", "naming", "word_restored")
    }
    for row in training.to_dict("records"):
        stem = f"{row.pop('arm')}.training.seed.{row.pop('seed')}"
        statistics |= {f"{stem}.{name}": value for name, value in row.items()}
    notes = [
        *prose.result_notes(analysis),
        *prose.design_notes(analysis, questions, training),
        *prose.judge_notes(analysis.rates),
    ]
    Findings(statistics, prose.summary(analysis), notes).write(job.out)
    for name, table in {**vars(analysis), "training": training}.items():
        if table is not None:
            table.to_parquet(job.out / f"{name}.parquet", index=False)
