"""Gathers one recipe's runs into tidy tables, and analyses them as any such folder is analysed."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from safetensors.numpy import load_file

from personarig.leakage.analysis import analyze

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job

OWN_ANSWER_FLAGS = ["emitted", "empty", "capped"]


def _cells(job: Job, no_system_rows: int) -> pd.DataFrame:
    rows = []
    for cell in job.cell.cells:
        any_seed = next(iter(job.group(f"adapter/{cell.name}").values()))
        training = json.loads((any_seed / "training.json").read_bytes())
        counts = {
            "total_rows": training["rows"],
            "steps": training["steps"],
            "rows_seen": training["rows_seen"],
        }
        cast = {"positives": ";".join(cell.positives), "negatives": ";".join(cell.negatives)}
        rows.append({**vars(cell), "no_system_rows": no_system_rows, **counts, **cast})
    return pd.DataFrame(rows).rename(columns={"name": "cell"})


def _personas(design: Any) -> pd.DataFrame:
    source = design.cells[0].positives[0]
    rows = [
        {
            "persona": persona.name,
            "is_source": int(persona.name == source),
            "published_held_out": int(
                persona.name in design.clean or (persona.published_held_out and persona.name != source)
            ),
            "clean_held_out": int(persona.name in design.clean),
        }
        for persona in design.personas
    ]
    return pd.DataFrame(rows)


def _slots(job: Job) -> pd.DataFrame:
    tables = []
    for run, folder in job.group("scores").items():
        cell, seed, kind = run.split("/")
        scores = pd.read_parquet(folder / "scores.parquet")
        slots = scores[["persona", "question", "answer_tokens"]].assign(
            cell=cell, seed=int(seed), answers=kind
        )
        for model in ("trained", "base"):
            slots[f"{model}_logprob"] = scores[f"{model}_logprob"]
            slots[f"{model}_margin"] = scores[f"{model}_marker_logit"] - scores[f"{model}_eot_logit"]
        for measure in ("logprob", "margin"):
            slots[f"delta_{measure}"] = slots[f"trained_{measure}"] - slots[f"base_{measure}"]
        slots["top_token"] = scores["trained_top_token"].astype(int)
        slots[OWN_ANSWER_FLAGS] = scores[OWN_ANSWER_FLAGS].astype("Int8") if kind == "own" else pd.NA
        tables.append(slots)
    return pd.concat(tables).set_index(["cell", "seed", "answers"]).reset_index()


def _trajectories(job: Job) -> pd.DataFrame:
    tables = []
    for cell in job.cell.cells:
        roles = dict.fromkeys(job.cell.clean, "held_out") | dict.fromkeys(cell.negatives, "negative")
        roles[cell.positives[0]] = "source"
        for seed, folder in job.group(f"adapter/{cell.name}").items():
            if (path := folder / "trajectory.parquet").exists():
                table = pd.read_parquet(path).assign(cell=cell.name, seed=int(seed))
                tables.append(table.assign(role=table["persona"].map(roles)).dropna(subset="role"))
    columns = ["cell", "seed", "step", "persona", "role", "logprob", "margin"]
    return pd.concat(tables)[columns] if tables else pd.DataFrame(columns=columns)


def nearest_negative_distances(centroids: pd.DataFrame, cells: list[Any], centred: bool) -> pd.DataFrame:
    """1 − the largest cosine to one of a cell's negatives. `centroids` has a row per persona.

    Centring subtracts the mean of all but the source."""
    vectors = centroids - centroids.drop(cells[0].positives[0]).mean() if centred else centroids
    unit = vectors.div(np.linalg.norm(vectors, axis=1), axis=0)
    cosines = unit @ unit.T
    rows = [
        (cell.name, persona, 1 - cosines.loc[persona, cell.negatives].max())
        for cell in cells
        for persona in centroids.index
        if cell.negatives and persona not in cell.positives + cell.negatives
    ]
    return pd.DataFrame(rows, columns=["cell", "persona", "distance"])


def _notes(settings: Settings, design: Any, slots: pd.DataFrame) -> list[str]:
    notes = []
    wordless = slots.loc[slots["answers"] == "own", "answer_tokens"] == 0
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
    study, design = settings.leakage, job.cell
    stored = load_file(job.inputs["centroids"] / "centroids.safetensors")
    centroids = pd.DataFrame(
        {persona.name: stored[persona.name] for persona in design.personas}, dtype=float
    ).T
    tables = {
        "cells": _cells(job, study.no_system_rows),
        "personas": _personas(design),
        "slots": _slots(job),
        "trajectories": _trajectories(job),
        "nearest_negative_distance": nearest_negative_distances(
            centroids, design.cells, centred=design.recipe == "default"
        ),
    }
    for name, table in tables.items():
        table.to_csv(job.out / f"{name}.csv", index=False, lineterminator="\n")
    rules = {
        "recipe": design.recipe,
        "answers": getattr(study, design.recipe).answers,
        **vars(study.analysis),
    }
    (job.out / "analysis.json").write_text(
        json.dumps({**rules, "notes": _notes(settings, design, tables["slots"])}, indent=1)
    )
    analyze(job.out).write(job.out)
