"""Every cell's fits, joined with the frozen axis into the study's tidy tables."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from personarig.errors import UserError
from personarig.transfer.axis.history import read_freeze
from personarig.transfer.rungs import RUNGS

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job

PAIR = ["ceiling_r2", "transfer_r2"]
# Blank where the axis is supplied, the stories are guided or nothing could be fitted.
OPTIONAL_COLUMNS = [
    *("axis_items", "axis_items_scored", "draws_scored", "draws_refused", "draws_unusable", "draws_lost"),
    *("fit_rows", "matched_rows", "context_closeness", "answer_closeness", "prefix_ceiling_r2"),
]


def _read_fits(folders: Mapping[str, Path], freeze: dict[str, Any], freeze_hash: str) -> dict[str, Any]:
    fits = {name: json.loads((folder / "fit.json").read_bytes()) for name, folder in folders.items()}
    for name, fit in fits.items():
        if fit["freeze"] != freeze_hash or set(fit["conversations"]) & set(freeze["reserved"]):
            raise UserError(f"The fit of {name} was not made under this freeze.")
    return fits


def _numbers(fits: dict[str, Any], columns: list[str] | None = None) -> pd.DataFrame:
    rows = [
        {"character": name.lower(), **fit["numbers"]} for name, fit in fits.items() if not fit["excluded"]
    ]
    return pd.DataFrame(rows, columns=columns or (None if rows else ["character"]))


def _stack(folders: Mapping[str, Path], file: str, columns: list[str]) -> pd.DataFrame:
    tables = [pd.read_parquet(path / file).assign(character=name.lower()) for name, path in folders.items()]
    columns = ["character", *columns]
    return pd.concat(tables)[columns] if tables else pd.DataFrame(columns=columns)


def _wide(scores: pd.DataFrame, index: list[str], columns: dict[str, str]) -> pd.DataFrame:
    wide = scores.pivot(index=index, columns="predictor", values="r2")
    return wide.reindex(columns=list(columns)).rename(columns=columns).reset_index()


def _ladder_tables(folders: Mapping[str, Path], freeze: dict[str, Any]) -> dict[str, pd.DataFrame]:
    scores = _stack(folders, "ladder.parquet", ["fold_seed", "k", "predictor", "r2"])
    rung = freeze["verdict"]["rung"]
    chosen = scores[scores["k"] == "chosen"]
    main = chosen[chosen["fold_seed"] == freeze["fit"]["fold_seed"]]
    pair = {"ceiling": "ceiling_r2", rung: "transfer_r2"}
    baselines = {"identity_bias": "identity_bias_r2", "random_operator": "random_operator_r2"}
    rungs = main[main["predictor"].isin(RUNGS)].rename(columns={"predictor": "rung_name"})
    rungs["rung"] = rungs["rung_name"].map(RUNGS.index) + 1
    at_fixed_k = {"ceiling": "ceiling_r2", "bias_refit": "transfer_r2"}
    errors = _stack(folders, "errors.parquet", ["conversation", "total", "ceiling", rung])
    return {
        "characters": _wide(main, ["character"], pair | baselines),
        "rungs": rungs[["character", "rung", "rung_name", "r2"]],
        "across_k": _wide(scores[scores["k"] != "chosen"].astype({"k": int}), ["character", "k"], at_fixed_k),
        "fold_seeds": _wide(chosen, ["character", "fold_seed"], pair),
        "errors": errors.rename(columns={"ceiling": "ceiling_error", rung: "transfer_error"}),
    }


def _refit_tables(refits: pd.DataFrame, characters: pd.DataFrame, block: int) -> dict[str, pd.DataFrame]:
    other_block = refits["refit"].astype(str).str.startswith("block_")
    layers = refits[other_block].assign(
        block=lambda rows: [int(name.split("_")[1]) for name in rows["refit"]]
    )
    layers = pd.concat([layers, characters.assign(block=block)])[["character", "block", *PAIR]]
    return {
        "layers": layers.astype({"block": int}).sort_values(["character", "block"]),
        "refits": refits[~other_block & (refits["refit"] != "equalised")].drop(columns="freeze"),
    }


def _characters(
    freeze: dict[str, Any], anchors: list[str], fitted: list[pd.DataFrame], equalised: pd.DataFrame
) -> pd.DataFrame:
    table = pd.DataFrame(freeze["characters"]).drop(columns="excluded")
    table.insert(0, "character", table["name"].map(str.lower))
    table.insert(3, "anchor", table["name"].isin(anchors).astype(int))
    for part in fitted:
        table = table.merge(part)
    eligible = equalised[equalised["ceiling_r2"] >= freeze["verdict"]["eligible_ceiling"]].set_index(
        "character"
    )
    return table.assign(
        recovery=table["transfer_r2"] / table["ceiling_r2"],
        recovery_equalised=table["character"].map(eligible["transfer_r2"] / eligible["ceiling_r2"]),
        **{column: None for column in OPTIONAL_COLUMNS if column not in table},
    ).sort_values("character")


def ladders(settings: Settings, job: Job) -> None:
    freeze, freeze_hash = read_freeze(job.inputs["freeze"])
    fits, inserted = (_read_fits(job.group(group), freeze, freeze_hash) for group in ("fit", "inserted"))
    fitted = {name: folder for name, folder in job.group("fit").items() if not fits[name]["excluded"]}
    folders = {name: job.inputs[f"refit/{name}"] for name in fitted}
    refits = _stack(folders, "refits.parquet", ["freeze", "refit", "rows", *PAIR])
    [block] = {fit["block"] for fit in fits.values()}

    tables = _ladder_tables(fitted, freeze)
    parts = [_numbers(fits), tables["characters"], pd.read_parquet(job.inputs["items"] / "intrusion.parquet")]
    tables["characters"] = _characters(
        freeze, job.cell.anchors, parts, refits[refits["refit"] == "equalised"]
    )
    tables |= _refit_tables(refits, tables["characters"], block)
    tables["inserted"] = _numbers(inserted, ["character", "matched_rows", *PAIR]).assign(
        recovery=lambda rows: rows["transfer_r2"] / rows["ceiling_r2"]
    )
    if freeze["gates"]:
        tables["gates"] = pd.DataFrame(freeze["gates"])
    for name, table in tables.items():
        table.to_csv(job.out / f"{name}.csv", index=False, lineterminator="\n")

    cells = fits | {f"{name} in inserted mode": fit for name, fit in inserted.items()}
    notes = [f"{name} is excluded: {fit['excluded']}." for name, fit in cells.items() if fit["excluded"]]
    if dropped := [f"{name} {fit['dropped']}" for name, fit in cells.items() if fit["dropped"]]:
        notes.append(
            "Kept stories that were dropped at capture, as they have no token before the question or none "
            f"wholly inside the reply: {', '.join(dropped)}."
        )
    if limited := [
        name for name, path in fitted.items() if pd.read_parquet(path / "maps.parquet")["rank_limited"].any()
    ]:
        notes.append(f"k was limited by the rank of the activations for {', '.join(limited)}.")
    (job.out / "notes.json").write_text(json.dumps({"block": block, "notes": notes}))
