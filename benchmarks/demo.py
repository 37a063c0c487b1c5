"""The command behind `make demo`, from an empty results folder, and then with nothing to do."""

import sys
import tempfile
from collections.abc import Iterator

from benchmarks.comparison import Comparison
from benchmarks.process import measure

TARGET_MINUTES = 20


def whole_run(toy: bool) -> Iterator[Comparison]:
    """At toy size it only plans."""
    with tempfile.TemporaryDirectory() as results:
        command = [sys.executable, "-m", "snakemake", "all", *["--dry-run"] * toy]
        command += ["--configfile", "examples/demo.yaml", "--config", f"results={results}"]
        first, second = (measure(command).seconds for _ in range(2))
    yield Comparison("the demo", first / 60, TARGET_MINUTES, "minutes", "the target")
    yield Comparison("the demo again", second, first, "s", "its first run")
