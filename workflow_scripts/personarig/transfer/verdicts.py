"""The verdict, by the rules in the freeze, through the analysis that any folder of tables gets."""

from __future__ import annotations

import json
import shutil
from typing import TYPE_CHECKING, Any

from personarig.transfer.analysis import analyze
from personarig.transfer.axis.history import read_freeze

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


def _origin(judge: dict[str, Any]) -> list[str]:
    if judge["backend"] == "supplied":
        return []
    model = judge["model"].partition("@")[0]
    if judge["backend"] == "anthropic":
        return [f"The axis is model-labelled by {model}, with {judge['draws']} draws for each item."]
    return [
        f"The axis is model-labelled by a local judge ({model}) from its next-token probabilities, so all "
        "draws of an item agree."
    ]


def verdicts(settings: Settings, job: Job) -> None:
    freeze, freeze_hash = read_freeze(job.inputs["freeze"])
    for table in (path for folder in job.group("tables").values() for path in folder.glob("*.csv")):
        shutil.copyfile(table, job.out / table.name)
    fitted = json.loads((job.inputs["tables/ladders"] / "notes.json").read_bytes())
    rules = {
        **freeze["verdict"],
        "freeze": freeze_hash,
        **json.loads((job.inputs["history"] / "history.json").read_bytes()),
        "axis": "supplied" if freeze["judge"]["backend"] == "supplied" else "judged",
        "block": fitted["block"],
        "source_fraction": settings.transfer.recounts.source_fraction,
        "notes": [*fitted["notes"], *_origin(freeze["judge"])],
    }
    (job.out / "analysis.json").write_text(json.dumps(rules, indent=1))
    analyze(job.out).write(job.out)
