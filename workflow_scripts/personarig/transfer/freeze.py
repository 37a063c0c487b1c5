"""The freeze: the axis, and every setting that decides the verdict, fixed before any map is fitted.

Fits and the verdict take their settings from this file alone, and each records its hash."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from personarig.errors import UserError
from personarig.store.files import digest, file_digest
from personarig.transfer.reservation import read_stories

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


def read_freeze(folder: Path) -> tuple[dict[str, Any], str]:
    """The freeze and the SHA-256 of its file."""
    path = folder / "freeze.json"
    return json.loads(path.read_bytes()), file_digest(path)


def axis_summary(ratings: pd.DataFrame) -> dict[str, Any]:
    """An item's score is the mean of its scored draws, and the axis is the mean over scored items."""
    items = ratings.groupby("conversation")["score"].mean()
    outcomes = ("scored", "refused", "unusable")
    return {
        "axis_score": float(items.mean()) if items.count() else None,
        "axis_items": len(items),
        "axis_items_scored": int(items.count()),
        **{f"draws_{outcome}": int((ratings["outcome"] == outcome).sum()) for outcome in outcomes},
    }


def _shortfall(stories: pd.DataFrame, floors: Any) -> str | None:
    kept, outside = stories["kept"].sum(), (stories["kept"] & ~stories["reserved"]).sum()
    if kept < floors.stories:
        return f"{kept} stories were kept, and transfer.floors.stories is {floors.stories}"
    if outside < floors.fit_rows:
        return f"{outside} kept stories are not reserved, and transfer.floors.fit_rows is {floors.fit_rows}"
    return None


def _character(character: Any, stories: pd.DataFrame, ratings: Path, floors: Any) -> dict[str, Any]:
    axis = axis_summary(pd.read_parquet(ratings / "ratings.parquet"))
    replies = stories.loc[stories["kept"], "reply"]
    return {
        "name": character.name,
        "tier": character.tier,
        "anchor": int(character.anchor),
        **axis,
        "stories_kept": len(replies),
        "mean_reply_chars": float(replies.str.len().mean()) if len(replies) else None,
        "excluded": _shortfall(stories, floors)
        or (None if axis["axis_items_scored"] else "no item was scored"),
    }


def freeze_axis(settings: Settings, job: Job) -> None:
    study = settings.transfer
    stories = {
        name: read_stories(path, study.conversations.reserved) for name, path in job.group("stories").items()
    }
    source = stories[study.assistant.name]
    if shortfall := _shortfall(source, study.floors):
        raise UserError(f"No operator can be fitted for {study.assistant.name}: {shortfall}.")
    judge = study.axis.judge
    freeze = {
        "characters": [
            _character(one, stories[one.name], job.inputs[f"ratings/{one.name}"], study.floors)
            for one in study.characters
        ],
        "judge": {
            "backend": judge.backend,
            "model": "a local folder" if isinstance(judge.model, Path) else judge.model,
            "draws": study.axis.draws,
        },
        "hashes": {
            "rubric": file_digest(study.axis.rubric),
            "panel": digest([vars(speaker) for speaker in (study.assistant, *study.characters)]),
            "sample": digest(sorted(source["conversation"])),
        },
        "story_seed": study.stories.seed,
        **{name: vars(getattr(study, name)) for name in ("floors", "capture", "fit", "verdict")},
        "reserved": sorted(source.loc[source["reserved"], "conversation"]),
    }
    (job.out / "freeze.json").write_text(json.dumps(freeze, indent=1, allow_nan=False) + "\n")
