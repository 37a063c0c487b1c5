"""The transfer study's stages: what each cell reads, and which cells feed it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from personarig.sources.settings import QuestionSource
from personarig.store.graph import Cell, grouped
from personarig.transfer.settings import Speaker

if TYPE_CHECKING:
    from personarig.settings import Settings

COUNT, RESERVED = "transfer.conversations.count", "transfer.conversations.reserved"


def cells(settings: Settings) -> list[Cell]:
    study = settings.transfer
    conversations = Cell(
        "conversations",
        "personarig.transfer.conversations:conversations",
        reads=[
            COUNT,
            *(f"transfer.conversations.{name}" for name in ["surplus", *QuestionSource.model_fields]),
        ],
        show="transfer/conversations",
    )
    reference = Cell(
        "generate_reference",
        "personarig.transfer.reference:generate_reference",
        reads=["model", "engine", COUNT, "transfer.reference"],
        inputs={"pool": conversations},
        uses={"pool": ["pool.parquet"]},
        gpu=True,
        show="transfer/conversations",
    )
    stories = {speaker.name: _stories(speaker, reference) for speaker in (study.assistant, *study.characters)}
    activations = {name: _activations(name, cell) for name, cell in stories.items()}
    freeze = _freeze(settings, stories)
    fits = {
        character.name: Cell(
            "fit_maps",
            "personarig.transfer.fit:fit_maps",
            character.name,
            values={"name": character.name},
            inputs={
                "freeze": freeze,
                "source": activations[study.assistant.name],
                "target": activations[character.name],
            },
            show=f"transfer/characters/{character.name}",
        )
        for character in study.characters
    }
    ladders = Cell(
        "ladders", "personarig.transfer.gather:ladders", inputs={"freeze": freeze, **grouped("fit", fits)}
    )
    verdicts = Cell(
        "transfer_verdicts",
        "personarig.transfer.verdicts:verdicts",
        inputs={"freeze": freeze, "ladders": ladders},
        show="transfer",
    )
    figures = Cell(
        "transfer_figures",
        "personarig.transfer.draw:figures",
        inputs={"verdicts": verdicts},
        show="transfer/figures",
    )
    return [*stories.values(), *activations.values(), verdicts, figures]


def _stories(speaker: Speaker, reference: Cell) -> Cell:
    generated = Cell(
        "generate_stories",
        "personarig.transfer.stories:generate_stories",
        speaker.name,
        reads=["model", "engine", "transfer.stories"],
        values={"name": speaker.name, "description": speaker.description},
        inputs={"conversations": reference},
        gpu=True,
    )
    return Cell(
        "judge_stories",
        "personarig.transfer.story_gate:judge_stories",
        speaker.name,
        reads=["transfer.floors.reply_chars"],
        inputs={"stories": generated},
        show=f"transfer/characters/{speaker.name}",
    )


def _activations(name: str, stories: Cell) -> Cell:
    return Cell(
        "capture_activations",
        "personarig.transfer.capture:capture_activations",
        name,
        reads=["model", "engine.dtype", "transfer.capture"],
        inputs={"stories": stories},
        gpu=True,
        show=f"transfer/characters/{name}",
    )


def _freeze(settings: Settings, stories: dict[str, Cell]) -> Cell:
    study = settings.transfer
    local = study.axis.judge.backend == "local"
    judging = ["transfer.axis.judge", "transfer.axis.rubric", RESERVED, *["engine.dtype"] * local]
    judge = {"transfer.axis.judge.model": study.axis.judge.model or settings.model}
    judged = {character.name: stories[character.name] for character in study.characters}
    pilot = Cell(
        "judge_pilot",
        "personarig.transfer.axis:judge_pilot",
        reads=[*judging, "transfer.axis.pilot_items"],
        overrides=judge,
        inputs=grouped("stories", judged),
        gpu=local,
        show="transfer",
    )
    ratings = {
        name: Cell(
            "judge_axis",
            "personarig.transfer.axis:judge_axis",
            name,
            reads=[*judging, "transfer.axis.draws"],
            overrides=judge,
            inputs={"stories": cell, "pilot": pilot},
            uses={"pilot": []},  # it only has to pass first
            gpu=local,
            show=f"transfer/characters/{name}",
        )
        for name, cell in judged.items()
    }
    decisive = [
        "assistant",
        "characters",
        "stories.seed",
        "axis.draws",
        "floors",
        "capture",
        "fit",
        "verdict",
    ]
    return Cell(
        "freeze_axis",
        "personarig.transfer.freeze:freeze_axis",
        reads=[*judging, *(f"transfer.{name}" for name in decisive)],
        overrides=judge,
        inputs=grouped("ratings", ratings) | grouped("stories", stories),
        show="transfer",
    )
