"""Print a study's statistics as JSON, from its tidy tables and with no model."""

import argparse
import importlib
from pathlib import Path

from personarig.commands.text import paragraph
from personarig.wording import verdict_label


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    parser.add_argument("study", choices=["leakage", "transfer"])
    parser.add_argument("folder", type=Path, help="such as results/demo/leakage")
    parser.add_argument("--figures", type=Path, metavar="DIR", help="also draw the figures into this folder")
    parser.add_argument(
        "--verdict", action="store_true", help="print the verdict and its notes in words instead"
    )
    arguments = parser.parse_args(words)
    analysis = importlib.import_module(f"personarig.{arguments.study}.analysis")
    findings = analysis.analyze(arguments.folder)
    if arguments.verdict:
        statistics = findings.statistics
        label = verdict_label(
            {"label": statistics["verdict.label"], "post_hoc": statistics.get("verdict.post_hoc")}
        )
        print(f"{arguments.study}: {label}", paragraph(findings.summary, "  "), sep="\n")
        for note in findings.notes:
            print(paragraph(note, "  - "))
    else:
        print(findings.statistics_json(), end="")
    if arguments.figures:
        figures = importlib.import_module(f"personarig.{arguments.study}.figures")
        figures.draw(arguments.folder, arguments.figures)
