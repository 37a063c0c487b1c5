"""Two experiments' settings and verdicts side by side, from what is stored."""

import argparse
import itertools
import json
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from personarig.commands.options import add_results_option
from personarig.commands.text import WIDTH, paragraph, some, table
from personarig.errors import UserError
from personarig.store.lineage import Lineage
from personarig.store.recipes import changed_code, changed_values
from personarig.store.storage import STORE_FOLDER, Record, Store
from personarig.store.view import View
from personarig.wording import counted, verdict_label

VERDICT, REPORT = "verdict.json", "report/all"


def _view(word: str, results: Path) -> View:
    for folder in (results / word, Path(word).resolve()):
        if (view := View(folder, Store(folder.parent / STORE_FOLDER))).index.is_file():
            return view
    names = ", ".join(Store(results / STORE_FOLDER).experiments()) or "none"
    raise UserError(
        f"'{word}' is neither an experiment's folder nor its name. Those in {results} are: {names}."
    )


def _cells(view: View) -> dict[str, Record]:
    """Those behind what the view shows. Its other cells may be of an earlier config."""
    lineage = Lineage(view)
    results = lineage.behind(maker for name in view.files for maker in lineage.makers(name))
    return {result.label: result.record for result in results if result.key}


def _settings(pairs: dict[str, tuple[Record, Record]]) -> Iterator[list[str]]:
    where: defaultdict[tuple[str, str, str], list[str]] = defaultdict(list)
    recipes = {label: (one["recipe"], other["recipe"]) for label, (one, other) in sorted(pairs.items())}
    report = recipes.pop(REPORT, None)
    for label, (one, other) in recipes.items():
        for change in changed_values(one["settings"], other["settings"]):
            where[change].append(label)
        for name, before, after in changed_values(one["cell"], other["cell"]):
            where[f"{one['stage']}: {name}", before, after].append(label)
    if report:  # it holds the whole config, and so the settings that only decide which cells there are
        listed = {name for name, _, _ in where}
        for change in changed_values(*(recipe["cell"].get("settings") for recipe in report)):
            if change[0] not in listed:
                where[change].append(REPORT)
    for change, labels in sorted(where.items()):
        yield [*change, labels[0] if len(labels) == 1 else counted(len(labels), "cell")]


def _stages(labels: set[str]) -> str:
    names = defaultdict(list)
    for stage, _, name in (label.partition("/") for label in sorted(labels)):
        names[stage].append(name)
    return "; ".join(f"{stage} ({some(own, 2)})" for stage, own in names.items())


def _verdict(view: View, name: str) -> dict[str, Any] | None:
    if name not in view.files:
        return None
    try:
        return json.loads((view.store.objects / view.files[name]["object"]).read_bytes())
    except (OSError, ValueError):
        raise UserError(
            f"The stored copy of {view.folder / name} is damaged. Run `personarig verify`."
        ) from None


def _verdicts(views: list[View], titles: list[str]) -> Iterator[str]:
    names = sorted({name for view in views for name in view.files if Path(name).name == VERDICT})
    verdicts = {str(Path(name).parent): [_verdict(view, name) for view in views] for name in names}
    rows = [
        [study, *(verdict_label(one) if one else "no current result" for one in both)]
        for study, both in verdicts.items()
    ]
    yield table([["Verdict", *titles], *rows]) if rows else "Neither has a current verdict."
    for study, (one, other) in verdicts.items():
        if one and other and one["summary"] != other["summary"]:
            columns = [textwrap.wrap(verdict["summary"], WIDTH // 2 - 1) for verdict in (one, other)]
            heading = [f"{study} in {title}" for title in titles]
            yield table([heading, *itertools.zip_longest(*columns, fillvalue="")])


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    parser.add_argument(
        "experiments", nargs=2, metavar="EXPERIMENT", help="a name, or a folder such as results/demo"
    )
    add_results_option(parser)
    arguments = parser.parse_args(words)
    titles = arguments.experiments
    views = [_view(word, arguments.results) for word in titles]
    one, other = map(_cells, views)
    pairs = {label: (one[label], other[label]) for label in one.keys() & other.keys()}
    rows = list(_settings(pairs))
    print(
        table([["Setting", *titles, "Read by"], *rows])
        if rows
        else "No setting differs in the cells that both have."
    )
    print()
    if code := {name for old, new in pairs.values() for name in changed_code(old["recipe"], new["recipe"])}:
        print(paragraph(f"Code differs in {some(sorted(code), 8)}."))
    for title, own in zip(titles, (one, other), strict=True):
        if alone := own.keys() - pairs.keys():
            print(paragraph(f"Only {title} has: {_stages(alone)}."))
    same = sum(old["outputs"] == new["outputs"] for old, new in pairs.values())
    print(f"Of the {counted(len(pairs), 'cell')} that both have, {same:,} gave the same bytes.")
    print("", "\n\n".join(_verdicts(views, titles)), sep="\n")
