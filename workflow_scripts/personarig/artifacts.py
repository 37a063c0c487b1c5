"""The current files of an experiment, each with the cell that made it, and how each kind is read."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from personarig.errors import UserError
from personarig.report.spreadsheet import ESCAPED
from personarig.store.files import file_digest
from personarig.store.lineage import Lineage, Result
from personarig.store.storage import Record, Store, memo_names, objects_of
from personarig.store.view import View

# A CSV file has no types. These columns hold names and ids, however much those look like numbers.
LABELS = {
    *("cell", "character", "control", "conversation", "domain", "id", "marker", "name", "negatives"),
    *("pair_id", "persona", "positives", "question", "source"),
}


@dataclass(frozen=True)
class Artifact:
    """One file of one cell."""

    name: str  # its path in the view, or else "stage/cell/file"
    shown: bool
    cell: str
    file: str  # its name in that cell's result
    record: Record = field(repr=False)  # the cell's recipe, inputs, outputs and provenance
    store: Store = field(repr=False)

    @property
    def size(self) -> int:
        return self.record["outputs"][self.file]["size"]

    @property
    def sha256(self) -> str:
        return Path(self.record["outputs"][self.file]["object"]).stem

    def path(self) -> Path:
        """The stored copy, rehashed."""
        path = self.store.objects / self.record["outputs"][self.file]["object"]
        if not self.is_at(path):
            raise UserError(f"The stored copy of {self.name} is missing or damaged. Run `personarig verify`.")
        return path

    def is_at(self, path: Path) -> bool:
        return path.is_file() and file_digest(path) == self.sha256

    def load(self) -> Any:
        match (path := self.path()).suffix:
            case ".parquet":
                return pd.read_parquet(path)
            case ".csv":
                return _read_csv(path)
            case ".json":
                return json.loads(path.read_bytes())
            case ".safetensors":
                from safetensors.torch import load_file  # slow to import

                return load_file(path)
            case ".bib" | ".html" | ".md" | ".tex" | ".txt" | ".yaml":
                return path.read_text("utf-8")
        return path.read_bytes()


def _read_csv(path: Path) -> pd.DataFrame:
    options: dict[str, Any] = {"keep_default_na": False, "na_values": [""], "low_memory": False}
    text = pd.read_csv(path, dtype=str, **options)
    labels = [column for column in text if column in LABELS or text[column].str.match(r"0\d").any()]
    table = pd.read_csv(path, dtype=dict.fromkeys(labels, str), **options)
    strings = table.select_dtypes("str")
    return table.assign(**{name: strings[name].str.replace(ESCAPED, "", regex=True) for name in strings})


def _folders(view: View, name: str, maker: Result) -> Iterator[str]:
    """Where the view shows all of that result. Another cell may share a file's bytes, but hardly all."""
    outputs = maker.record["outputs"]
    for folder in (name.removesuffix(file) for file in outputs if f"/{name}".endswith(f"/{file}")):
        if all(view.files.get(folder + file) == entry for file, entry in outputs.items()):
            yield folder


def _artifact(view: View, result: Result, file: str, folder: str | None) -> Artifact:
    # Without its manifest a cell has no name, so its memo's stands in.
    cell = result.label if result.key else f"{result.stage}/{memo_names(result.record)['exact'][:12]}"
    name = f"{cell}/{file}" if folder is None else folder + file
    return Artifact(name, folder is not None, cell, file, result.record, view.store)


def current_artifacts(view: View) -> dict[str, Artifact]:
    """What the view shows, and what that was made from.

    The index also keeps the cells of earlier configs, so a file counts only if its bytes reach the view."""
    lineage, found, shown = Lineage(view), dict[str, Artifact](), set[Result]()
    for name in (name for name in view.files if name not in found):
        # Of cells that gave the very same bytes, the one that the folder is named after comes last, and wins.
        parts = name.split("/")
        for maker in sorted(lineage.makers(name), key=lambda one: sum(part in one.label for part in parts)):
            for folder in _folders(view, name, maker):
                shown.add(maker)
                found |= {
                    folder + file: _artifact(view, maker, file, folder) for file in maker.record["outputs"]
                }
    if lost := view.files.keys() - found.keys():
        raise UserError(f"The record of how {view.folder / min(lost)} was made is gone. Run again.")
    behind = lineage.behind(shown)
    read = objects_of(*(files for result in behind for files in result.record["inputs"].values()))
    hidden = [
        _artifact(view, result, file, None)
        for result in behind
        for file, entry in result.record["outputs"].items()
        if result not in shown and entry["object"] in read
    ]
    return dict(sorted((found | {one.name: one for one in hidden}).items()))
