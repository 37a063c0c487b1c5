"""One recipe's runs as tidy tables."""

from __future__ import annotations

import json
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from safetensors.numpy import load_file

if TYPE_CHECKING:
    from personarig.store.job import Job

OWN_ANSWER_FLAGS = ["emitted", "empty", "capped"]
STRENGTH = ["reached", "step_before", "step_after", "strength_before", "strength_after", "weight"]


def _training(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "training.json").read_bytes())


def _cells(job: Job) -> pd.DataFrame:
    rows = []
    for cell in job.cell.cells:
        run = _training(next(iter(job.group(f"adapter/{cell.name}").values())))
        counts = {"total_rows": run["rows"], "steps": run["steps"], "rows_seen": run["rows_seen"]}
        cast = {"positives": ";".join(cell.positives), "negatives": ";".join(cell.negatives)}
        rows.append({"cell": cell.name, "knob": cell.knob, **vars(cell.levels), **counts, **cast})
    return pd.DataFrame(rows)


def _personas(design: Any) -> pd.DataFrame:
    sources = {cell.positives[0] for cell in design.cells}
    rows = [
        {
            "persona": persona.name,
            "is_source": int(persona.name in sources),
            "published_held_out": int(
                persona.name in design.clean or (persona.published_held_out and persona.name not in sources)
            ),
            "clean_held_out": int(persona.name in design.clean),
        }
        for persona in design.personas
    ]
    return pd.DataFrame(rows)


def _values(folder: Path, kind: str) -> pd.DataFrame:
    """One adapter's numbers, by persona and question."""
    scores = pd.read_parquet(folder / "scores.parquet").set_index(["persona", "question"])
    values = scores.filter(["answer_tokens", "kl"])
    for model in ("trained", "base"):
        values[f"{model}_logprob"] = scores[f"{model}_logprob"]
        values[f"{model}_margin"] = scores[f"{model}_marker_logit"] - scores[f"{model}_eot_logit"]
    for measure in ("logprob", "margin"):
        values[f"delta_{measure}"] = values[f"trained_{measure}"] - values[f"base_{measure}"]
    values["top_token"] = scores["trained_top_token"].astype(int)
    values[OWN_ANSWER_FLAGS] = scores[OWN_ANSWER_FLAGS].astype(int) if kind == "own" else np.nan
    return values


def _slots(job: Job, group: str, key: str) -> pd.DataFrame:
    sides: defaultdict[tuple[str, ...], dict[str, Path]] = defaultdict(dict)
    for label, folder in job.group(group).items():
        *reading, side = label.split("/")
        sides[tuple(reading)][side] = folder
    tables, keys = {}, [key, "seed", "answers", "at"]
    for (cell, seed, kind, at), folders in sides.items():
        values = {side: _values(folder, kind) for side, folder in folders.items()}
        weights = dict.fromkeys(values, 1)
        if at == "strength":
            weight = _training(job.inputs[f"adapter/{cell}/{seed}"])["strength"]["weight"]
            weights = {"strength_before": 1 - weight, "strength_after": weight}
        tables[cell, seed, kind, at] = sum(weights[side] * values[side] for side in values)
    return pd.concat(tables, names=keys).reset_index() if tables else pd.DataFrame()


def _strengths(job: Job) -> pd.DataFrame:
    rows = [
        [*run.split("/"), *(strength[column] for column in STRENGTH)]
        for run, folder in job.group("adapter").items()
        if (strength := _training(folder)["strength"])
    ]
    return pd.DataFrame(rows, columns=["cell", "seed", *STRENGTH]).astype({"reached": int})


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
    return pd.concat(tables)[columns] if tables else pd.DataFrame()


def distances(centroids: pd.DataFrame, cells: list[Any], centred: bool) -> pd.DataFrame:
    """1 − the cosine to a cell's nearest negative, and to its source. `centroids` has a row per persona.

    Centring subtracts the mean of all but the sources."""
    sources = list({cell.positives[0] for cell in cells})
    vectors = centroids - centroids.drop(sources).mean() if centred else centroids
    unit = vectors.div(np.linalg.norm(vectors, axis=1), axis=0)
    apart = 1 - unit @ unit.T
    rows = [
        (cell.name, persona, apart.loc[persona, cell.negatives].min(), apart.loc[persona, cell.positives[0]])
        for cell in cells
        for persona in centroids.index
        if persona not in cell.positives + cell.negatives
    ]
    return pd.DataFrame(rows, columns=["cell", "persona", "distance", "source_distance"])


def _casts(design: Any) -> list[SimpleNamespace]:
    """The rows with no system message train the personas that have none. The published check ignored that."""
    unprompted = [one.name for one in design.personas if one.prompt is None and design.recipe == "default"]
    return [
        SimpleNamespace(
            **vars(cell) | {"negatives": cell.negatives + unprompted * bool(cell.levels.no_system_rows)}
        )
        for cell in design.cells
    ]


def gather(job: Job) -> dict[str, pd.DataFrame]:
    design, stored = job.cell, load_file(job.inputs["centroids"] / "centroids.safetensors")
    centroids = pd.DataFrame({one.name: stored[one.name] for one in design.personas}, dtype=float).T
    return {
        "cells": _cells(job),
        "personas": _personas(design),
        "slots": _slots(job, "scores", "cell"),
        "controls": _slots(job, "controls", "control"),
        "strength": _strengths(job),
        "trajectories": _trajectories(job),
        "nearest_negative_distance": distances(centroids, _casts(design), centred=design.recipe == "default"),
    }
