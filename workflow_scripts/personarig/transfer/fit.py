"""One character's maps and ladder, on the conversations that it shares with the source."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from safetensors.numpy import load_file

from personarig.transfer.freeze import read_freeze
from personarig.transfer.ladder import run_ladder

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job

VECTORS = ("context", "answer")


def _activations(folder: Path) -> dict[str, pd.DataFrame]:
    """Each kind of vector, with a row per conversation."""
    conversations = json.loads((folder / "activations.json").read_bytes())["conversations"]
    tensors = load_file(folder / "activations.safetensors")
    return {kind: pd.DataFrame(tensors[kind], index=conversations, dtype=float) for kind in VECTORS}


def _cosine(first: pd.Series, second: pd.Series) -> float:
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second)))


def fit_maps(settings: Settings, job: Job) -> None:
    freeze, freeze_hash = read_freeze(job.inputs["freeze"])
    [character] = [one for one in freeze["characters"] if one["name"] == job.cell.name]
    source, target = _activations(job.inputs["source"]), _activations(job.inputs["target"])
    fit_rows = sorted(set(target["context"].index) - set(freeze["reserved"]))
    matched = sorted(set(fit_rows) & set(source["context"].index))

    excluded = character["excluded"]
    if not excluded and len(matched) < 2 * freeze["fit"]["folds"]:
        excluded = f"it shares only {len(matched)} conversations with the source"
    summary = {
        "freeze": freeze_hash,
        "excluded": excluded,
        "fit_rows": len(fit_rows),
        "matched_rows": len(matched),
    }
    if not excluded:
        for kind in VECTORS:
            summary[f"{kind}_closeness"] = _cosine(target[kind].loc[fit_rows].mean(), source[kind].mean())
        arrays = [cell[kind].loc[matched].to_numpy() for cell in (source, target) for kind in VECTORS]
        ladder = run_ladder(*arrays, **freeze["fit"])
        ladder.scores.to_parquet(job.out / "ladder.parquet")
        ladder.fits.to_parquet(job.out / "maps.parquet")
    (job.out / "fit.json").write_text(json.dumps({**summary, "conversations": matched}, indent=1))
