"""The parts that the leakage study's figures share."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from personarig.leakage.reads.design import ANCHOR, Cell, level_label
from personarig.leakage.reads.readings import KnobResult
from personarig.report.style import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, SKY, Captioned, explain_empty

MOST_COLUMNS = 4
COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED)
CEILING: dict[str, Any] = {
    "color": "black",
    "linestyle": "--",
    "linewidth": 1,
    "label": "ceiling (probability 1)",
}
FAINT: dict[str, Any] = {"color": GREY, "linewidth": 0.5, "zorder": 1}


def nothing_to_show(title: str, reason: str) -> Captioned:
    figure = Figure(figsize=(5, 1.6))
    explain_empty(figure.subplots(), reason)
    return Captioned(figure, f"{title}. Nothing to show: {reason}", None)


def by_run(cells: Sequence[Cell], seeds: Sequence[str], **columns: np.ndarray) -> pd.DataFrame:
    """A row for each run, from arrays (n_cells, n_seeds)."""
    runs = pd.MultiIndex.from_product([[cell.name for cell in cells], seeds], names=["cell", "seed"])
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, runs).reset_index()


def effect_row(knob: KnobResult) -> dict[str, Any]:
    ends = {"low90": knob.test.low90, "high90": knob.test.high90}
    return {"knob": knob.axis.name, "effect": knob.test.effect, **ends, "verdict": knob.verdict}


def panel_stacks(count: int, height: float, labels: list[str]) -> tuple[Figure, list[list[Axes]]]:
    """Stacks of one panel per y label, wrapped into rows. Each label has one scale throughout."""
    columns, depth = min(count, MOST_COLUMNS), len(labels)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(max(2.9 * columns + 0.6, 7), height * rows + 0.4))
    grid = figure.add_gridspec(depth * rows, columns)
    stacks: list[list[Axes]] = []
    for index in range(count):
        row, column = divmod(index, columns)
        stack: list[Axes] = []
        for level, label in enumerate(labels):
            shared = {"sharey": stacks[0][level] if stacks else None, "sharex": stack[0] if stack else None}
            panel = figure.add_subplot(grid[depth * row + level, column], **shared)
            panel.tick_params(labelbottom=level == depth - 1, labelleft=column == 0)
            panel.set_ylabel(label if column == 0 else "")
            stack.append(panel)
        stacks.append(stack)
    return figure, stacks


def add_legend(figure: Figure) -> None:
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    columns = min(int(figure.get_figwidth() / 1.5), len(entries))
    figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=columns)


def shade_band(panel: Axes, smallest: float, *, upright: bool = True) -> None:
    shade = panel.axhspan if upright else panel.axvspan
    shade(-smallest, smallest, color=GREY, alpha=0.15, lw=0, label=f"within ±{smallest:g} nat")


def level_texts(cell: Cell, knobs: Iterable[str]) -> list[str]:
    return [f"{knob} {level_label(cell.levels[knob])}" for knob in knobs]


def cell_title(cell: Cell, separator: str = "\n") -> str:
    """A name that was made from the levels is long, and adds nothing to them."""
    changes = level_texts(cell, cell.changes) or [ANCHOR]
    made = any(f"{knob}-" in cell.name for knob in cell.levels)
    return separator.join(changes if made else dict.fromkeys([cell.name, *changes]))


def cell_rows(panel: Axes, names: list[str]) -> None:
    """One row per name, from the top down."""
    panel.set_yticks(range(len(names)), names)
    panel.set_ylim(len(names) - 0.5, -0.5)
