"""Every character's ladder, joined with the frozen axis into the study's tidy tables."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

import pandas as pd

from personarig.errors import UserError
from personarig.transfer.freeze import read_freeze
from personarig.transfer.rungs import RUNGS

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job

FIT_COLUMNS = ["name", "excluded", "fit_rows", "matched_rows", "context_closeness", "answer_closeness"]
SCORE_COLUMNS = ["character", "fold_seed", "k", "predictor", "r2"]


def _wide(scores: pd.DataFrame, index: list[str], columns: dict[str, str]) -> pd.DataFrame:
    wide = scores.pivot(index=index, columns="predictor", values="r2")
    return wide.reindex(columns=list(columns)).rename(columns=columns).reset_index()


def ladders(settings: Settings, job: Job) -> None:
    freeze, freeze_hash = read_freeze(job.inputs["freeze"])
    fits, tables, rank_limited = [], [], []
    for name, folder in job.group("fit").items():
        fit = json.loads((folder / "fit.json").read_bytes())
        if fit["freeze"] != freeze_hash or set(fit["conversations"]) & set(freeze["reserved"]):
            raise UserError(f"The fit of {name} was not made under this freeze.")
        fits.append({**fit, "name": name})
        if not fit["excluded"]:
            tables.append(pd.read_parquet(folder / "ladder.parquet").assign(character=name.lower()))
            rank_limited += [name] * bool(pd.read_parquet(folder / "maps.parquet")["rank_limited"].any())
    scores = pd.concat(tables) if tables else pd.DataFrame(columns=SCORE_COLUMNS)
    chosen = scores[scores["k"] == "chosen"]
    main = chosen[chosen["fold_seed"] == freeze["fit"]["fold_seeds"][0]]
    pair = {"ceiling": "ceiling_r2", freeze["verdict"]["rung"]: "transfer_r2"}
    baselines = {"identity_bias": "identity_bias_r2", "random_operator": "random_operator_r2"}

    panel = (
        pd.DataFrame(freeze["characters"])
        .drop(columns="excluded")
        .merge(pd.DataFrame(fits, columns=FIT_COLUMNS))
    )
    panel.insert(0, "character", panel["name"].str.lower())
    characters = panel.drop(columns="excluded").merge(_wide(main, ["character"], pair | baselines))
    characters["recovery"] = characters["transfer_r2"] / characters["ceiling_r2"]
    rungs = main[main["predictor"].isin(RUNGS)].rename(columns={"predictor": "rung_name"})
    rungs["rung"] = rungs["rung_name"].map(RUNGS.index) + 1
    at_fixed_k = {"ceiling": "ceiling_r2", "bias_refit": "transfer_r2"}
    results = {
        "characters": characters.sort_values("character"),
        "rungs": rungs[["character", "rung", "rung_name", "r2"]],
        "across_k": _wide(scores[scores["k"] != "chosen"].astype({"k": int}), ["character", "k"], at_fixed_k),
        "fold_seeds": _wide(chosen, ["character", "fold_seed"], pair),
    }
    for name, table in results.items():
        table.to_csv(job.out / f"{name}.csv", index=False, lineterminator="\n")
    notes = [f"{fit['name']} is excluded: {fit['excluded']}." for fit in fits if fit["excluded"]]
    if rank_limited:
        notes.append(f"k was limited by the rank of the activations for {', '.join(rank_limited)}.")
    (job.out / "notes.json").write_text(json.dumps(notes))
