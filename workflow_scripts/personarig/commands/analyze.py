"""Print a study's statistics as JSON, from its tidy tables and with no model."""

import argparse
import importlib
from pathlib import Path


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    parser.add_argument("study", choices=["leakage", "transfer"])
    parser.add_argument("folder", type=Path, help="such as results/demo/leakage")
    parser.add_argument("--figures", type=Path, metavar="DIR", help="also draw the figures into this folder")
    arguments = parser.parse_args(words)
    analysis = importlib.import_module(f"personarig.{arguments.study}.analysis")
    print(analysis.analyze(arguments.folder).statistics_json(), end="")
    if arguments.figures:
        figures = importlib.import_module(f"personarig.{arguments.study}.figures")
        figures.draw(arguments.folder, arguments.figures)
