"""The cells that end in each speaker's kept stories."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

from personarig import work
from personarig.judges.graph import judged
from personarig.sources.settings import QuestionSource
from personarig.store.graph import Cell, grouped
from personarig.transfer.estimate import Estimate
from personarig.transfer.settings import Speaker

if TYPE_CHECKING:
    from personarig.settings import Settings

COUNT, STORIES = "transfer.conversations.count", "transfer.stories"
JUDGE = f"{STORIES}.judge"


def cell_name(name: str, mode: str) -> str:
    return f"{name}-inserted" if mode == "inserted" else name


def folder(name: str, mode: str) -> str:
    return f"transfer/characters/{name}{'/inserted' * (mode == 'inserted')}"


def kept_stories(settings: Settings) -> dict[str, dict[str, Cell]]:
    """By mode, then by speaker."""
    study, conversations = settings.transfer, _conversations(settings)
    if study.stories.modes == ["guided"]:
        return {
            "guided": {one.name: _guided(settings, one, conversations) for one in study.speakers("guided")}
        }
    first: dict[tuple[Speaker, str], Cell] = {
        (one, mode): _generated(settings, one, mode, 0, {"conversations": conversations})
        for mode in study.stories.modes
        for one in study.speakers(mode)
    }
    pilots = [] if study.stories.judge.backend == "none" else [_pilot(settings, first)]
    cells: dict[str, dict[str, Cell]] = {}
    for (speaker, mode), generated in first.items():
        cell = _judged(settings, speaker, mode, {"stories": generated}, pilots)
        for wave in range(1, study.stories.retries.waves + 1):
            generated = _generated(
                settings, speaker, mode, wave, {"conversations": conversations, "earlier": cell}
            )
            cell = _judged(settings, speaker, mode, {"stories": generated, "earlier": cell}, pilots)
        cells.setdefault(mode, {})[speaker.name] = cell
    return cells


def _conversations(settings: Settings) -> Cell:
    pool = Cell(
        "conversations",
        "personarig.transfer.stories.conversations:conversations",
        reads=[
            COUNT,
            *(f"transfer.conversations.{name}" for name in ["surplus", *QuestionSource.model_fields]),
        ],
        show="transfer/conversations",
    )
    spec = settings.transfer.conversations
    answers = Cell(
        "generate_reference",
        "personarig.transfer.stories.reference:generate_reference",
        reads=["model", "engine", "transfer.reference.max_tokens"],
        inputs={"pool": pool},
        uses={"pool": ["pool.parquet"]},
        gpu=True,
        work=work.generating(spec.count * (1 + spec.surplus), settings.transfer.reference.max_tokens),
    )
    reads = [COUNT, "transfer.reference.min_chars", "transfer.reference.keep_capped"]
    if free := [mode for mode in settings.transfer.stories.modes if mode != "guided"]:
        reads += ["model", "transfer.assistant", f"{STORIES}.max_prompt_tokens"]
    return Cell(
        "select_conversations",
        "personarig.transfer.stories.selection:select_conversations",
        reads=[*reads, *(f"{STORIES}.{mode}.prompt" for mode in free)],
        values={"free_modes": free},
        inputs={"answers": answers},
        show="transfer/conversations",
    )


def _sampling(*settings: str) -> list[str]:
    return ["model", "engine", *(f"{STORIES}.{name}" for name in ("temperature", "seed", *settings))]


def _guided(settings: Settings, speaker: Speaker, conversations: Cell) -> Cell:
    generated = Cell(
        "generate_stories",
        "personarig.transfer.stories.guided:generate_stories",
        speaker.name,
        reads=_sampling("guided"),
        values={"name": speaker.name, "description": speaker.description},
        inputs={"conversations": conversations},
        gpu=True,
        work=work.generating(
            settings.transfer.conversations.count, settings.transfer.stories.guided.max_tokens
        ),
    )
    return Cell(
        "judge_stories",
        "personarig.transfer.stories.gate:judge_stories",
        speaker.name,
        reads=["transfer.floors.reply_chars"],
        inputs={"stories": generated},
        show=folder(speaker.name, "guided"),
    )


def _generated(settings: Settings, speaker: Speaker, mode: str, wave: int, inputs: dict[str, Cell]) -> Cell:
    rows, spec = Estimate(settings).draws(mode)[wave], getattr(settings.transfer.stories, mode)
    return Cell(
        "generate_stories",
        "personarig.transfer.stories.free:generate_stories",
        f"{cell_name(speaker.name, mode)}-wave{wave}",
        reads=_sampling(f"{mode}.prompt", f"{mode}.max_tokens"),
        values={"name": speaker.name, "description": speaker.description, "mode": mode},
        inputs=inputs,
        uses={"earlier": ["redraw.json"]},
        gpu=True,
        work=work.generating(rows, spec.max_tokens, work.STORY_TOKENS),
        todo=("earlier", "redraw.json") if wave else None,
        wave=wave,
    )


def _judged(
    settings: Settings, speaker: Speaker, mode: str, inputs: dict[str, Cell], pilots: list[Cell]
) -> Cell:
    wave, stories = inputs["stories"].wave, settings.transfer.stories
    reads = [f"{STORIES}.parser", *[f"{STORIES}.{mode}.rubric"] * (stories.judge.backend != "none")]
    if another_wave := wave < stories.retries.waves:
        reads += [f"{STORIES}.retries.max_draws", *["transfer.floors.stories"] * bool(wave)]
    cell = Cell(
        "judge_stories",
        "personarig.transfer.stories.judge:judge_stories",
        inputs["stories"].name,
        reads=reads,
        values={"name": speaker.name, "mode": mode, "wave": wave, "another_wave": another_wave},
        inputs=inputs,
        uses={"earlier": ["stories.parquet"]},
        after=pilots,
        wave=wave,
        show=None if another_wave else folder(speaker.name, mode),
    )
    estimate = Estimate(settings)
    dollars = functools.partial(estimate.stories, mode, wave)
    return judged(cell, settings, JUDGE, dollars, estimate.draws(mode)[wave])


def _pilot(settings: Settings, first: dict[tuple[Speaker, str], Cell]) -> Cell:
    rubrics = [f"{STORIES}.{mode}.rubric" for mode in settings.transfer.stories.modes]
    cell = Cell(
        "judge_pilot",
        "personarig.transfer.pilots:judge_pilot",
        "stories",
        reads=["transfer.pilot", f"{STORIES}.parser", *rubrics],
        values={"judge": "stories"},
        inputs=grouped("stories", {f"{mode}/{one.name}": cell for (one, mode), cell in first.items()}),
        show="transfer",
    )
    return judged(
        cell, settings, JUDGE, lambda: 0.0, settings.transfer.pilot.draws
    )  # the bulk's estimate covers it
