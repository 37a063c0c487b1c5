"""Run the workflow from any folder."""

import argparse
import os
import sys

from personarig.locations import WORKFLOW


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    # Last, because several of Snakemake's options take every word that follows them.
    snakefile = ["--snakefile", str(WORKFLOW / "Snakefile")]
    os.execv(sys.executable, [sys.executable, "-P", "-m", "snakemake", *words, *snakefile])
