"""The leakage study's stages: what each cell reads, and which cells feed it."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

from personarig import work
from personarig.leakage.knobs import Design
from personarig.leakage.runs import (
    EVALUATION,
    GENERATION,
    IN_VALUES,
    MODEL,
    Answers,
    Run,
    probed_held_out,
    readings,
)
from personarig.leakage.settings import NO_SYSTEM, LeakageSettings
from personarig.store.graph import Cell, Work, grouped

if TYPE_CHECKING:
    from personarig.settings import Settings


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
    answers = Answers(
        train={name: _frozen(study, "train", name, prompt, questions) for name, prompt in roster.items()},
        eval={name: _frozen(study, "eval", name, prompt, questions) for name, prompt in prompts.items()},
        canned={split: _canned(settings, split, questions) for split in ("train", "eval")},
        markers=sorted({design.levels["marker"] for design in study.designs}),
    )
    centroids = Cell(
        "capture_centroids",
        "personarig.leakage.centroids:capture_centroids",
        reads=[*MODEL, *EVALUATION, "leakage.centroids"],
        values={"markers": answers.markers},
        inputs=grouped("eval", answers.eval),
        gpu=True,
        work=work.reading(len(prompts) * study.questions.eval, 0),
        show="leakage",
    )
    sweeps = [cell for recipe in study.recipes for cell in _sweep(study, recipe, answers, centroids)]
    return [questions, *answers.train.values(), *answers.eval.values(), centroids, *sweeps]


def _answering(study: LeakageSettings, split: str) -> Work:
    return work.generating(
        getattr(study.questions, split) * (1 + study.questions.reserve), study.answers.max_tokens
    )


def _frozen(study: LeakageSettings, split: str, persona: str, prompt: str | None, questions: Cell) -> Cell:
    return Cell(
        f"generate_r_{split}",
        "personarig.leakage.answers:generate_answers",
        persona,
        reads=GENERATION,
        values={"split": split, "prompt": prompt},
        inputs={"questions": questions},
        uses={"questions": [f"{split}.parquet"]},
        gpu=True,
        work=_answering(study, split),
        show=f"leakage/r_{split}/{persona}",
    )


def _canned(settings: Settings, split: str, questions: Cell) -> Cell:
    spec = settings.leakage.canned
    return Cell(
        "generate_canned",
        "personarig.leakage." + ("canned:read_canned" if spec.source else "answers:generate_answers"),
        split,
        reads=["leakage.canned"] if spec.source else GENERATION,
        overrides={"model": spec.model} if spec.model else {},
        values={"split": split, "prompt": None},
        inputs={"questions": questions},
        uses={"questions": [f"{split}.parquet"]},
        gpu=not spec.source,
        work=Work() if spec.source else _answering(settings.leakage, split),
        show=f"leakage/canned/{split}",
    )


def _sweep(study: LeakageSettings, recipe: str, answers: Answers, centroids: Cell) -> list[Cell]:
    folder = "leakage" if recipe == study.recipes[0] else f"leakage/{recipe}"
    chosen, moments = getattr(study, recipe), readings(study, recipe)
    runs = [Run(study, answers, recipe, design, seed) for design in study.designs for seed in chosen.seeds]
    anchor = next(run for run in runs if not run.design.changed)
    adapters = [(at, inner) for at in moments for inner in moments[at]]
    measured: dict[str, Cell] = {}
    for run in runs:
        adapter = run.adapter(folder)
        measured[f"adapter/{run.design.name}/{run.seed}"] = adapter
        for (at, inner), kind in itertools.product(adapters, chosen.answers):
            label = f"scores/{run.design.name}/{run.seed}/{kind}/{at}/{inner}"
            measured[label] = run.scores(adapter, inner, kind, folder)
    for control in study.default.controls if recipe == "default" else ():
        run = anchor.as_control(control)
        adapter = run.adapter(folder)
        for kind in chosen.answers:
            measured[f"controls/{control}/{run.seed}/{kind}/end/"] = run.scores(adapter, "", kind, folder)
    varied = list(dict.fromkeys(knob for design in study.designs for knob in design.changed))
    verdicts = Cell(
        "leakage_verdicts",
        "personarig.leakage.verdicts:verdicts",
        recipe,
        reads=["engine.dtype", "leakage.analysis", "leakage.answers", f"leakage.{recipe}.answers"],
        values={
            "recipe": recipe,
            "cells": [_described(study, design, varied) for design in study.designs],
            "knobs": varied,
            "at": list(moments),
            "target": study.default.strength.target if "strength" in moments else None,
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
    pilots = (
        _pilot(study, measured[f"adapter/{anchor.design.name}/{anchor.seed}"]) if recipe == "default" else []
    )
    return [*measured.values(), *pilots, verdicts, figures]


def _described(study: LeakageSettings, design: Design, varied: list[str]) -> dict[str, object]:
    positives, negatives = study.cast(design)
    return {
        "name": design.name,
        "knob": "+".join(design.changed) or "anchor",
        "levels": {knob: design.levels[knob] for knob in (*IN_VALUES, "no_system_rows", *varied)},
        "positives": positives,
        "negatives": negatives,
    }


def _pilot(study: LeakageSettings, anchor: Cell) -> list[Cell]:
    """It reads the sweep's own first run, so nothing is trained twice."""
    clean = [name for name in probed_held_out(study) if name in study.clean()]
    pilot = Cell(
        "pilot_verdict",
        "personarig.leakage.pilot:pilot_verdict",
        values={"source": study.anchor_design.levels["source"], "clean": clean},
        inputs={"adapter": anchor},
        uses={"adapter": ["trajectory.parquet"]},
        show="leakage/pilot",
    )
    return [pilot] if study.trajectory.every and clean and not study.default.strength.stop else []
