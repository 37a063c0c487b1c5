"""The options that several commands share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from personarig.commands.project_config import config_files
from personarig.errors import UserError
from personarig.store.storage import STORE_FOLDER, Store

if TYPE_CHECKING:
    from personarig.experiment import Experiment


def add_results_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--results",
        type=Path,
        default=Path("results"),
        metavar="DIR",
        help="the results folder (%(default)s)",
    )


def open_store(results: Path) -> Store:
    if not (store := Store(results / STORE_FOLDER)).experiments() and not store.objects.is_dir():
        raise UserError(f"There are no results in {results.absolute()}. Name their folder with --results.")
    return store


def add_config_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--configfile",
        "--configfiles",
        nargs="+",
        default=[],
        type=Path,
        metavar="FILE",
        help="overlays on the default config, as given to `run`; later ones win",
    )
    parser.add_argument(
        "--config", "-C", nargs="*", default=[], metavar="KEY=VALUE", help="settings that win over the files"
    )


def _overrides(words: list[str]) -> dict[str, Any]:
    if not words:
        return {}
    from snakemake.cli import parse_config  # takes a second to import

    try:
        return parse_config(words)
    except ValueError as error:
        raise UserError(f"--config: {error}") from None


def load_experiment(arguments: argparse.Namespace) -> "Experiment":
    # Imported here, so that `--help` and the commands that need no config do not wait for every study.
    from personarig.experiment import Experiment
    from personarig.settings import read_settings

    return Experiment(read_settings(config_files(arguments.configfile), _overrides(arguments.config)))
