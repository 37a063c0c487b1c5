"""Every fit, recount and statistic of the transfer study at full size, on synthetic activations.

The settings are config.yaml's, which ask for more than the published study did: three fold seeds, 20 random
operators and three other blocks. As under Snakemake, each cell is a process, and each core runs one."""

import json
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from safetensors.numpy import save_file

from benchmarks.comparison import Comparison
from benchmarks.ladder import WIDTH, synthetic_vectors
from benchmarks.process import measure
from personarig.settings import Settings, read_settings
from personarig.store.job import Job
from personarig.transfer.maps.fit import fit_maps
from personarig.transfer.maps.gather import ladders
from personarig.transfer.maps.refit import refit_maps

KEPT_SHARE, INTRUDED_SHARE = 0.95, 0.02  # two speakers then share about 1,200 conversations to fit on
BLOCK, OTHER_BLOCKS = 19, (7, 15, 23)
TARGET_MINUTES, TARGET_GIGABYTES = 15, 4
SOURCE = "Assistant"


def _settings(toy: bool) -> Settings:
    small = {
        "characters": ["HELIOS", "Wren"],
        "conversations": {"count": 80, "reserved": 10},
        "floors": {"stories": 20, "fit_rows": 20},
    }
    return read_settings([], {"transfer": small} if toy else {})


def _write_speaker(folder: Path, ids: np.ndarray, width: int, seed: int) -> None:
    """What `judge_stories` and `capture_activations` leave. Both modes read it."""
    folder.mkdir()
    draws = np.random.default_rng(seed).random(len(ids))
    kept, texts = draws < KEPT_SHARE, np.where(draws < INTRUDED_SHARE, "故事", "A story. " * 200)
    pd.DataFrame({"conversation": ids, "kept": kept, "story": texts}).to_parquet(folder / "stories.parquet")
    contexts, answers = (side[kept] for side in synthetic_vectors(len(ids), width, seed))
    vectors = {"context": contexts, "answer": answers}
    save_file(vectors | {"prefix": contexts[::-1].copy()}, folder / "activations.safetensors")
    save_file(vectors, first := folder / f"block_{OTHER_BLOCKS[0]}.safetensors")
    for block in OTHER_BLOCKS[1:]:
        (folder / f"block_{block}.safetensors").symlink_to(first)
    index = {"block": BLOCK, "dropped": 0, "conversations": ids[kept].tolist()}
    (folder / "activations.json").write_text(json.dumps(index))


def _write_inputs(root: Path, toy: bool) -> None:
    study = _settings(toy).transfer
    ids = np.array([f"c{number:05}" for number in range(study.conversations.count)])
    names = [one.name for one in study.characters]
    for seed, name in enumerate([SOURCE, *names]):
        _write_speaker(root / name, ids, 40 if toy else WIDTH, seed)
    characters = [
        {"name": one.name, "tier": one.tier, "axis_score": 90 - 4 * place, "excluded": None}
        for place, one in enumerate(study.characters)
    ]
    fit = study.fit.model_dump(include={"components", "max_components", "shrinkage", "folds"})
    freeze = {
        "characters": characters,
        "gates": [],
        "fit": fit | {"fold_seed": study.fit.fold_seeds[0]},
        "reserved": ids[: study.conversations.reserved].tolist(),
        **{name: vars(getattr(study, name)) for name in ("floors", "verdict")},
    }
    (root / "freeze.json").write_text(json.dumps(freeze))
    pd.DataFrame({"name": names}).to_parquet(root / "intrusion.parquet")


def _run_cells(root: Path, toy: bool) -> None:
    settings, inputs = _settings(toy), {"freeze": root, "items": root, "source": root / SOURCE}
    names = [one.name for one in settings.transfer.characters]
    os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # as Snakemake sets them

    def run(stage: Callable, cells: dict[str, dict[str, Any]]) -> None:
        """`cells` has each one's values by its folder, whose last part is its character."""
        with ProcessPoolExecutor(None, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            futures = []
            for out, values in cells.items():
                (root / out).mkdir(parents=True)
                target = root / Path(out).name
                own = {"target": target, "stories": target, "stories/target": target}
                own["stories/source"] = root / SOURCE
                job = Job(SimpleNamespace(name=target.name, **values), inputs | own, root / out, root)
                futures.append(pool.submit(stage, settings, job))
            for future in futures:
                future.result()
        inputs.update({out: root / out for out in cells})

    modes = {"fit": False, "inserted": True}
    run(fit_maps, {f"{mode}/{name}": {"inserted": modes[mode]} for mode in modes for name in names})
    run(refit_maps, {f"refit/{name}": {} for name in names})
    run(ladders, {"tables": {"anchors": []}})


def published_size(toy: bool) -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        _write_inputs(root := Path(folder), toy)
        fitted = measure([sys.executable, "-m", __name__, root, *["toy"] * toy])
        analysed = measure(
            [Path(sys.executable).with_name("personarig"), "analyze", "transfer", root / "tables"]
        )
    minutes, gigabytes = (fitted.seconds + analysed.seconds) / 60, max(fitted.gigabytes, analysed.gigabytes)
    yield Comparison("all fits and recounts", minutes, TARGET_MINUTES, "minutes", "the target")
    yield Comparison("all fits and recounts, memory", gigabytes, TARGET_GIGABYTES, "GB", "the target")


if __name__ == "__main__":
    _run_cells(Path(sys.argv[1]), "toy" in sys.argv[2:])
