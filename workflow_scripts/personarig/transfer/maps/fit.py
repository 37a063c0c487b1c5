"""One cell's maps, on the conversations that it shares with the source."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from personarig.transfer.axis.history import enter_freeze
from personarig.transfer.maps.activations import VECTORS, Activations, matched_rows, paired
from personarig.transfer.maps.ladder import CHOSEN, Ladder, run_ladder
from personarig.transfer.maps.quick_fits import own_map_r2
from personarig.transfer.stories.cells import read_stories, shortfall

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


def _cosine(first: np.ndarray, second: np.ndarray) -> float:
    """Of the two mean vectors."""
    first, second = (rows.mean(axis=0, dtype=float) for rows in (first, second))
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second)))


def _ladder(
    job: Job, freeze: dict[str, Any], arrays: list[np.ndarray], more_seeds: list[int], **options: Any
) -> Ladder:
    rule = {**freeze["fit"], **options}
    rule["fold_seeds"] = [rule.pop("fold_seed"), *more_seeds]
    ladder = run_ladder(*arrays, **rule)
    ladder.scores.to_parquet(job.out / "ladder.parquet")
    ladder.fits.to_parquet(job.out / "maps.parquet")
    return ladder


def _inserted(job: Job, freeze: dict[str, Any], arrays: list[np.ndarray]) -> dict[str, float]:
    r2 = _ladder(job, freeze, arrays, [], null_draws=0).scores.set_index(["k", "predictor"])["r2"][CHOSEN]
    return {"ceiling_r2": r2["ceiling"], "transfer_r2": r2[freeze["verdict"]["rung"]]}


def _main(
    settings: Settings, job: Job, freeze: dict[str, Any], source: Activations, target: Activations
) -> dict[str, Any]:
    matched, fit_rows = matched_rows(source, target, freeze["reserved"]), target.outside(freeze["reserved"])
    spec, arrays = settings.transfer.fit, paired(source, target, matched)
    ladder = _ladder(
        job, freeze, arrays, spec.fold_seeds[1:], null_draws=spec.null_draws, retrieval=spec.retrieval
    )
    ladder.row_errors.assign(conversation=matched).to_parquet(job.out / "errors.parquet")
    sizes = ladder.fits.groupby("map")["training_rows"].min()
    numbers: dict[str, Any] = {
        **ladder.retrieval,
        **{
            f"{kind}_closeness": _cosine(target.rows(kind, fit_rows), source.vectors[kind])
            for kind in VECTORS
        },
        "source_training_rows": int(sizes["operator"]),
        "target_training_rows": int(sizes["own"]),
    }
    if "prefix" in target.vectors:
        r2 = own_map_r2(target.rows("prefix", fit_rows), target.rows("answer", fit_rows), **freeze["fit"])
        numbers["prefix_ceiling_r2"] = None if np.isnan(r2) else r2
    return numbers


def fit_maps(settings: Settings, job: Job) -> None:
    freeze, freeze_hash = enter_freeze(job)
    source, target = Activations(job.inputs["source"]), Activations(job.inputs["target"])
    matched = matched_rows(source, target, freeze["reserved"])
    fit_rows, floor = len(target.outside(freeze["reserved"])), freeze["floors"]["fit_rows"]
    if job.cell.inserted:
        excluded = shortfall(read_stories(job.inputs["stories"], settings), settings, inserted=True)
    else:
        [excluded] = [one["excluded"] for one in freeze["characters"] if one["name"] == job.cell.name]
        if not excluded and fit_rows < floor:
            excluded = f"{fit_rows} rows were captured for fitting, and transfer.floors.fit_rows is {floor}"
    if not excluded and len(matched) < 2 * freeze["fit"]["folds"]:
        excluded = f"it shares only {len(matched)} conversations with the source"
    numbers: dict[str, Any] = {"fit_rows": fit_rows, "matched_rows": len(matched)}
    if not excluded and job.cell.inserted:
        numbers |= _inserted(job, freeze, paired(source, target, matched))
    elif not excluded:
        numbers |= _main(settings, job, freeze, source, target)
    summary = {"freeze": freeze_hash, "excluded": excluded, "block": target.block, "dropped": target.dropped}
    (job.out / "fit.json").write_text(
        json.dumps({**summary, "numbers": numbers, "conversations": matched}, indent=1)
    )
