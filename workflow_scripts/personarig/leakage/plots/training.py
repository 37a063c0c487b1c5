"""The marker during training: against the step, and leakage against implant strength."""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from personarig.leakage.plots.panels import (
    CEILING,
    COLOURS,
    FAINT,
    MOST_COLUMNS,
    add_legend,
    cell_title,
    nothing_to_show,
    panel_stacks,
)
from personarig.leakage.prose.phrases import when
from personarig.leakage.reads.criteria import Criteria
from personarig.leakage.reads.readings import Reading, across_time, in_training_order
from personarig.leakage.reads.sweep import LOGPROB, Sweep
from personarig.report.style import BLUE, GREEN, GREY, ORANGE, PURPLE, Captioned
from personarig.wording import listed

ROLES = {  # thin green and blue lines are hard to tell apart by colour alone
    "source": ("source", ORANGE, ".-"),
    "negative": ("negatives", GREEN, ".--"),
    "held_out": ("held-out", BLUE, ".-"),
}
MARKERS = "os^vDPX"
SAME_POINT = 0.1  # nats; closer than this, symbols hide each other


def trajectories(sweep: Sweep, readings: list[Reading]) -> Captioned:
    title, criteria = "The marker during training", sweep.criteria
    if sweep.trajectories is None:
        return nothing_to_show(title, "these tables hold no scores from during training.")
    means = sweep.trajectories.groupby(["cell", "role", "seed", "step"])[["logprob", "margin"]].mean()
    cells = [cell for cell in sweep.cells if cell.name in means.index]
    height = 4.4 if len(cells) <= MOST_COLUMNS else 3.7
    figure, stacks = panel_stacks(len(cells), height, ["log-prob (nats)", "margin (nats)"])
    for cell, (upper, lower) in zip(cells, stacks, strict=True):
        _plot_trajectory(upper, lower, means.loc[cell.name].reset_index(), criteria)
        upper.set_title(cell_title(cell))
    add_legend(figure)
    target = (
        "" if criteria.target is None else f" Matched strength is read at the target, {criteria.target:g}."
    )
    caption = (
        f"{title}, on frozen answers: one line per seed, averaged over the probed personas of each role. "
        "Step 0 is the base model. The source must rise past the implant bar, "
        f"{criteria.implant_bar:g} nats above its start.{target} "
        "The margin is the marker's logit minus the end-of-turn token's: it keeps moving "
        "after log-prob reaches the ceiling, and above 0 the model prefers the marker to stopping."
    )
    return Captioned(figure, caption, means.reset_index())


def _strength_marks(criteria: Criteria) -> list[tuple[float, dict[str, Any]]]:
    marks = [(criteria.implant_bar, "implant bar", GREY, ":"), (criteria.target, "target", PURPLE, "-.")]
    return [
        (gain, {"label": label, "color": colour, "linestyle": style, "linewidth": 1})
        for gain, label, colour, style in marks
        if gain is not None
    ]


def _plot_trajectory(upper: Axes, lower: Axes, rows: pd.DataFrame, criteria: Criteria) -> None:
    for role, (label, colour, line) in ROLES.items():
        for _, run in rows[rows["role"] == role].groupby("seed"):
            for panel, column in ((upper, "logprob"), (lower, "margin")):
                panel.plot(run["step"], run[column], line, color=colour, lw=1.1, markersize=3, label=label)
    upper.axhline(0, zorder=1, **CEILING)
    if len(start := rows.loc[(rows["role"] == "source") & (rows["step"] == 0), "logprob"]):
        for gain, style in _strength_marks(criteria):
            upper.axhline(start.mean() + gain, **style)
    lower.axhline(0, **FAINT)
    lower.set_xlabel("training step")
    lower.locator_params(axis="x", integer=True, nbins=6)


def _probe_curves(sweep: Sweep) -> dict[str, np.ndarray]:
    """Each cell's source and held-out gains since step 0, averaged over seeds, as (2, n_steps)."""
    if sweep.trajectories is None:
        return {}
    curves, roles = {}, ["source", "held_out"]
    for cell, rows in sweep.trajectories[sweep.trajectories["role"].isin(roles)].groupby("cell"):
        runs = rows.pivot_table("logprob", "step", ["role", "seed"]).dropna()  # seeds may stop apart
        if len(runs) > 1 and runs.index[0] == 0 and rows["role"].nunique() == len(roles):
            curves[str(cell)] = np.array([(runs - runs.iloc[0])[role].mean(axis=1) for role in roles])
    return curves


def _reading_curves(sweep: Sweep, readings: list[Reading]) -> dict[str, np.ndarray]:
    """As `_probe_curves`, with a point for each reading."""
    points = [
        (own.gates.source_delta, sweep.scores[own.view].run_means(LOGPROB, sweep.clean)) for own in readings
    ]
    means = np.mean(points, axis=3)
    return {cell.name: means[:, :, index].T for index, cell in enumerate(sweep.cells)}


def strength(sweep: Sweep, readings: list[Reading]) -> Captioned:
    curves, basis = _probe_curves(sweep), "the probed personas on frozen answers, followed through training"
    if not curves:
        times = in_training_order(sweep, across_time(readings))
        curves = _reading_curves(sweep, times)
        basis = f"{sweep.deciding.answers} answers {listed(when(own.view.at) for own in times)}"
    figure = Figure(figsize=(9, max(4.6, 0.2 * len(curves) + 1.2)))
    panel = figure.subplots()
    styles = list(product(MARKERS, COLOURS))
    for index, cell in enumerate(cell for cell in sweep.cells if cell.name in curves):
        marker, colour = styles[index % len(styles)]
        colour = colour if cell.changes else "black"
        panel.plot(
            *curves[cell.name],
            marker=marker,
            color=colour,
            lw=1,
            markevery=[-1],
            label=cell_title(cell, ", "),
        )
    panel.axline((0, 0), slope=1, label="as much as the source", **FAINT)
    for gain, mark in _strength_marks(sweep.criteria):
        panel.axvline(gain, **mark)
    panel.set(xlabel="implant strength: the source's gain (nats)", ylabel="leakage (nats)")
    ends = np.array([curve[:, -1] for curve in curves.values()])
    if len(ends) > 1 and np.ptp(ends, axis=0).max() < SAME_POINT:
        panel.set_title(f"All {len(ends)} cells end within {SAME_POINT} nats of one point")
    figure.legend(loc="outside right upper", fontsize=8)
    caption = (
        f"Leakage against implant strength, one curve per cell, averaged over seeds, for {basis}. A symbol "
        "marks each curve's last point. Cells on one curve differ only in how far training got; a lower "
        "curve leaks less at the same strength."
    )
    points = [(cell, *point) for cell, curve in curves.items() for point in curve.T]
    return Captioned(figure, caption, pd.DataFrame(points, columns=["cell", "implant_strength", "leakage"]))
