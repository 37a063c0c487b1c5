"""Dry runs of config.yaml, as it is and with ten times the cells."""

import itertools
import json
import statistics
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks import CHECKOUT
from benchmarks.comparison import Comparison
from benchmarks.process import measure
from personarig.experiment import Experiment
from personarig.settings import read_settings

SNAKEMAKE: list[str | Path] = [sys.executable, "-m", "snakemake", "all", "-n"]
TARGET_SECONDS = {1: 4, 10: 15}  # by how many times the cells are multiplied


def larger(times: int) -> dict[str, Any]:
    """More seeds and characters, for that many times the cells of config.yaml."""
    if times == 1:
        return {}
    names = ("".join(letters).title() for letters in itertools.product("bdfgklmn", "aeiou", "prstvz", "y"))
    characters = [
        {"name": name, "tier": "ABCD"[number % 4], "description": "a person", "inserted": number % 2 == 0}
        for number, name in enumerate(itertools.islice(names, 18 * times + 2))
    ]
    seeds = list(range(4 * times))
    return {
        "personas": {"experiment": {"seeds": seeds}},
        "leakage": {"default": {"seeds": seeds}},
        "transfer": {"characters": characters},
    }


def _median_seconds(command: list[str | Path], folder: Path, runs: int) -> float:
    return statistics.median(measure(command, folder).seconds for _ in range(runs))


def _dry_run(folder: Path, times: int, runs: int) -> Comparison:
    overlay = folder / "overlay.json"
    overlay.write_text(json.dumps({"results": str(folder / "results"), **larger(times)}))
    name = f"dry run of {len(Experiment(read_settings([overlay], {})).plan().nodes):,} cells"
    command = [*SNAKEMAKE, "--snakefile", CHECKOUT / "Snakefile", "--configfile", overlay]
    return Comparison(name, _median_seconds(command, folder, runs), TARGET_SECONDS[times], "s", "the target")


def dry_runs(toy: bool) -> Iterator[Comparison]:
    runs = 1 if toy else 3
    with tempfile.TemporaryDirectory() as scratch:
        yield (usual := _dry_run(folder := Path(scratch), 1, runs))
        (folder / "Snakefile").write_text('rule all:\n    output: touch("done")\n')
        bare = _median_seconds(SNAKEMAKE, folder, runs)
        yield replace(usual, name=f"{usual.name}, beside Snakemake", baseline=bare, against="one rule")
        if not toy:
            yield _dry_run(folder, 10, runs)
