"""A scored sweep in memory: what the analysis and the figures read."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

ANCHOR = "anchor"


@dataclass(frozen=True)
class Criteria:
    """The contents of analysis.json. The defaults describe the published study."""

    recipe: str = "published"
    answers: Sequence[str] = ("frozen",)  # the first kind decides the verdict
    smallest_effect: float = 1.0
    implant_bar: float = 5.0
    saturation_logprob: float = -0.1
    saturation_top_rate: float = 0.92
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Cell:
    name: str
    knob: str
    settings: dict[str, str]  # its row of cells.csv
    source: str
    positives: list[str]
    negatives: list[str]


@dataclass(frozen=True)
class Axis:
    """The anchor and one knob's cells, by ascending level."""

    name: str
    knob: str
    cells: list[int]  # positions in the sweep
    levels: list[float]  # 0 for the anchor and 1 for the other cell, where the knob is not a number
    labels: list[str]  # the levels as written


@dataclass(frozen=True)
class Scores:
    """One kind of answer. Each column is (n_cells, n_seeds, n_personas, n_questions)."""

    seeds: list[str]
    personas: list[str]
    columns: dict[str, np.ndarray]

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
class Sweep:
    criteria: Criteria
    cells: list[Cell]
    axes: list[Axis]
    sets: dict[str, list[str]]  # "clean", and "held_out" and "panel", in the order that the bootstrap uses
    scores: dict[str, Scores]  # by kind of answer
    trajectories: pd.DataFrame | None
    distances: pd.DataFrame | None
    # Only the published tables have these three.
    base_grid: np.ndarray | None  # (n_personas, n_questions), where the scores are means over questions
    canned_means: np.ndarray | None  # (n_cells,)
    synthetic: Scores | None

    @property
    def anchor(self) -> int:
        return [cell.knob for cell in self.cells].index(ANCHOR)

    @property
    def clean(self) -> list[str]:
        return self.sets["clean"]

    @property
    def deciding_answers(self) -> str:
        return self.criteria.answers[0]

    @property
    def deciding_scores(self) -> Scores:
        return self.scores[self.deciding_answers]
