"""The record that goes with an upload: each file's hash and cell, and each cell's recipe."""

import json

from personarig.publishing.selection import CARD, Selection
from personarig.store.storage import FORMAT


def index(selection: Selection, rows_in_history: bool) -> str:
    files = {name: {"sha256": one.sha256, "cell": one.cell} for name, one in selection.files.items()}
    # Of the provenance, only what cannot name a machine.
    cells = {
        one.cell: {**one.record["recipe"], "libraries": one.record["provenance"].get("libraries")}
        for one in selection.context
    }
    content = {
        "format": FORMAT,
        "experiment": selection.experiment,
        "source_rows_in_history": rows_in_history or selection.has_rows,
        "files": files | {CARD: {}},
        "left_out": selection.left_out,
        "cells": cells,
    }
    return json.dumps(content, indent=1, sort_keys=True, ensure_ascii=False) + "\n"
