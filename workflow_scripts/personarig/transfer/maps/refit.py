"""One character's ceiling and verdict rung again: on other rows, at other blocks and the other way round."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from personarig.errors import UserError
from personarig.transfer.axis.history import read_freeze
from personarig.transfer.intrusion import intruded
from personarig.transfer.maps.activations import Activations, paired
from personarig.transfer.maps.quick_fits import transfer_pair

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job

Refit = tuple[str, list[np.ndarray], dict[str, Any]]  # its name, the four arrays, and changes to the rule


def _refits(settings: Settings, job: Job, matched: list[str], fewest: int) -> Iterator[Refit]:
    spec, folders = settings.transfer.recounts, [job.inputs["source"], job.inputs["target"]]
    source, target = map(Activations, folders)
    chosen = sorted(np.random.default_rng(0).choice(len(matched), fewest, replace=False))
    yield "equalised", paired(source, target, [matched[row] for row in chosen]), {}
    stories = pd.concat(
        pd.read_parquet(folder / "stories.parquet") for folder in job.group("stories").values()
    )
    stories = stories[stories["kept"]]
    left_out = set(stories["conversation"][intruded(stories["story"], settings).to_numpy()])
    yield "without_intruded", paired(source, target, [one for one in matched if one not in left_out]), {}
    if spec.source_fraction:
        rule = {"rung": "bias_refit", "source_fraction": spec.source_fraction}
        yield "source_fraction", paired(source, target, matched), rule
    if spec.reverse:
        yield "reverse", paired(target, source, matched), {}
    for path in sorted(job.inputs["target"].glob("block_*.safetensors")):
        source, target = (Activations(folder, path.stem) for folder in folders)
        yield path.stem, paired(source, target, matched), {}


def refit_maps(settings: Settings, job: Job) -> None:
    freeze, freeze_hash = read_freeze(job.inputs["freeze"])
    fits = {name: json.loads((folder / "fit.json").read_bytes()) for name, folder in job.group("fit").items()}
    fitted = {name: fit["conversations"] for name, fit in fits.items() if not fit["excluded"]}
    rows = []
    if job.cell.name in fitted:
        rule = {**freeze["fit"], "rung": freeze["verdict"]["rung"]}
        for name, arrays, own in _refits(
            settings, job, fitted[job.cell.name], min(map(len, fitted.values()))
        ):
            try:
                pair = transfer_pair(*arrays, **rule | own)
            except UserError as error:  # too few rows, or none that vary, must not cost the verdict
                print(f"{job.cell.name} has no {name} refit: {error}")
                pair = (math.nan, math.nan)
            rows.append((freeze_hash, name, len(arrays[0]), *pair))
    columns = ["freeze", "refit", "rows", "ceiling_r2", "transfer_r2"]
    pd.DataFrame(rows, columns=columns).to_parquet(job.out / "refits.parquet")
