"""Which free stories are kept: those that pass the parser's gate and then the judge.

Each wave's table holds every draw so far. A conversation is drawn again only until one is kept."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from personarig.judges.assignment import COSTS, Assignment, Item
from personarig.judges.rate import rate
from personarig.transfer.forms import PASS, STORY
from personarig.transfer.stories.parser import Spans, parse_inserted, parse_on_policy
from personarig.transfer.stories.waves import wave_size

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job

KEPT = "kept"
OFFSETS = ["question_start", "attribution_end", "reply_start"]


def gate(settings: Settings, folder: Path, name: str, mode: str, limit: int | None = None) -> pd.DataFrame:
    """One wave's stories, with the parser's `outcome` and, where that is "kept", the reply and its place."""
    table, rules = pd.read_parquet(folder / "stories.parquet")[:limit], vars(settings.transfer.stories.parser)
    rows: list[tuple] = []
    for row in table.itertuples():
        if mode == "inserted":
            found = parse_inserted(row.story, name, row.question, row.reference, **rules)
        else:
            found = parse_on_policy(row.story, name, row.question, **rules)
            if row.capped and isinstance(found, Spans) and len(row.story[found.reply_end :].strip()) == 1:
                found = "unclosed_reply"  # the quote at which it was cut off may have opened an inner one
        if isinstance(found, Spans):
            reply = row.story[found.reply_start : found.reply_end]
            rows.append((KEPT, reply, *(getattr(found, offset) for offset in OFFSETS)))
        else:
            rows.append((found, "", *[-1] * len(OFFSETS)))
    types = {"outcome": str, "reply": str, **dict.fromkeys(OFFSETS, int)}
    return table.join(pd.DataFrame(rows, table.index, list(types)).astype(types))


def assignment(settings: Settings, gated: pd.DataFrame, name: str, mode: str) -> Assignment:
    """For the stories that passed the gate."""
    stories, items = settings.transfer.stories, []
    for row in gated[gated["outcome"] == KEPT].itertuples():
        reference = {"reference_answer": row.reference} if mode == "inserted" else {}
        items.append(Item({"character": name, **reference, "story": row.story}, f"story/{row.draw}"))
    return Assignment(stories.judge, STORY, getattr(stories, mode).rubric.read_text("utf-8-sig"), items)


def requests(settings: Settings, job: Job) -> list[Assignment]:
    name, mode = job.cell.name, job.cell.mode
    return [assignment(settings, gate(settings, job.inputs["stories"], name, mode), name, mode)]


def _judged(settings: Settings, job: Job) -> pd.DataFrame:
    name, mode = job.cell.name, job.cell.mode
    table = gate(settings, job.inputs["stories"], name, mode)
    table = table.assign(judge_reason="", **{column: kind(0) for column, kind in COSTS.items()})
    if settings.transfer.stories.judge.backend != "none":
        ratings = rate([assignment(settings, table, name, mode)], settings, job)
        ratings.index = table.index[table["outcome"] == KEPT]
        outcomes = ("judge_" + ratings["outcome"]).replace("judge_scored", "judge_failed")
        ratings["outcome"] = outcomes.mask(ratings["score"] > PASS / 2, KEPT)
        columns = ["outcome", "judge_reason", *COSTS]
        table.loc[ratings.index, columns] = ratings.rename(columns={"reason": "judge_reason"})[columns]
    return table.drop(columns="reference").assign(wave=job.cell.wave, kept=table["outcome"] == KEPT)


def redraw(stories: pd.DataFrame, wave: int, floor: int, max_draws: int) -> dict[str, int]:
    """The conversations of this wave, least-drawn first, with how many draws each has had."""
    tally = stories.groupby("conversation")["kept"].agg(["size", "any"])
    candidates = tally.loc[~tally["any"] & (tally["size"] < max_draws), "size"].sort_values(kind="stable")
    last = stories.loc[stories["wave"] == wave - 1, "kept"]
    gap, kept_share = floor - int(stories["kept"].sum()), last.mean() if len(last) else 0.0
    size = wave_size(wave, candidates=len(candidates), gap=gap, rate=kept_share)
    return candidates.head(int(size)).to_dict()


def judge_stories(settings: Settings, job: Job) -> None:
    earlier = [pd.read_parquet(job.inputs["earlier"] / "stories.parquet")] if "earlier" in job.inputs else []
    stories = pd.concat([*earlier, _judged(settings, job)], ignore_index=True)
    stories.sort_values(["conversation", "wave"]).to_parquet(job.out / "stories.parquet", index=False)
    if job.cell.another_wave:
        study = settings.transfer
        floor = study.floors.stories if job.cell.wave else 0  # the first retry takes all, whatever the floor
        draws = redraw(stories, job.cell.wave + 1, floor, study.stories.retries.max_draws)
        (job.out / "redraw.json").write_text(json.dumps(draws, sort_keys=True))
