"""Run the workflow from any folder, or analyse a study's tables with no model."""

import argparse
import importlib
import os
import sys
from pathlib import Path

from personarig.errors import UserError
from personarig.locations import WORKFLOW


def run(arguments: list[str]) -> None:
    # Last, because several of Snakemake's options take every word that follows them.
    snakefile = ["--snakefile", str(WORKFLOW / "Snakefile")]
    os.execv(sys.executable, [sys.executable, "-P", "-m", "snakemake", *arguments, *snakefile])


def analyze(study: str, folder: Path, figures: Path | None) -> None:
    print(importlib.import_module(f"personarig.{study}.analysis").analyze(folder).statistics_json(), end="")
    if figures:
        importlib.import_module(f"personarig.{study}.figures").draw(folder, figures)


def main() -> None:
    if sys.argv[1:2] == ["run"]:
        run(sys.argv[2:])
    parser = argparse.ArgumentParser(prog="personarig", description=__doc__)
    commands = parser.add_subparsers(required=True)
    commands.add_parser("run", help="run Snakemake on the workflow; all further arguments are Snakemake's")
    command = commands.add_parser("analyze", help="print a study's statistics as JSON, from its tidy tables")
    command.add_argument("study", choices=["leakage", "transfer"])
    command.add_argument("folder", type=Path, help="such as results/demo/leakage")
    command.add_argument("--figures", type=Path, metavar="DIR", help="also draw the figures into this folder")
    try:
        analyze(**vars(parser.parse_args()))
    except UserError as error:
        sys.exit(str(error))
