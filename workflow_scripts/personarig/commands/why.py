"""The settings and hashes behind a file of the results, stage by stage."""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from personarig.commands.text import paragraph, printable, some
from personarig.errors import UserError
from personarig.rates import hardware
from personarig.store.files import digest, file_digest
from personarig.store.lineage import Lineage, Result
from personarig.store.recipes import brief, leaves
from personarig.store.storage import STORE_FOLDER, Store
from personarig.store.view import View
from personarig.wording import counted

SHORT_HASH = 12
MAX_VALUE = 80
MAX_OWN_VALUES = 30  # the report has the whole config among them


def _locate(path: Path) -> tuple[View, str]:
    """The view that holds a file, and its name there."""
    path = path.parent.resolve() / path.name  # a large file is itself a link into the store
    for folder in path.parents:
        if (view := View(folder, Store(folder.parent / STORE_FOLDER))).index.exists():
            if (name := path.relative_to(folder).as_posix()) in view.files:
                return view, name
            if path.is_dir():
                break
            raise UserError(
                f"{name} is not among the current results of '{folder.name}'. It is a file of yours, or its "
                "name is mistyped, or it is stale and no run has made it again."
            )
    raise UserError(f"{path} is not a file of an experiment's view, such as results/demo/report.html.")


def _shown(value: Any, length: int) -> str:
    if isinstance(value, list):
        names = [item.get("name", "...") if isinstance(item, dict) else item for item in value]
        return f"[{some([brief(name, 24) for name in names], 6)}]"
    return brief(value, length)


def _settings(results: list[Result], part: str) -> Iterator[str]:
    """A line for each name, with the values that the cells have for it."""
    values: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for result in results:
        for name, value in leaves(result.record["recipe"][part]):
            values[name][digest(value)] = value
    for name, distinct in sorted(values.items()):
        length = max(MAX_VALUE // len(distinct), 24)
        yield f"{name}: {some([_shown(value, length) for value in distinct.values()], 3, ' | ')}"


def _stage(lineage: Lineage, results: list[Result], said: set[str]) -> Iterator[str]:
    names = sorted(result.label.partition("/")[2] for result in results)
    keys = [result.key or "unknown" for result in sorted(results, key=lambda result: result.label)]
    code = {digest(result.record["recipe"]["code"])[:SHORT_HASH] for result in results}
    seconds = sum(result.record["provenance"].get("seconds", 0) for result in results)
    machines = sorted({hardware(result.record) for result in results})
    yield paragraph(f"{results[0].stage}, {counted(len(results), 'cell')}: {some(names)}")
    yield paragraph(
        f"key {some(keys, 2)}; code {some(sorted(code))}; {seconds:,.1f} s on {some(machines)}", "  "
    )
    inputs = [item for result in results for item in lineage.inputs_of(result).items()]
    if stages := sorted({one.stage for _, makers in inputs for one in makers}):
        yield paragraph(f"from {', '.join(stages)}", "  ")
    if lost := sorted({name for name, makers in inputs if not makers}):
        yield paragraph(f"no record is left of what made its input {some(lost)}", "  ")
    lines = [line for line in _settings(results, "settings") if line not in said]
    said.update(lines)
    own = list(_settings(results, "cell"))
    if len(own) > MAX_OWN_VALUES:
        own = [f"{len(own)} values of its own, which --json lists"]
    yield from (f"    {printable(line)}" for line in (*lines, *own))


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    parser.add_argument("file", type=Path, help="such as results/demo/transfer/verdict.json")
    parser.add_argument(
        "--json", action="store_true", help="print every cell's whole record, with all hashes"
    )
    arguments = parser.parse_args(words)
    view, name = _locate(arguments.file)
    lineage, stored = Lineage(view), Path(view.files[name]["object"]).stem
    if not (makers := lineage.makers(name)):
        raise UserError(f"The store has no record of how {name} was made. Run `personarig verify`.")
    chain = lineage.behind(makers)
    found = file_digest(arguments.file) if arguments.file.is_file() else None
    if arguments.json:
        cells = [
            {
                "label": one.label,
                "key": one.key,
                "from": {name: [maker.label for maker in of] for name, of in lineage.inputs_of(one).items()},
                **one.record,
            }
            for one in chain
        ]
        print(json.dumps({"file": name, "stored": stored, "found": found, "cells": cells}, indent=1))
        return
    if found == stored:
        print(f"{arguments.file} is as it was made.")
    else:
        state = "was edited after it was made" if found else "is missing"
        print(f"{arguments.file} {state}. What follows describes the stored file, which a run puts back.")
    print(f"SHA-256 {stored}")
    stages: defaultdict[str, list[Result]] = defaultdict(list)
    for result in chain:
        stages[result.stage].append(result)
    print(
        f"It rests on {counted(len(chain), 'cell')}, last first. A setting is listed where it first appears."
    )
    said: set[str] = set()
    for results in stages.values():
        print("", *_stage(lineage, results, said), sep="\n")
