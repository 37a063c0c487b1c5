"""The options that several commands share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from personarig.errors import UserError
from personarig.locations import WORKFLOW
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


def load_config(arguments: argparse.Namespace) -> dict[str, Any]:
    """The `config` that the Snakefile would get, by Snakemake's own functions and in its order."""
    from snakemake.common.configfile import load_configfile
    from snakemake.utils import update_config
    from snakemake_interface_common.exceptions import WorkflowError

    overlay: dict[str, Any] = {}
    for path in arguments.configfile:
        try:
            update_config(overlay, load_configfile(path))
        except (WorkflowError, ValueError) as error:
            raise UserError(f"Cannot read {path}: {error}") from None
    if arguments.config:
        from snakemake.cli import parse_config  # takes a second to import

        try:
            update_config(overlay, parse_config(arguments.config))
        except ValueError as error:
            raise UserError(f"--config: {error}") from None
    config = load_configfile(WORKFLOW / "config.yaml")
    update_config(config, overlay)
    return config


def load_experiment(arguments: argparse.Namespace) -> "Experiment":
    # Imported here, so that `--help` and the commands that need no config do not wait for every study.
    from personarig.experiment import Experiment
    from personarig.settings import load_settings

    return Experiment(load_settings(load_config(arguments)))
