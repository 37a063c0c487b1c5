"""The freeze: the axis, and every setting that decides the verdict, fixed before any map is fitted.

Fits and the verdict take those settings from this file alone, and each records its hash."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import pandas as pd

from personarig.judges.assignment import Outcome
from personarig.store.files import digest
from personarig.transfer.axis.supplied import read_axis
from personarig.transfer.stories.cells import SHORTEST_REPLY, read_stories, require_sources, shortfall

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job

STORY_MARKS = 16


def axis_summary(ratings: pd.DataFrame) -> dict[str, Any]:
    """An item's score is the mean of its scored draws, and the axis is the mean over scored items."""
    items = ratings.groupby("conversation")["score"].mean()
    return {
        "axis_score": float(items.mean()) if items.count() else None,
        "axis_items": len(items),
        "axis_items_scored": int(items.count()),
        **{f"draws_{outcome}": int((ratings["outcome"] == outcome).sum()) for outcome in get_args(Outcome)},
    }


def _marks(stories: pd.DataFrame) -> str:
    """The lowest hashes of the first draws. Cells that share most of their stories share most of these."""
    return " ".join(
        sorted(digest(text)[:12] for text in stories.loc[stories["wave"] == 0, "story"])[:STORY_MARKS]
    )


def _character(
    character: Any, stories: pd.DataFrame, axis: dict[str, Any], settings: Settings
) -> dict[str, Any]:
    lengths = stories.loc[stories["kept"], "reply"].str.len()
    usual = lengths[lengths >= SHORTEST_REPLY]
    return {
        "name": character.name,
        "tier": character.tier,
        **axis,
        "stories_kept": len(lengths),
        "mean_reply_chars": float(usual.mean()) if len(usual) else None,
        "excluded": shortfall(stories, settings)
        or ("no item was scored" if axis["axis_score"] is None else None),
    }


def _judge(judge: Any) -> dict[str, Any]:
    return {
        name: "a local folder" if isinstance(value, Path) else value for name, value in vars(judge).items()
    }


def _axis(settings: Settings, job: Job) -> tuple[dict[str, dict[str, Any]], dict[str, Any]]:
    """Each character's score and counts, and where they came from."""
    axis = settings.transfer.axis
    if folders := job.group("ratings"):
        scores = {
            name: axis_summary(pd.read_parquet(path / "ratings.parquet")) for name, path in folders.items()
        }
        rubric = digest(axis.rubric.read_text("utf-8-sig").strip())
        return scores, {**_judge(axis.judge), "draws": axis.draws, "rubric": rubric}
    supplied = read_axis(axis.table, [one.name for one in settings.transfer.characters])
    return {name: {"axis_score": score} for name, score in supplied.items()}, {"backend": "supplied"}


def freeze_axis(settings: Settings, job: Job) -> None:
    study = settings.transfer
    require_sources(job.group("source"), settings)
    source = read_stories(job.inputs[f"source/{job.cell.mode}"], settings)
    stories = {name: read_stories(path, settings) for name, path in job.group("stories").items()}
    scores, judge = _axis(settings, job)
    panel = sorted(study.characters, key=lambda one: one.name)  # their order in the config decides nothing
    freeze = {
        "characters": [_character(one, stories[one.name], scores[one.name], settings) for one in panel],
        "gates": [
            row
            for path in job.group("gates").values()
            for row in json.loads((path / "gate.json").read_bytes())
        ],
        "judge": judge,
        "hashes": {
            "panel": digest([[one.name, one.description] for one in (study.assistant, *panel)]),
            "sample": digest(sorted(set(source["conversation"]))),
        },
        "stories": {"mode": job.cell.mode, "seed": study.stories.seed},
        **{name: vars(getattr(study, name)) for name in ("floors", "verdict")},
        "capture": {"block": json.loads((job.inputs["capture"] / "activations.json").read_bytes())["block"]},
        "fit": {**vars(study.fit), "fold_seed": job.cell.fold_seed},
        "kept_stories": {
            name: digest(table.loc[table["kept"], ["conversation", "story"]].to_numpy().tolist())
            for name, table in {study.assistant.name: source, **stories}.items()
        },
        "story_marks": {name: _marks(table) for name, table in stories.items()},
        "reserved": sorted(set(source.loc[source["reserved"], "conversation"])),
    }
    (job.out / "freeze.json").write_text(json.dumps(freeze, indent=1, allow_nan=False) + "\n")
