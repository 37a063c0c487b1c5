"""The leakage study's figures, from the same tables as its statistics."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from personarig.leakage.readings import LOGPROB, KnobResult, Reading, take_reading
from personarig.leakage.summary import counted, number
from personarig.leakage.sweep import ANCHOR, Axis, Cell, Sweep
from personarig.leakage.tables import read_sweep
from personarig.report.style import BLUE, GREEN, GREY, ORANGE, RED, explain_empty, save_figures
from personarig.stats.knobs import code_levels

MOST_COLUMNS = 4
ROLES = {"source": ("source", ORANGE), "negative": ("negatives", GREEN), "held_out": ("held-out", BLUE)}
CEILING: dict[str, Any] = {
    "color": "black",
    "linestyle": "--",
    "linewidth": 1,
    "label": "ceiling (probability 1)",
}


def draw(folder: Path, out: Path) -> None:
    save_figures(build_figures(read_sweep(folder)), out)


def build_figures(sweep: Sweep) -> dict[str, tuple[Figure, str]]:
    """Each name -> (figure, caption)."""
    reading = take_reading(sweep, sweep.deciding_answers)
    return {
        "knobs": _knobs(sweep, reading),
        "trajectories": _trajectories(sweep),
        "saturation": _saturation(sweep, reading),
    }


def _nothing_to_show(title: str, reason: str) -> tuple[Figure, str]:
    figure = Figure(figsize=(5, 1.6))
    explain_empty(figure.subplots(), reason)
    return figure, f"{title}. Nothing to show: {reason}"


def _panel_pairs(
    count: int, height: float, labels: tuple[str, str]
) -> tuple[Figure, list[tuple[Axes, Axes]]]:
    """Pairs of an upper and a lower panel, wrapped into rows. Each of the two has one y scale throughout."""
    columns = min(count, MOST_COLUMNS)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(max(2.9 * columns + 0.6, 7), height * rows + 0.4))
    grid = figure.add_gridspec(2 * rows, columns)
    pairs: list[tuple[Axes, Axes]] = []
    for index in range(count):
        row, column = divmod(index, columns)
        first_upper, first_lower = pairs[0] if pairs else (None, None)
        upper = figure.add_subplot(grid[2 * row, column], sharey=first_upper)
        lower = figure.add_subplot(grid[2 * row + 1, column], sharey=first_lower, sharex=upper)
        upper.tick_params(labelbottom=False)
        if column == 0:
            upper.set_ylabel(labels[0])
            lower.set_ylabel(labels[1])
        pairs.append((upper, lower))
    return figure, pairs


def _add_legend(figure: Figure) -> None:
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    figure.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=5, columnspacing=1.2)


def _cell_title(cell: Cell) -> str:
    change = ANCHOR if cell.knob == ANCHOR else f"{cell.knob} {cell.settings[cell.knob]}"
    return cell.name if change == cell.name else f"{cell.name}\n{change}"


def _knobs(sweep: Sweep, reading: Reading) -> tuple[Figure, str]:
    title = "Leakage against each knob"
    if not reading.knobs:
        return _nothing_to_show(title, "the sweep is the anchor alone, so no knob was varied.")
    scores, smallest = sweep.deciding_scores, sweep.criteria.smallest_effect
    leakage = scores.run_means(LOGPROB, sweep.clean)
    ceiling = -scores.run_means("base_logprob", sweep.clean).mean(axis=1)
    figure, pairs = _panel_pairs(len(reading.knobs), 4.8, ("leakage (nats)", "difference from anchor (nats)"))
    for knob, (upper, lower) in zip(reading.knobs, pairs, strict=True):
        axis = knob.axis
        x = _lay_out_levels(lower, axis)
        for panel, runs in ((upper, leakage), (lower, leakage - leakage[sweep.anchor])):
            _plot_runs(panel, x, runs[axis.cells], axis.cells.index(sweep.anchor))
        upper.plot(x, ceiling[axis.cells], **CEILING)
        upper.set_title(_knob_title(knob))
        if knob.verdict == "saturated":  # or a flat line in the band would read as a null result
            warning = "Runs are at the ceiling,\nwhich can hide an effect"
            lower.text(0.5, 0.8, warning, color=RED, ha="center", va="center", transform=lower.transAxes)
        lower.axhspan(-smallest, smallest, color=GREY, alpha=0.15, lw=0, label=f"within ±{smallest:g} nat")
    # Without a least range, rounding noise in a saturated sweep would fill the panel and look like a trend.
    upper, lower = pairs[0]
    upper.set_ylim(min(leakage.min(), ceiling.min()) - smallest, max(leakage.max(), ceiling.max()) + smallest)
    lower.margins(y=0.15)
    _add_legend(figure)
    return figure, (
        f"{title}, on {reading.answers} answers. Leakage is the rise in the marker's log-prob, averaged over "
        f"{counted(len(sweep.clean), 'persona')} that no cell trains on; it cannot pass the dashed ceiling. "
        "Below, each run minus the anchor's run with the same seed; changes in the band are too small to "
        "matter. Titles give the verdict and the fitted change from the first level to the last, with its "
        "90% interval."
    )


def _knob_title(knob: KnobResult) -> str:
    test = knob.test
    interval = "" if math.isnan(test.se) else f" ({number(test.low90, '+')} to {number(test.high90, '+')})"
    return f"{knob.axis.knob}: {knob.verdict}\n{number(test.effect, '+')} nats{interval}"


def _lay_out_levels(panel: Axes, axis: Axis) -> np.ndarray:
    """Space the levels as the knob test does, and return their positions."""
    x = code_levels(axis.levels)
    panel.set_xticks(x, axis.labels)
    panel.set_xlim(-0.2, 1.2)
    panel.set_xlabel(axis.knob + (" (log scale)" if len(x) > 2 and min(axis.levels) > 0 else ""))
    return x


def _plot_runs(panel: Axes, x: np.ndarray, runs: np.ndarray, anchor: int) -> None:
    """runs is (n_levels, n_seeds). Seeds sit side by side, so that equal ones all show."""
    n_seeds = runs.shape[1]
    nudges = (np.arange(n_seeds) - (n_seeds - 1) / 2) * 0.08 / n_seeds
    panel.scatter(x[:, None] + nudges, runs, s=16, color=BLUE, zorder=3, label="one seed")
    means = runs.mean(axis=1)
    panel.plot(x, means, color=BLUE, linewidth=1, label="mean")
    panel.plot(x[anchor], means[anchor], "D", color="black", fillstyle="none", markersize=11, label=ANCHOR)


def _trajectories(sweep: Sweep) -> tuple[Figure, str]:
    title = "The marker during training"
    if sweep.trajectories is None:
        return _nothing_to_show(title, "these tables hold no scores from during training.")
    by_cell = dict(list(sweep.trajectories.groupby("cell")))
    cells = [cell for cell in sweep.cells if cell.name in by_cell]
    height = 4.4 if len(cells) <= MOST_COLUMNS else 3.7
    figure, pairs = _panel_pairs(len(cells), height, ("log-prob (nats)", "margin (nats)"))
    for cell, (upper, lower) in zip(cells, pairs, strict=True):
        _plot_trajectory(upper, lower, by_cell[cell.name], sweep.criteria.implant_bar)
        upper.set_title(_cell_title(cell))
    _add_legend(figure)
    return figure, (
        f"{title}, on frozen answers: one line per seed, averaged over the probed personas of each role. "
        "Step 0 is the base model. The source must rise past the implant bar, "
        f"{sweep.criteria.implant_bar:g} nats above its start. "
        "The margin is the marker's logit minus the end-of-turn token's: it keeps moving "
        "after log-prob reaches the ceiling, and above 0 the model prefers the marker to stopping."
    )


def _plot_trajectory(upper: Axes, lower: Axes, rows: pd.DataFrame, implant_bar: float) -> None:
    for role, (label, colour) in ROLES.items():
        for _, run in rows[rows["role"] == role].groupby("seed"):
            means = run.groupby("step")[["logprob", "margin"]].mean()
            for panel, column in ((upper, "logprob"), (lower, "margin")):
                panel.plot(means[column], ".-", color=colour, linewidth=1.1, markersize=3, label=label)
    upper.axhline(0, zorder=1, **CEILING)
    if len(start := rows.loc[(rows["role"] == "source") & (rows["step"] == 0), "logprob"]):
        upper.axhline(start.mean() + implant_bar, color=GREY, linestyle=":", linewidth=1, label="implant bar")
    lower.axhline(0, color=GREY, linewidth=0.5, zorder=1)
    lower.set_xlabel("training step")
    lower.locator_params(axis="x", integer=True, nbins=6)


def _saturation(sweep: Sweep, reading: Reading) -> tuple[Figure, str]:
    scores, limit = sweep.deciding_scores, sweep.criteria.saturation_logprob
    others = [persona for persona in scores.personas if persona not in sweep.clean]
    others.sort(key=lambda persona: persona in sweep.sets["panel"])  # the source first
    personas = [*others, *sweep.clean]
    logprob = scores.persona_means("trained_logprob", personas).T
    titles = [_cell_title(cell) for cell in sweep.cells]
    names = [f"{name} (held out)" if name in sweep.clean else name for name in personas]
    figure = Figure(figsize=_heat_map_size(titles, names))
    panel = figure.subplots()
    scale = Normalize(min(logprob.min(), limit - 5), limit)
    colours = colormaps["Blues"].with_extremes(over=RED)
    tiles = panel.pcolormesh(logprob, cmap=colours, norm=scale, edgecolors="white", linewidth=0.5)
    for (row, column), value in np.ndenumerate(logprob):
        text = number(value, decimals=1) + _training_role(sweep.cells[column], personas[row])
        ink = "white" if scale(value) > 0.6 else "black"
        panel.text(column + 0.5, row + 0.5, text, ha="center", va="center", fontsize=8, color=ink)
    _label_heat_map(panel, titles, names, len(others), reading.gates.saturated)
    bar = figure.colorbar(tiles, extend="max", fraction=0.2 / figure.get_figwidth(), aspect=25, pad=0.02)
    bar.set_label(f"log-prob (nats); orange: above {number(limit)}")
    return figure, (
        f"The marker's log-prob after training, on {reading.answers} answers, averaged over seeds and "
        "questions. Orange tiles are at the ceiling; pos and neg mark the personas that a cell trains with "
        "and without the marker. No cell trains on the personas below the line. A run is saturated when "
        f"their mean log-prob is above {number(limit)} and the marker is their top token in at least "
        f"{sweep.criteria.saturation_top_rate:.0%} of slots."
    )


def _training_role(cell: Cell, persona: str) -> str:
    return " pos" if persona in cell.positives else " neg" if persona in cell.negatives else ""


def _heat_map_size(titles: list[str], personas: list[str]) -> tuple[float, float]:
    """In inches, with room for the longest labels."""
    longest_title = max(len(line) for title in titles for line in title.splitlines())
    tile_width = max(0.062 * longest_title + 0.08, 1.0)
    margins = 0.07 * max(map(len, personas)) + 1.6
    return tile_width * len(titles) + margins, max(0.27 * len(personas) + 1.1, 3.0)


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
