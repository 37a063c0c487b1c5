"""The cells that train one adapter and score it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from personarig import work
from personarig.engine.origin import ADAPTER_FILES
from personarig.leakage import knobs
from personarig.leakage.knobs import Design
from personarig.leakage.names import ControlName
from personarig.leakage.settings import NO_SYSTEM, LeakageSettings
from personarig.store.graph import Cell, Work, grouped

MODEL = ("model", "engine.dtype")
GENERATION = ("model", "engine", "leakage.answers.max_tokens")
EVALUATION = ("leakage.answers.keep_capped", "leakage.questions.eval")
IN_VALUES = ("pos_rows", "pos_personas", "neg_rows", "neg_personas")  # so that only a cell's own levels count
CONTROLS: dict[ControlName, dict[str, Any]] = {
    "untrained": {"steps": 0},
    "positives_only": {"neg_personas": 0, "no_system_rows": 0},
    "inert_negatives": {"penalty": 0.0},
}


@dataclass(frozen=True)
class Answers:
    """The cells of stored answers, which all runs share."""

    train: Mapping[str, Cell]  # frozen, by persona
    eval: Mapping[str, Cell]
    canned: Mapping[str, Cell]  # by split
    markers: list[str]


def probed_held_out(study: LeakageSettings) -> list[str]:
    """They are chosen among the unlisted personas, so that a new cell changes no other's probe."""
    listed = study.positives + study.negatives
    return [one.name for one in study.personas if one.name not in listed][: study.trajectory.held_out]


def readings(study: LeakageSettings, recipe: str) -> dict[str, list[str]]:
    """Each moment at which runs are compared, with its adapters' folders. The first decides the verdict."""
    if recipe == "published":
        return {"end": [""]}
    strength = study.default.strength
    return {
        **({"strength": ["strength_before", "strength_after"]} if strength.target else {}),
        **({} if strength.stop else {"end": [""]}),
        **{f"step_{step}": [f"step_{step}"] for step in sorted(study.default.checkpoints)},
    }


@dataclass(frozen=True)
class Run:
    study: LeakageSettings
    answers: Answers
    recipe: str
    design: Design
    seed: int
    control: ControlName | None = None

    def as_control(self, control: ControlName) -> Run:
        design = Design(f"control-{control}", {**self.design.levels, **CONTROLS[control]}, [])
        return replace(self, design=design, control=control)

    @property
    def name(self) -> str:
        return f"{self.design.name}-seed{self.seed}"

    @property
    def _evaluation_inputs(self) -> dict[str, Cell]:
        canned = "canned" in getattr(self.study, self.recipe).answers
        return grouped("eval", self.answers.eval) | (
            {"canned_eval": self.answers.canned["eval"]} if canned else {}
        )

    def adapter(self, folder: str) -> Cell:
        study, levels, (positives, negatives) = self.study, self.design.levels, self.study.cast(self.design)
        left_out = {*IN_VALUES, *knobs.BUDGETS.values()} - {knobs.BUDGETS[self.recipe]}
        overrides = {
            f"leakage.{name}": levels[knob] for knob, name in knobs.SETTINGS.items() if knob not in left_out
        }
        reads = [
            *MODEL,
            "leakage.questions.train",
            "leakage.answers.keep_capped",
            "leakage.train",
            "leakage.trajectory",
        ]
        inputs = grouped("train", self.answers.train)
        # Every cell drops the same questions, or a knob would change the sample too.
        if any(design.levels["train_on"] == "canned" for design in study.designs):
            inputs["canned_train"] = self.answers.canned["train"]
        if study.trajectory.every:
            probed = [positives[0], *study.negatives[: study.trajectory.negatives], *probed_held_out(study)]
            inputs |= grouped("probe", {name: self.answers.eval[name] for name in probed})
        values: dict[str, object] = {"checkpoints": [], "target": None, "stop": False}
        if self.recipe == "default" and not self.control:
            values = {"checkpoints": sorted(study.default.checkpoints), **dict(study.default.strength)}
        if values["target"]:
            reads, inputs = [*reads, *EVALUATION], inputs | self._evaluation_inputs
        values |= {
            "markers": self.answers.markers,
            "recipe": self.recipe,
            "seed": self.seed,
            "positives": positives,
            "negatives": negatives,
            "pos_rows": levels["pos_rows"],
            "neg_rows": levels["neg_rows"],
            "no_system": NO_SYSTEM,
            "inert": self.recipe == "published" or self.control == "inert_negatives",
        }
        return Cell(
            "train_adapter",
            "personarig.leakage.train:train_adapter",
            f"{self.recipe}-{self.name}",
            reads=reads,
            overrides=overrides,
            values=values,
            inputs=inputs,
            gpu=True,
            work=self._training_work(),
            show=f"{folder}/adapters/{self.name}",
        )

    def _training_work(self) -> Work:
        levels = self.design.levels
        rows = levels["steps"] * levels["rows_per_step"]
        if self.recipe == "published":
            listed = sum(levels[f"{side}_rows"] * levels[f"{side}_personas"] for side in ("pos", "neg"))
            rows = levels["epochs"] * (listed + levels["no_system_rows"])
        adapters = sum(map(len, readings(self.study, self.recipe).values()))
        return work.training(rows, self.study.answers.max_tokens, levels["rank"], adapters)

    def scores(self, adapter: Cell, inner: str, kind: str, folder: str) -> Cell:
        """Of the adapter that is in the folder `inner` of that cell's result."""
        name, show = "-".join(filter(None, [adapter.name, inner])), f"{folder}/scores/{self.name}/{inner}"
        shared: dict[str, Any] = {
            "overrides": {"leakage.marker": self.design.levels["marker"]},
            "uses": {"adapter": [f"{inner}/{file}".lstrip("/") for file in ADAPTER_FILES]},
            "gpu": True,
        }
        values: dict[str, object] = {"adapter": inner, "markers": self.answers.markers}
        answers = self._evaluation_inputs
        rows, max_tokens = len(self.answers.eval) * self.study.questions.eval, self.study.answers.max_tokens
        if kind == "own":
            own = Cell(
                "generate_own",
                "personarig.leakage.own:generate_own",
                name,
                reads=[*GENERATION, *EVALUATION],
                values=values,
                inputs={"adapter": adapter, **answers},
                work=work.generating(rows, max_tokens),
                show=show,
                **shared,
            )
            answers = {"own": own}
        trained = not inner and self.control != "untrained"  # a first step under warm-up changes nothing
        return Cell(
            "score_marker",
            "personarig.leakage.score:score_marker",
            f"{name}-{kind}",
            reads=[*MODEL, *EVALUATION, "leakage.kl"],
            values={**values, "recipe": self.recipe, "kind": kind, "trained": trained},
            inputs={"adapter": adapter, **answers},
            work=work.reading(2 * rows, max_tokens),  # with the adapter on and off
            show=f"{show}/{kind}",
            **shared,
        )
