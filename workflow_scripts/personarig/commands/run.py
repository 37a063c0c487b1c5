"""Run the workflow from any folder."""

import argparse
import os
import sys
from pathlib import Path

from personarig.commands.project_config import config_files
from personarig.locations import WORKFLOW, profiles
from personarig.sources.config_files import read_config


def _profile(name: str, folder: Path) -> str:
    """The folder's own, else the packaged one. Snakemake looks for any other."""
    return str(folder / name if (folder / name).exists() else profiles().get(name, name))


def snakemake_arguments(words: list[str]) -> list[str]:
    parser = argparse.ArgumentParser("personarig run", add_help=False, allow_abbrev=False)
    parser.add_argument("--configfile", "--configfiles", nargs="+", default=[], type=Path)
    parser.add_argument("--directory", "-d", default=Path(), type=Path)
    given = parser.parse_known_args(words)[0]
    files = config_files(given.configfile, given.directory)
    for path in files:
        read_config(path)  # Snakemake would name neither the file nor the line of a fault
    arguments = ["--configfile", *map(str, files)] if files and not given.configfile else []
    # An option of one word ends that list, which would take the user's target too.
    arguments += ["--snakefile", str(WORKFLOW / "Snakefile")]
    for word in words:
        if word.startswith("--profile="):
            arguments += ["--profile", _profile(word.removeprefix("--profile="), given.directory)]
        else:
            arguments.append(_profile(word, given.directory) if arguments[-1] == "--profile" else word)
    return arguments


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    os.execv(sys.executable, [sys.executable, "-P", "-m", "snakemake", *snakemake_arguments(words)])
