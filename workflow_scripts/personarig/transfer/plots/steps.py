"""Figures of the headline and of each character's recovery at every rung, k or block."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure

from personarig.report.style import BLUE, GREY, RED, Captioned
from personarig.transfer.plots.panels import (
    RECOVERY,
    Study,
    compress_negatives,
    empty,
    empty_figure,
    new_figure,
)
from personarig.transfer.prose.phrases import format_p
from personarig.transfer.prose.summary import describe_block
from personarig.transfer.rungs import RUNGS
from personarig.wording import spaced

TEST = ("n", "rho", "p", "null_q95")
AXIS_COLOURS = ListedColormap(colormaps["viridis"](np.linspace(0, 0.88, 128)))  # its yellow end is too faint


def rungs(study: Study) -> Captioned:
    recoveries = study.tables.by_rung
    ticks = [f"{RUNGS.index(rung) + 1}\n" + rung.replace("_", "\n") for rung in recoveries]
    reason = _reason(study, recoveries, "other rungs")
    figure = _profile(study, recoveries, "rung", ticks, "Rung", reason, marked=study.tables.rules.rung)
    caption = (
        "The Assistant's map under nine ways of adapting it to a character, from none to remapping both its "
        "input and its output. Top: the headline's test at each rung. Bottom: each eligible character's "
        f"recovery; anchors are bold. The verdict uses {spaced(study.tables.rules.rung)}, which is shaded."
    )
    return Captioned(figure, caption, _data(study, recoveries, "rung"))


def across_k(study: Study) -> Captioned:
    recoveries = study.tables.by_k
    reason = _reason(study, recoveries, "other values of k")
    figure = _profile(study, recoveries, "k", list(recoveries), "Principal components kept (k)", reason)
    caption = (
        "Bias-refit recovery with the number of principal components fixed at k; the cap is the most that a "
        "character's fit may keep. Top: the headline's test at each k. Bottom: each character's recovery, "
        "wherever its ceiling at that k makes it eligible; anchors are bold."
    )
    return Captioned(figure, caption, _data(study, recoveries, "k"))


def layers(study: Study) -> Captioned:
    recoveries, rules = study.tables.by_block, study.tables.rules
    reason = _reason(study, recoveries, "other blocks")
    ticks = [block + "\n(verdict)" * (block == str(rules.block)) for block in recoveries]
    label = " ".join(["Block, counted from 0.", *describe_block(rules)])
    figure = _profile(study, recoveries, "block", ticks, label, reason, marked=str(rules.block))
    caption = (
        "Recovery with activations read at other blocks. Top: the headline's test at each block, not "
        "corrected for their number. Bottom: each character's recovery, wherever its ceiling at that block "
        "makes it eligible; anchors are bold."
    )
    return Captioned(figure, " ".join([caption, *describe_block(rules)]), _data(study, recoveries, "block"))


def _data(study: Study, recoveries: pd.DataFrame, read: str) -> pd.DataFrame | None:
    steps = [
        study.data(recovery=recoveries[step])
        .dropna(subset="recovery")
        .assign(**{read: step}, **{field: study.statistics[f"{read}_{step}.{field}"] for field in TEST})
        for step in recoveries
    ]
    return pd.concat(steps) if steps else None


def _reason(study: Study, recoveries: pd.DataFrame, steps: str) -> str:
    unfitted = len(study.characters) and recoveries.columns.empty
    return f"these tables hold no fits at {steps}." if unfitted else study.no_recovery


def _profile(
    study: Study,
    recoveries: pd.DataFrame,
    read: str,
    ticks: Sequence[str],
    step: str,
    reason: str,
    marked: str = "",
) -> Figure:
    """The test and each character's recovery at every step: a column of `recoveries` (characters, steps)."""
    shown = recoveries.dropna(how="all")
    if shown.empty:
        return empty_figure(study, f"Recovery by {read}", reason)
    height = max(4.0, 0.2 * len(shown))
    figure = new_figure(study, max(9, 2 + 0.65 * len(ticks)), 3.8 + height)
    top, bottom = figure.subplots(2, 1, sharex=True, height_ratios=[2.6, height])
    _tests_by_step(top, study, [f"{read}_{column}" for column in shown])
    _curves(figure, bottom, study, shown)
    if marked in shown:
        place = list(shown).index(marked)
        for axes in (top, bottom):
            axes.axvspan(place - 0.47, place + 0.47, color=GREY, alpha=0.12, linewidth=0, zorder=0)
    bottom.set_xticks(range(len(ticks)), ticks)
    bottom.set(xlabel=step, xlim=(-0.5, len(ticks) - 0.5))
    return figure


def _tests_by_step(axes: Axes, study: Study, reads: Sequence[str]) -> None:
    n, rho, p, null = (np.array([study.statistics[f"{read}.{field}"] for read in reads]) for field in TEST)
    title = "Rank correlation of recovery with the axis"
    if np.isnan(rho).all():
        empty(
            axes, title, "a correlation takes two eligible characters who differ in axis score and recovery."
        )
        return
    steps = np.arange(len(reads))
    axes.bar(steps, rho, 0.55, color=BLUE)
    axes.hlines(null, steps - 0.42, steps + 0.42, color=RED, linestyle="--", linewidth=1.2)
    axes.axhline(0, color="black", linewidth=0.6)
    for step in range(len(reads)):
        result = "no test" if np.isnan(rho[step]) else f"ρ = {rho[step]:.2f}\np = {format_p(p[step])}"
        axes.text(step, 1.5, f"n = {n[step]}\n{result}", ha="center", va="top", fontsize=7)
    lowest = min(0.0, np.nanmin(rho)) - 0.05
    axes.set_yticks([tick for tick in (-1, -0.5, 0, 0.5, 1) if tick >= lowest])
    axes.set(title=f"{title} (dashed: 95th percentile of shuffles)", ylabel="ρ", ylim=(lowest, 1.55))


def _curves(figure: Figure, axes: Axes, study: Study, recoveries: pd.DataFrame) -> None:
    characters = study.characters.loc[recoveries.index]
    scale = ScalarMappable(Normalize(), AXIS_COLOURS.with_extremes(bad=GREY))
    if characters["axis_score"].notna().any():
        scale.set_array(characters["axis_score"].dropna())
        figure.colorbar(
            scale, ax=axes, location="bottom", label=study.axis_label, shrink=0.5, aspect=35, pad=0.02
        )
    curves = recoveries.set_axis(range(recoveries.shape[1]), axis=1)
    # Curves bunch up, so the names stand in a column beside the plot, in the order in which the curves end.
    ends = sorted((*list(curve.dropna().items())[-1], key) for key, curve in curves.iterrows())
    for place, (step, value, key) in enumerate(ends):
        character, curve = characters.loc[key], curves.loc[key]
        colour = tuple(np.ravel(scale.to_rgba(np.array([character["axis_score"]]))))
        axes.plot(
            curve, color=colour, linewidth=1.1, marker="D" if character["anchor"] else "o", markersize=3
        )
        # A leader line that crossed the plot would read as more of the curve.
        ends_early = step < curves.columns[-1]
        leader = {"arrowstyle": "-", "color": GREY, "lw": 0.6, "ls": ":", "relpos": (0, 0.5)}
        axes.annotate(
            character["name"] + f" (eligible up to {recoveries.columns[step]})" * ends_early,
            (step, value),
            (1.04, (place + 0.5) / len(ends)),
            textcoords="axes fraction",
            va="center",
            fontsize=8,
            fontweight="bold" if character["anchor"] else "normal",
            arrowprops=None if ends_early else leader,
        )
    axes.set_ylabel(RECOVERY)
    compress_negatives(axes, "y", recoveries, 1.0)
