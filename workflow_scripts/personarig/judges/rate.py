"""Either judge, behind one call."""

from dataclasses import astuple, fields
from typing import Any

import pandas as pd

from personarig.judges import messages
from personarig.judges.account import Account
from personarig.judges.assignment import Assignment, Rating
from personarig.store.job import Job

RESULTS_VERSION = 1

TYPES = {"outcome": str, "score": float, "reason": str, "truncated": bool, "dollars": float}


def rate(assignments: list[Assignment], settings: Any, job: Job) -> pd.DataFrame:
    """A row for each item, in order, with the fields of `Rating`.

    This sends nothing. Claude's answers were bought by the stage's batch, and one that is absent was lost."""
    ratings = [one for assignment in assignments for one in _ratings(assignment, settings, job)]
    types = {field.name: TYPES.get(field.name, int) for field in fields(Rating)}
    return pd.DataFrame(map(astuple, ratings), columns=list(types)).astype(types)


def _ratings(assignment: Assignment, settings: Any, job: Job) -> list[Rating]:
    if not assignment.items:
        return []
    if assignment.judge.backend == "local":
        from personarig.judges import local  # imports torch

        return local.rate(assignment, settings.engine.dtype)
    with Account(job.store) as account:
        return [
            messages.read(account.answer(one.key), assignment.form) for one in messages.requests(assignment)
        ]
