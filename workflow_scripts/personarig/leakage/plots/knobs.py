"""Leakage against each knob's levels, with the paired differences below."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from personarig.leakage.plots.panels import (
    CEILING,
    COLOURS,
    add_legend,
    by_run,
    effect_row,
    level_texts,
    nothing_to_show,
    panel_stacks,
    shade_band,
)
from personarig.leakage.prose.phrases import counted, interval, number, where
from personarig.leakage.reads.design import ANCHOR, Axis
from personarig.leakage.reads.readings import KnobResult, Reading
from personarig.leakage.reads.sweep import LOGPROB, Sweep
from personarig.report.style import BLUE, RED, Captioned
from personarig.stats.knobs import code_levels

TITLE = "Leakage against each knob"


def knobs(sweep: Sweep, readings: list[Reading]) -> Captioned:
    reading = readings[0]
    if not reading.knobs:
        return nothing_to_show(TITLE, "the sweep is the anchor alone, so no knob was varied.")
    scores, smallest = sweep.deciding_scores, sweep.criteria.smallest_effect
    leakage = scores.run_means(LOGPROB, sweep.clean)
    ceiling = -scores.run_means("base_logprob", sweep.clean).mean(axis=1)
    most_lines = max(len(axis.by_line) for axis in sweep.axes)
    height = 4.8 + 0.25 * min(most_lines - 1, len(COLOURS))
    figure, stacks = panel_stacks(len(sweep.axes), height, ["leakage (nats)", "paired difference (nats)"])
    for knob, (upper, lower) in zip(reading.knobs, stacks, strict=True):
        _plot_lines(sweep, knob.axis, upper, lower, leakage, ceiling)
        upper.set_title(_title(knob))
        shade_band(lower, smallest)
        if knob.verdict == "saturated":  # or a flat line in the band would read as a null result
            lower.set_title("Runs at the ceiling can hide an effect", color=RED, fontsize=8)
    # Without a least range, rounding noise in a saturated sweep would fill the panel and look like a trend.
    upper, lower = stacks[0]
    upper.set_ylim(min(leakage.min(), ceiling.min()) - smallest, max(leakage.max(), ceiling.max()) + smallest)
    lower.margins(y=0.15)
    add_legend(figure)
    caption = (
        f"{TITLE}, {where(sweep, reading.view)}. Leakage is the rise in the marker's log-prob, averaged over "
        f"{counted(len(sweep.clean), 'persona')} that no cell trains on; it cannot pass the dashed ceiling. "
        + "Each line holds the other knobs fixed. "
        * (most_lines > 1)
        + "Below, each run minus the run with the same seed at the anchor's level (or at a line's first, if "
        "it lacks that); changes in the band are too small to matter. Titles give the verdict and the "
        "fitted change from the first level to the last, with its 90% interval."
    )
    data = [_knob_data(sweep, knob, leakage, ceiling) for knob in reading.knobs]
    return Captioned(figure, caption, pd.concat(data))


def _paired(sweep: Sweep, axis: Axis, cells: list[int], leakage: np.ndarray) -> np.ndarray:
    """Each run of a line minus the line's run at the anchor's level, or else at its first."""
    level = [cell for cell in cells if axis.knob not in sweep.cells[cell].changes]
    return leakage[cells] - leakage[(level or cells)[0]]


def _knob_data(sweep: Sweep, knob: KnobResult, leakage: np.ndarray, ceiling: np.ndarray) -> pd.DataFrame:
    axis, seeds, tables = knob.axis, sweep.deciding_scores.seeds, []
    for line in axis.by_line:
        cells = [axis.cells[position] for position in line]
        runs = by_run(
            [sweep.cells[cell] for cell in cells],
            seeds,
            level=np.repeat([axis.labels[position] for position in line], len(seeds)),
            leakage=leakage[cells],
            paired_difference=_paired(sweep, axis, cells, leakage),
            ceiling=np.repeat(ceiling[cells], len(seeds)),
        )
        tables.append(runs.assign(**effect_row(knob)))
    return pd.concat(tables)


def _title(knob: KnobResult) -> str:
    verdict = textwrap.fill(f"{knob.axis.name}: {knob.verdict}", 34)
    return f"{verdict}\n{number(knob.test.effect, '+')} nats{interval(knob.test)}"


def _lay_out_levels(panel: Axes, axis: Axis) -> np.ndarray:
    """Space the levels as the knob test does, and return each cell's position."""
    x = code_levels(axis.levels)
    ticks = dict(zip(x, axis.labels, strict=True))
    widest, nearest = max(map(len, axis.labels)), np.diff(list(ticks)).min()
    turned = {"rotation": 90, "fontsize": 7} if widest > 24 * nearest else {}  # 24 characters fill the axis
    panel.set_xticks(list(ticks), list(ticks.values()), minor=False, **turned)
    panel.set_xlim(-0.2, 1.2)
    panel.set_xlabel((axis.knob or "cell") + " (log scale)" * (len(ticks) > 2 and min(axis.levels) > 0))
    return x


def _plot_lines(
    sweep: Sweep, axis: Axis, upper: Axes, lower: Axes, leakage: np.ndarray, ceiling: np.ndarray
) -> None:
    positions, lines = _lay_out_levels(lower, axis), axis.by_line
    named = 1 < len(lines) <= len(COLOURS)
    handles = []
    for colour, line in zip(COLOURS if named else [BLUE] * len(lines), lines, strict=False):
        x, cells = positions[line], [axis.cells[position] for position in line]
        for panel, runs in ((upper, leakage[cells]), (lower, _paired(sweep, axis, cells, leakage))):
            _plot_runs(panel, x, runs, colour, labelled=colour == BLUE)
            if sweep.anchor in cells:
                spot = x[cells.index(sweep.anchor)], runs[cells.index(sweep.anchor)].mean()
                panel.plot(*spot, "D", color="black", fillstyle="none", markersize=11, label=ANCHOR)
        upper.plot(x, ceiling[cells], **CEILING)
        handles.append(Line2D([], [], color=colour, label=_line_name(sweep, axis, cells[0])))
    if named:
        drop = 0.42 if lower.get_xticklabels()[0].get_rotation() else 0.3
        lower.legend(handles=handles, loc="upper center", bbox_to_anchor=(0.5, -drop), fontsize=8)


def _line_name(sweep: Sweep, axis: Axis, index: int) -> str:
    cell = sweep.cells[index]
    others = level_texts(cell, [knob for knob in cell.changes if knob != axis.knob])
    return textwrap.fill(", ".join(others), 36) or "others as the anchor"


def _plot_runs(panel: Axes, x: np.ndarray, runs: np.ndarray, colour: str, *, labelled: bool) -> None:
    """runs is (n_levels, n_seeds). Seeds sit side by side, so that equal ones all show."""
    n_seeds, hidden = runs.shape[1], "" if labelled else "_"
    nudges = (np.arange(n_seeds) - (n_seeds - 1) / 2) * 0.08 / n_seeds
    panel.scatter(x[:, None] + nudges, runs, s=16, color=colour, zorder=3, label=f"{hidden}one seed")
    panel.plot(x, runs.mean(axis=1), color=colour, linewidth=1, label=f"{hidden}mean")
