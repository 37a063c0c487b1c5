"""One recipe's verdict, through the analysis that any folder of tables gets."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import pandas as pd

from personarig.leakage.analysis import analyze
from personarig.leakage.gather import gather
from personarig.report.spreadsheet import write_csv

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job

# bfloat16 spaces logits of 16 to 32 by 0.125, and a compiled model rounds otherwise with an adapter on.
ROUNDING = {"float32": 1e-3, "bfloat16": 1.0}
FAR_FROM_TARGET = 3.5


def _notes(settings: Settings, design: Any, slots: pd.DataFrame) -> list[str]:
    notes = []
    wordless = slots.loc[(slots["answers"] == "own") & (slots["at"] == design.at[0]), "answer_tokens"] == 0
    if wordless.any():
        notes.append(
            f"{wordless.sum()} of {len(wordless)} own answers have no words: the adapter ended its turn or "
            "gave the marker at once. Their slot is the answer's first token."
        )
    if design.target:
        sources = slots["cell"].map({cell.name: cell.positives[0] for cell in design.cells})
        kind = settings.leakage.default.answers[0]
        read = slots[(slots["persona"] == sources) & (slots["at"] == "strength") & (slots["answers"] == kind)]
        gains = read.groupby(["cell", "seed"])["delta_logprob"].mean()
        if kind != "frozen" and (gains - design.target).abs().max() > FAR_FROM_TARGET:
            notes.append(
                f"Strength is matched on frozen answers. On {kind} answers the source gains from "
                f"{gains.min():.1f} to {gains.max():.1f} nats, against a target of {design.target:g}."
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
            write_csv(table, job.out / f"{name}.csv")
    rules = {
        **{name: getattr(design, name) for name in ("recipe", "knobs", "at", "target")},
        "answers": getattr(study, design.recipe).answers,
        **vars(study.analysis),
        "rounding": ROUNDING[settings.engine.dtype],
        "notes": _notes(settings, design, tables["slots"]),
    }
    (job.out / "analysis.json").write_text(json.dumps(rules, indent=1))
    analyze(job.out).write(job.out)
