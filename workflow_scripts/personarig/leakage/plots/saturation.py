"""The heat map of each persona's trained log-prob in each cell."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from personarig.leakage.plots.panels import cell_title
from personarig.leakage.prose.phrases import number, where
from personarig.leakage.reads.design import Cell
from personarig.leakage.reads.readings import Reading
from personarig.leakage.reads.sweep import Sweep
from personarig.report.style import RED, Captioned


def saturation(sweep: Sweep, readings: list[Reading]) -> Captioned:
    reading = readings[0]
    scores, limit = sweep.deciding_scores, sweep.criteria.saturation_logprob
    others = [persona for persona in scores.personas if persona not in sweep.clean]
    others.sort(key=lambda persona: persona in sweep.sets["panel"])  # the source first
    personas = [*others, *sweep.clean]
    logprob = scores.persona_means("trained_logprob", personas).T
    titles = [_narrow_title(cell) for cell in sweep.cells]
    names = [f"{name} (held out)" if name in sweep.clean else name for name in personas]
    figure = Figure(figsize=_heat_map_size(titles, names))
    panel = figure.subplots()
    scale = Normalize(min(logprob.min(), limit - 5), limit)
    colours = colormaps["Blues"].with_extremes(over=RED)
    tiles = panel.pcolormesh(logprob, cmap=colours, norm=scale, edgecolors="white", linewidth=0.5)
    for (row, column), value in np.ndenumerate(logprob):
        text = number(value, decimals=1) + _training_role(sweep.cells[column], personas[row])
        ink = "white" if scale(value) > 0.6 else "black"
        panel.text(
            column + 0.5, row + 0.5, text, ha="center", va="center", fontsize=8, color=ink, in_layout=False
        )
    _label_heat_map(panel, titles, names, len(others), reading.gates.saturated)
    bar = figure.colorbar(tiles, extend="max", fraction=0.2 / figure.get_figwidth(), aspect=25, pad=0.02)
    bar.set_label(f"log-prob (nats); orange: above {number(limit)}")
    caption = (
        f"The marker's log-prob after training, {where(sweep, reading.view)}, averaged over seeds and "
        "questions. Orange tiles are at the ceiling; pos and neg mark the personas that a cell trains with "
        "and without the marker. No cell trains on the personas below the line. A run is saturated when "
        f"their mean log-prob is above {number(limit)} and the marker is their top token in at least "
        f"{sweep.criteria.saturation_top_rate:.0%} of slots."
    )
    rows = [
        {
            "cell": cell.name,
            "persona": persona,
            "role": "held_out" if persona in sweep.clean else _training_role(cell, persona).strip(),
            "trained_logprob": logprob[row, column],
            "saturated_runs": reading.gates.saturated[column].sum(),
        }
        for column, cell in enumerate(sweep.cells)
        for row, persona in enumerate(personas)
    ]
    return Captioned(figure, caption, pd.DataFrame(rows))


def _narrow_title(cell: Cell) -> str:
    wrapper = textwrap.TextWrapper(16, break_long_words=False, break_on_hyphens=False)
    return "\n".join(map(wrapper.fill, cell_title(cell).splitlines()))


def _training_role(cell: Cell, persona: str) -> str:
    return " pos" if persona in cell.positives else " neg" if persona in cell.negatives else ""


def _heat_map_size(titles: list[str], personas: list[str]) -> tuple[float, float]:
    """In inches, with room for the longest labels."""
    longest_title = max(len(line) for title in titles for line in title.splitlines())
    tile_width = max(0.062 * longest_title + 0.08, 1.0)
    most_lines = max(len(title.splitlines()) for title in titles)
    margins = 0.07 * max(map(len, personas)) + 1.6
    return tile_width * len(titles) + margins, max(0.27 * len(personas) + 0.8 + 0.14 * most_lines, 3.2)


def _label_heat_map(
    panel: Axes, titles: list[str], personas: list[str], first_clean: int, saturated: np.ndarray
) -> None:
    centres = np.arange(len(titles)) + 0.5
    panel.set_yticks(np.arange(len(personas)) + 0.5, personas)
    panel.invert_yaxis()
    panel.axhline(first_clean, color="black", linewidth=1.5)
    panel.set_xticks(centres, [f"{runs.sum()} of {len(runs)}" for runs in saturated])
    panel.set_xlabel("saturated runs")
    for label, runs in zip(panel.get_xticklabels(), saturated, strict=True):
        if runs.any():
            label.set(color=RED, fontweight="bold")
    top = panel.secondary_xaxis("top")
    top.set_xticks(centres, titles, fontsize=8)
    for side in (panel, top):
        side.tick_params(length=0)
        side.spines[:].set_visible(False)
