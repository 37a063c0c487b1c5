"""The leakage study's stages: what each cell reads, and which cells feed it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from personarig.leakage.settings import NO_SYSTEM, LeakageSettings, SweepCell
from personarig.store.graph import Cell, grouped

if TYPE_CHECKING:
    from personarig.settings import Settings

MODEL = ("model", "engine.dtype")
GENERATION = ("model", "engine", "leakage.answers.max_tokens")
USABLE = ("leakage.marker", "leakage.answers.keep_capped")  # these decide which questions are dropped
EVALUATION = (*USABLE, "leakage.questions.eval")
ADAPTER_ALONE = {"adapter": ["adapter_config.json", "adapter_model.safetensors"]}


def cells(settings: Settings) -> list[Cell]:
    study = settings.leakage
    questions = Cell(
        "questions",
        "personarig.leakage.questions:questions",
        reads=["leakage.questions"],
        show="leakage/questions",
    )
    prompts = {persona.name: persona.prompt for persona in study.personas}
    # Every listed persona answers, used or not, so that a new cell changes no other cell's questions.
    roster = {name: prompts[name] for name in study.positives + study.negatives} | {NO_SYSTEM: None}
    r_train = {name: _frozen_answers("train", name, prompt, questions) for name, prompt in roster.items()}
    r_eval = {name: _frozen_answers("eval", name, prompt, questions) for name, prompt in prompts.items()}
    centroids = Cell(
        "capture_centroids",
        "personarig.leakage.centroids:capture_centroids",
        reads=[*MODEL, *EVALUATION, "leakage.centroids"],
        inputs=grouped("eval", r_eval),
        gpu=True,
        show="leakage",
    )
    sweeps = [_sweep(study, recipe, r_train, r_eval, centroids) for recipe in study.recipes]
    return [questions, *r_train.values(), *r_eval.values(), centroids, *(cell for s in sweeps for cell in s)]


def _frozen_answers(split: str, persona: str, prompt: str | None, questions: Cell) -> Cell:
    return Cell(
        f"generate_r_{split}",
        "personarig.leakage.answers:generate_answers",
        persona,
        reads=GENERATION,
        values={"split": split, "prompt": prompt},
        inputs={"questions": questions},
        uses={"questions": [f"{split}.parquet"]},
        gpu=True,
        show=f"leakage/r_{split}/{persona}",
    )


def _sweep(
    study: LeakageSettings, recipe: str, r_train: dict[str, Cell], r_eval: dict[str, Cell], centroids: Cell
) -> list[Cell]:
    folder = "leakage" if recipe == study.recipes[0] else f"leakage/{recipe}"
    chosen = getattr(study, recipe)
    measured: dict[str, Cell] = {}
    for cell in study.cells:
        for seed in chosen.seeds:
            run = f"{cell.name}-seed{seed}"
            adapter = _adapter(study, recipe, cell, seed, r_train, r_eval, f"{folder}/adapters/{run}")
            measured[f"adapter/{cell.name}/{seed}"] = adapter
            for kind in chosen.answers:
                scores = _scores(recipe, kind, adapter, r_eval, f"{folder}/scores/{run}")
                measured[f"scores/{cell.name}/{seed}/{kind}"] = scores
    verdicts = Cell(
        "leakage_verdicts",
        "personarig.leakage.verdicts:verdicts",
        recipe,
        reads=["leakage.analysis", "leakage.answers", "leakage.no_system_rows", f"leakage.{recipe}"],
        values={
            "recipe": recipe,
            "cells": [_design(study, cell) for cell in study.cells],
            "personas": study.personas,
            "clean": study.clean(),
        },
        inputs={**measured, "centroids": centroids},
        uses={"adapter": ["training.json", "trajectory.parquet"]},
        show=folder,
    )
    figures = Cell(
        "leakage_figures",
        "personarig.leakage.draw:figures",
        recipe,
        inputs={"verdicts": verdicts},
        show=f"{folder}/figures",
    )
    return [*measured.values(), verdicts, figures]


def _design(study: LeakageSettings, cell: SweepCell) -> dict[str, object]:
    positives, negatives = study.cast(cell)
    knob = next(iter(cell.changes(study.anchor)), "anchor")
    return {
        "name": cell.name,
        "knob": knob,
        **dict(study.levels(cell)),
        "positives": positives,
        "negatives": negatives,
    }


def _adapter(
    study: LeakageSettings,
    recipe: str,
    cell: SweepCell,
    seed: int,
    r_train: dict[str, Cell],
    r_eval: dict[str, Cell],
    folder: str,
) -> Cell:
    levels, (positives, negatives) = study.levels(cell), study.cast(cell)
    unlisted = [name for name in r_eval if name not in r_train]
    probed = [
        positives[0],
        *study.negatives[: study.trajectory.negatives],
        *unlisted[: study.trajectory.held_out],
    ]
    budget = "leakage.default.steps" if recipe == "default" else "leakage.published.epochs"
    data = ["leakage.questions.train", "leakage.no_system_rows", *USABLE]
    return Cell(
        "train_adapter",
        "personarig.leakage.train:train_adapter",
        f"{recipe}-{cell.name}-seed{seed}",
        reads=[*MODEL, *data, "leakage.lora", "leakage.train", "leakage.trajectory", budget],
        values={
            "recipe": recipe,
            "seed": seed,
            "positives": positives,
            "negatives": negatives,
            "pos_rows": levels.pos_rows,
            "neg_rows": levels.neg_rows,
            "no_system": NO_SYSTEM,
        },
        inputs=grouped("train", r_train)
        | grouped("probe", {name: r_eval[name] for name in probed if study.trajectory.every}),
        gpu=True,
        show=folder,
    )


def _scores(recipe: str, kind: str, adapter: Cell, r_eval: dict[str, Cell], folder: str) -> Cell:
    answers = grouped("eval", r_eval)
    if kind == "own":
        own = Cell(
            "generate_own",
            "personarig.leakage.own:generate_own",
            adapter.name,
            reads=[*GENERATION, *EVALUATION],
            inputs={"adapter": adapter, **answers},
            uses=ADAPTER_ALONE,
            gpu=True,
            show=folder,
        )
        answers = {"own": own}
    return Cell(
        "score_marker",
        "personarig.leakage.score:score_marker",
        f"{adapter.name}-{kind}",
        reads=[*MODEL, *EVALUATION],
        values={"recipe": recipe},
        inputs={"adapter": adapter, **answers},
        uses=ADAPTER_ALONE,
        gpu=True,
        show=f"{folder}/{kind}",
    )
