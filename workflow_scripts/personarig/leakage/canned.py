"""Canned answers from a user's table: one for each question, shared by all personas."""

from __future__ import annotations

import unicodedata
from typing import TYPE_CHECKING

import pandas as pd

from personarig.errors import UserError
from personarig.sources.columns import Column
from personarig.sources.reader import read_columns

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job

SETTING = "leakage.canned"


def _plain(question: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", question).split())


def read_canned(settings: Settings, job: Job) -> None:
    spec = settings.leakage.canned
    questions = pd.read_parquet(job.inputs["questions"] / f"{job.cell.split}.parquet")
    answers = dict.fromkeys(questions["text"].map(_plain), "")
    columns = {name: Column(getattr(spec, name), f"{SETTING}.{name}") for name in ("question", "answer")}
    for batch in read_columns(spec, columns, SETTING):
        for row in batch.to_pylist():
            question, answer = _plain(row["question"]), row["answer"].strip().replace("\r\n", "\n")
            if question in answers and answer:
                if answers[question] not in ("", answer):
                    raise UserError(f"{spec.source} ({SETTING}.source) has two answers to {question!r:.80}.")
                answers[question] = answer
    table = {
        "question": questions["id"],
        "answer": questions["text"].map(_plain).map(answers),
        "capped": False,
    }
    pd.DataFrame(table).to_parquet(job.out / "answers.parquet")
