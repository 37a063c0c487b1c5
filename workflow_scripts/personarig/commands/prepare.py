"""Build the environments and download the models that a config's missing cells need.

Run it on a machine that has a network and shares its home folder with the nodes that have none."""

import argparse

from personarig import supplies
from personarig.commands.options import add_config_options, load_experiment


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    add_config_options(parser)
    arguments = parser.parse_args(words)
    experiment = load_experiment(arguments)
    experiment.as_json.resolve(list(experiment.plan().nodes.values()))
    missing = (node for node in experiment.plan().nodes.values() if not node.record)
    print("\n".join(supplies.fetch(missing)) or "No missing cell runs a model.")
