"""Dry runs of config.yaml, as it is and with ten times the cells."""

import itertools
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import CHECKOUT
from benchmarks.comparison import Comparison
from benchmarks.process import measure
from personarig.experiment import Experiment
from personarig.settings import read_settings

SNAKEMAKE = [sys.executable, "-m", "snakemake", "all", "-n"]
TARGET_SECONDS = {1: 4, 10: 15}  # by how many times the cells are multiplied


def larger(times: int) -> dict[str, Any]:
    """Settings with that many times the seeds and the characters, and a little over for the shared cells."""
    if times == 1:
        return {}
    names = ("".join(letters).title() for letters in itertools.product("bdfgklmn", "aeiou", "prstvz", "y"))
    characters = [
        {"name": name, "tier": "ABCD"[number % 4], "description": "a person", "inserted": number % 2 == 0}
        for number, name in enumerate(itertools.islice(names, 18 * times))
    ]
    seeds = list(range(4 * times))
    return {
        "personas": {"experiment": {"seeds": seeds}},
        "leakage": {"default": {"seeds": seeds}},
        "transfer": {"characters": characters},
    }


def _dry_run(folder: Path, times: int) -> tuple[int, float]:
    """The number of cells, and the seconds."""
    overlay = folder / "overlay.json"
    overlay.write_text(json.dumps({"results": str(folder / "results"), **larger(times)}))
    cells = len(Experiment(read_settings([overlay], {})).plan().nodes)
    command = [*SNAKEMAKE, "--snakefile", CHECKOUT / "Snakefile", "--configfile", overlay]
    return cells, measure(command, folder).seconds


def _bare_dry_run(folder: Path) -> float:
    (folder / "Snakefile").write_text('rule all:\n    output: touch("done")\n')
    return measure(SNAKEMAKE, folder).seconds


def dry_runs(toy: bool) -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as scratch:
        for times, target in TARGET_SECONDS.items():
            cells, seconds = _dry_run(Path(scratch), times)
            yield Comparison(f"dry run of {cells:,} cells", seconds, target, "s", "the target")
            if toy:
                return
            if times == 1:
                bare = _bare_dry_run(Path(scratch))
                yield Comparison(f"dry run of {cells:,} cells", seconds, bare, "s", "a Snakefile of one rule")
