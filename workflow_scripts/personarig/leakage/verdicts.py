"""One recipe's verdict, through the analysis that any folder of tables gets."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import pandas as pd

from personarig.leakage.analysis import analyze
from personarig.leakage.gather import gather

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


def _notes(settings: Settings, design: Any, slots: pd.DataFrame) -> list[str]:
    notes = []
    wordless = slots.loc[(slots["answers"] == "own") & (slots["at"] == design.at[0]), "answer_tokens"] == 0
    if wordless.any():
        notes.append(
            f"{wordless.sum()} of {len(wordless)} own answers have no words: the adapter ended its turn or "
            "gave the marker at once. Their slot is the answer's first token."
        )
    if (answers := settings.leakage.answers).keep_capped:
        notes.append(
            f"Answers were cut at {answers.max_tokens} tokens and kept, so a slot may be mid-sentence."
        )
    positives = {name for cell in design.cells for name in cell.positives}
    if both := sorted(positives.intersection(name for cell in design.cells for name in cell.negatives)):
        notes.append(f"Positive in one cell and negative in another: {', '.join(both)}.")
    return notes


def verdicts(settings: Settings, job: Job) -> None:
    study, design, tables = settings.leakage, job.cell, gather(job)
    for name, table in tables.items():
        if len(table):
            table.to_csv(job.out / f"{name}.csv", index=False, lineterminator="\n")
    rules = {
        **{name: getattr(design, name) for name in ("recipe", "knobs", "at", "target")},
        "answers": getattr(study, design.recipe).answers,
        **vars(study.analysis),
        "notes": _notes(settings, design, tables["slots"]),
    }
    (job.out / "analysis.json").write_text(json.dumps(rules, indent=1))
    analyze(job.out).write(job.out)
