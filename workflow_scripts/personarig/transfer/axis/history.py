"""The ledger of freezes under which maps were fitted, and what it says of this one."""

from __future__ import annotations

import datetime
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from personarig.store.files import file_digest
from personarig.store.ledger import Ledger
from personarig.store.recipes import changes

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job

LEDGER = "freezes"
SHARED_MARKS = 0.25  # of a cell's, above which two cells hold the same stories
DATA = {
    "kept_stories": "the kept stories",
    "characters": "the characters' scores, counts or tiers",
    "gates": "gate scores",
    "reserved": "the reservation",
}


def read_freeze(folder: Path) -> tuple[dict[str, Any], str]:
    """The freeze and the SHA-256 of its file."""
    path = folder / "freeze.json"
    return json.loads(path.read_bytes()), file_digest(path)


def enter_freeze(job: Job) -> tuple[dict[str, Any], str]:
    """Reads the freeze for a fit, and puts it on record before that fit can be seen."""
    freeze, freeze_hash = read_freeze(job.inputs["freeze"])
    today = datetime.datetime.now(datetime.UTC).date().isoformat()
    Ledger(job.store, LEDGER).add_once(freeze_hash, {"date": today, "freeze": freeze})
    return freeze, freeze_hash


def _share_stories(one: dict[str, Any], other: dict[str, Any]) -> bool:
    """Whether some cell that was fitted under `other` has the stories of one of this freeze's."""
    fitted = [character["name"] for character in other["characters"] if not character["excluded"]]
    cells = [
        (set(one["story_marks"].get(name, "").split()), other["story_marks"][name].split()) for name in fitted
    ]
    return any(len(ours.intersection(theirs)) > SHARED_MARKS * len(ours) for ours, theirs in cells)


def _differences(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    def settings(freeze: dict[str, Any]) -> dict[str, Any]:
        return {name: part for name, part in freeze.items() if name not in (*DATA, "story_marks")}

    changed_data = [words for name, words in DATA.items() if old[name] != new[name]]
    return [*changes(settings(old), settings(new)), *changed_data] or ["some stories"]


def freeze_history(settings: Settings, job: Job) -> None:
    freeze, freeze_hash = read_freeze(job.inputs["freeze"])
    history: dict[str, list[dict[str, Any]]] = {"earlier_freezes": [], "later_freezes": []}
    when = "earlier_freezes"
    for entry in Ledger(job.store, LEDGER).entries():
        if entry["id"] == freeze_hash:
            when = "later_freezes"
        elif _share_stories(freeze, other := entry["freeze"]):
            differs = (
                _differences(other, freeze) if when == "earlier_freezes" else _differences(freeze, other)
            )
            history[when].append({"freeze": entry["id"], "date": entry["date"], "differs": differs})
    (job.out / "history.json").write_text(json.dumps(history, indent=1))
