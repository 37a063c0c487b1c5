"""The verdict, by the rules in the freeze, through the analysis that any folder of tables gets."""

from __future__ import annotations

import json
import shutil
from typing import TYPE_CHECKING

from personarig.transfer.analysis import analyze
from personarig.transfer.freeze import read_freeze

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


def verdicts(settings: Settings, job: Job) -> None:
    freeze, freeze_hash = read_freeze(job.inputs["freeze"])
    for table in job.inputs["ladders"].glob("*.csv"):
        shutil.copyfile(table, job.out / table.name)
    notes = json.loads((job.inputs["ladders"] / "notes.json").read_bytes())
    if freeze["judge"]["backend"] == "local":
        judge = freeze["judge"]["model"].partition("@")[0]
        notes.append(
            f"The axis is model-labelled by a local judge ({judge}) from its next-token probabilities, "
            "so all draws of an item agree."
        )
    rules = {**freeze["verdict"], "freeze": freeze_hash, "notes": notes}
    (job.out / "analysis.json").write_text(json.dumps(rules, indent=1))
    analyze(job.out).write(job.out)
