"""A scored sweep in memory: what the analysis and the figures read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from personarig.leakage.reads.criteria import Criteria
from personarig.leakage.reads.design import Axis, Cell, find_anchor

LOGPROB, MARGIN = "delta_logprob", "delta_margin"


class View(NamedTuple):
    """When in training the adapters were scored, and on which kind of answer."""

    at: str
    answers: str


@dataclass(frozen=True)
class Scores:
    """One view. Each column is (n_cells, n_seeds, n_personas, n_questions)."""

    seeds: list[str]
    personas: list[str]
    columns: dict[str, np.ndarray]

    @property
    def measures(self) -> list[str]:
        return [measure for measure in (LOGPROB, MARGIN) if measure in self.columns]

    def over(self, column: str, personas: Sequence[str]) -> np.ndarray:
        """One column, for these personas in this order."""
        return self.columns[column][:, :, [self.personas.index(persona) for persona in personas]]

    def run_means(self, column: str, personas: Sequence[str]) -> np.ndarray:
        """Returns (n_cells, n_seeds)."""
        return self.over(column, personas).mean(axis=(2, 3))

    def persona_means(self, column: str, personas: Sequence[str]) -> np.ndarray:
        """Returns (n_cells, len(personas))."""
        return self.over(column, personas).mean(axis=(1, 3))

    def source_means(self, column: str, cells: Sequence[Cell]) -> np.ndarray:
        """Each run's mean for its own cell's source, which may be a knob. Returns (n_cells, n_seeds)."""
        return np.stack([self.run_means(column, [cell.source])[index] for index, cell in enumerate(cells)])


@dataclass(frozen=True)
class Strength:
    """The two steps that matched strength blends. Arrays are (n_cells, n_seeds), NaN where not reached."""

    reached: np.ndarray
    before: np.ndarray  # the implant strength, in nats
    after: np.ndarray
    step: np.ndarray  # blended


@dataclass(frozen=True)
class Sweep:
    criteria: Criteria
    cells: list[Cell]
    axes: list[Axis]
    sets: dict[str, list[str]]  # "clean", and "held_out" and "panel", in the order that the bootstrap uses
    scores: dict[View, Scores]  # the first decides the verdict
    strength: Strength | None
    controls: dict[str, dict[str, Scores]]  # by name and kind of answer, each as one cell with one seed
    trajectories: pd.DataFrame | None
    distances: pd.DataFrame | None
    # Only the published tables have these three.
    base_grid: np.ndarray | None  # (n_personas, n_questions), where the scores are means over questions
    canned_means: np.ndarray | None  # (n_cells,)
    synthetic: Scores | None

    @property
    def anchor(self) -> int:
        return find_anchor(self.cells)

    @property
    def clean(self) -> list[str]:
        return self.sets["clean"]

    @property
    def deciding(self) -> View:
        return next(iter(self.scores))

    @property
    def deciding_scores(self) -> Scores:
        return self.scores[self.deciding]
