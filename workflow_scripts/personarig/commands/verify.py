"""Rehash the store, and fail if any of it is damaged. The next run then rebuilds only that."""

import argparse
import contextlib
import sqlite3
import sys
from collections.abc import Iterator

from personarig.commands.options import add_results_option, open_store
from personarig.commands.text import paragraph, size
from personarig.judges.account import Account
from personarig.store.damage import RESTORE, Damage, Inspection
from personarig.store.files import read_json
from personarig.store.recipes import leaves
from personarig.wording import counted


def _paid_answers(inspection: Inspection) -> Iterator[Damage]:
    path, loss = Account(inspection.store.root).path, f"{RESTORE} Its answers would have to be bought again."
    if not path.exists() or not path.stat().st_size:
        recipes = (inspection.inventory.records[memo]["recipe"] for memo in inspection.inventory.paid)
        read = (item for recipe in recipes for item in leaves(recipe["settings"]))
        if any(name.endswith("judge.backend") and value == "anthropic" for name, value in read):
            yield Damage(path, f"is missing or empty, though answers were bought. {loss}")
        return
    try:
        with contextlib.closing(sqlite3.connect(path, timeout=600)) as database:
            [[state]] = database.execute("PRAGMA integrity_check(1)")
    except sqlite3.DatabaseError as error:
        state = str(error)
    if state != "ok":
        yield Damage(path, f"is damaged ({' '.join(state.split())}). {loss}")


def _revisions(inspection: Inspection) -> Iterator[Damage]:
    if (path := inspection.store.root / "revisions.json").exists() and not isinstance(read_json(path), dict):
        yield Damage(
            path, f"cannot be read. {RESTORE} Or delete it, and the next run takes the Hub's newest commits."
        )


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    add_results_option(parser)
    store = open_store(parser.parse_args(words).results)
    inspection = Inspection(store)
    found = 0
    for check in (Inspection.mend, _paid_answers, _revisions):
        for damage in check(inspection):
            print(paragraph(f"{damage.path.relative_to(store.root)} {damage.text}", "- "), flush=True)
            found += 1
    records = len(inspection.inventory.records) + len(inspection.inventory.unreadable)
    payloads = counted(len(inspection.payloads), "payload")
    checked = f"{payloads} ({size(inspection.bytes)}) and {counted(records, 'record')}"
    if found:
        sys.exit(f"Checked {checked} in {store.root}, and found damage to {counted(found, 'file')}.")
    print(f"Checked {checked} in {store.root}. Nothing is damaged.")
