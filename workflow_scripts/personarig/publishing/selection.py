"""The files of an upload. They come from the store alone, so none of the user's own can be among them."""

import functools
import json
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from personarig.artifacts import Artifact
from personarig.engine.origin import ADAPTER_FILES
from personarig.errors import UserError
from personarig.publishing.origins import Origin, credits
from personarig.publishing.source_rows import may_hold_rows
from personarig.results import Results
from personarig.sources.listed import hub_texts
from personarig.store.storage import Recipe

What = Literal["dataset", "adapters", "experiment"]
DATASET = "personas/dataset/"
OF_DATASET = (DATASET, "make_pairs/", "personas/verdict.json")  # and not of the register experiment
CARD = "README.md"


@dataclass(frozen=True)
class Selection:
    what: What
    experiment: str
    files: dict[str, Artifact]  # by path in the repository
    left_out: list[str]
    context: list[Artifact]  # of the same studies; the card is made from these

    @property
    def repo_type(self) -> str:
        return "model" if self.what == "adapters" else "dataset"

    @property
    def has_rows(self) -> bool:
        return bool(self.quoted) or any(map(may_hold_rows, self.files.values()))

    @functools.cached_property
    def quoted(self) -> list[Origin]:
        """The Hub tables of personas or characters whose rows are in the recipes, which every upload has."""
        recipes = json.dumps(self.recipes)
        tables = hub_texts(self.context[0].store.root)
        found = (name for name, texts in tables.items() if any(json.dumps(text) in recipes for text in texts))
        return [origin for name in found if (origin := Origin.of(name))]

    @property
    def credits(self) -> dict[Origin, str | None]:
        return dict.fromkeys(self.quoted) | credits(self.recipes)

    @property
    def recipes(self) -> list[Recipe]:
        return list({artifact.cell: artifact.record["recipe"] for artifact in self.context}.values())


def study_of(name: str) -> str:
    return name.partition("/")[0]


def select(results: Results, what: What, only: list[str], source_rows: bool) -> Selection:
    artifacts = results.artifacts()
    shown = {name: artifact for name, artifact in artifacts.items() if artifact.shown}
    context = list(artifacts.values())
    if what == "dataset":
        files = {name.removeprefix(DATASET): one for name, one in shown.items() if name.startswith(DATASET)}
        context = [one for one in context if one.name.startswith(OF_DATASET)]
    elif what == "adapters":
        folders = _chosen(results.adapters(), only)
        names = [f"{folder}/{file}" for folder in folders for file in (*ADAPTER_FILES, "training.json")]
        files = {name: shown[name] for name in names if name in shown}
        context = [one for one in context if study_of(one.name) in set(map(study_of, folders))]
    else:
        files = shown
    if not files:
        raise UserError(f"{results.folder} has no current {what} to publish. See `personarig status`.")
    left_out = [name for name, artifact in files.items() if may_hold_rows(artifact) and not source_rows]
    kept = {name: files[name] for name in sorted(files.keys() - left_out)}
    return Selection(what, results.folder.name, kept, sorted(left_out), context)


def _chosen(adapters: list[str], patterns: list[str]) -> list[str]:
    """By the whole path or its end, as in `anchor-seed0`."""
    chosen = []
    for pattern in patterns:
        if not (found := [name for name in adapters if fnmatchcase(f"/{name}", f"*/{pattern.strip('/')}")]):
            raise UserError(f"No adapter matches '{pattern}'. There are: {', '.join(adapters) or 'none'}.")
        chosen += found
    return chosen or adapters
