"""The parts that the transfer study's figures share."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from personarig.report.labels import Label, place_labels
from personarig.report.style import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, explain_empty
from personarig.transfer.prose.phrases import describe_test
from personarig.transfer.reads.basic import Statistics
from personarig.transfer.reads.tables import Tables

TIER_COLOURS = {"A": BLUE, "B": GREEN, "C": ORANGE, "D": PURPLE, "": GREY}
RECOVERY = "Recovery (R² / ceiling)"
NO_CHARACTERS = "no character was fitted."
NO_AXIS = "no character here has an axis score."
NO_VALUES = "these tables hold no values for this."


@dataclass(frozen=True)
class Study:
    tables: Tables
    statistics: Statistics
    warnings: Sequence[str]  # that head every figure

    @property
    def characters(self) -> pd.DataFrame:
        return self.tables.characters

    @property
    def axis_label(self) -> str:
        return "AI-likeness axis (0 a person, 100 a machine)" if self.tables.rules.judged else "Supplied axis"

    @property
    def no_values(self) -> str:
        return NO_CHARACTERS if self.characters.empty else NO_VALUES

    @property
    def no_recovery(self) -> str:
        if self.characters.empty or self.characters["eligible"].any():
            return self.no_values
        return f"no ceiling reaches {self.tables.rules.eligible_ceiling:g}, so no character is eligible."

    @property
    def by_axis(self) -> pd.DataFrame:
        """The characters from the lowest axis score up."""
        return self.characters.sort_values("axis_score", na_position="first", kind="stable")

    def data(self, *columns: str, **more: pd.Series | None) -> pd.DataFrame:
        """A row for each character: who it is, and these columns."""
        named = ["name", "tier", "anchor", "axis_score", *columns]
        return self.characters[named].assign(**more)


def new_figure(study: Study, width: float, height: float) -> Figure:
    lines = [line for warning in study.warnings for line in textwrap.wrap(warning, int(13.5 * width))]
    figure = Figure(figsize=(width, height + 0.15 * len(lines)), dpi=150)
    FigureCanvasAgg(figure)  # one renderer serves every measurement of a label
    if lines:
        figure.suptitle("\n".join(lines), color=RED, fontsize=9)
    return figure


def empty_figure(study: Study, title: str, reason: str) -> Figure:
    figure = new_figure(study, 7.5, 1.4)
    empty(figure.subplots(), title, reason)
    return figure


def empty(axes: Axes, title: str, reason: str) -> list[Label]:
    axes.set_title(title.splitlines()[0])
    explain_empty(axes, reason)
    return []


def scatter(axes: Axes, study: Study, x: pd.Series, y: pd.Series) -> list[Label]:
    points = study.characters.assign(x=x, y=y).dropna(subset=["x", "y"])
    for anchor, group in points.groupby("anchor"):
        colours = group["tier"].map(TIER_COLOURS).tolist()
        axes.scatter(
            group["x"], group["y"], 32, colours, marker="D" if anchor else "o", linewidths=0, zorder=3
        )
    axes.margins(0.12)
    axes.ticklabel_format(useOffset=False)
    return [Label(axes, point.name, point.x, point.y, point.anchor) for point in points.itertuples()]


def against_axis(
    axes: Axes, study: Study, y: pd.Series, title: str, unit: str, result: str, reason: str
) -> list[Label]:
    """`result` goes under the title. `reason` is shown if y has no value."""
    if y.isna().all():
        return empty(axes, title, reason)
    if study.characters["axis_score"][y.notna()].isna().all():
        return empty(axes, title, NO_AXIS)
    axes.set(title=f"{title}\n{result}", xlabel=study.axis_label, ylabel=unit)
    return scatter(axes, study, study.characters["axis_score"], y)


def tested_against_axis(
    axes: Axes, study: Study, read: str, y: pd.Series, title: str, unit: str, reason: str
) -> list[Label]:
    return against_axis(axes, study, y, title, unit, describe_test(study.statistics, read), reason)


def inserted_panel(axes: Axes, study: Study) -> list[Label]:
    title = "Inserted mode: all speak the same replies"
    if (recovery := study.tables.inserted) is None:
        return empty(axes, title, "this run has no inserted stories.")
    reason = "no inserted cell is eligible."
    return tested_against_axis(axes, study, "inserted", recovery, title, RECOVERY, reason)


def finish_scatter(figure: Figure, study: Study, labels: Sequence[Label]) -> None:
    tiers = sorted(set(study.characters["tier"]) - {""})
    keys = [(f"Tier {tier}", "o", TIER_COLOURS[tier]) for tier in tiers]
    if study.characters["anchor"].any():
        keys.append(("Anchor (bold name)", "D", "black"))
    if keys and labels:
        handles = [
            Line2D([], [], ls="", label=name, marker=mark, color=colour) for name, mark, colour in keys
        ]
        figure.legend(handles=handles, loc="outside lower center", ncols=len(handles))
    place_labels(figure, labels)


def name_rows(axes: Axes, characters: pd.DataFrame) -> None:
    """Name the rows 0, 1, ... of a chart, with each axis score in brackets and anchors in bold."""
    names = [
        name if pd.isna(score) else f"{name} ({score:{'.1f' if abs(score) >= 1 else '.2g'}})"
        for name, score in zip(characters["name"], characters["axis_score"], strict=True)
    ]
    axes.set_yticks(range(len(names)), names)
    for tick, anchor in zip(axes.get_yticklabels(), characters["anchor"], strict=True):
        tick.set_fontweight("bold" if anchor else "normal")
    axes.set(ylabel="Character (axis score)", ylim=(-0.6, len(names) - 0.4))


def paired_bars(axes: Axes, characters: pd.DataFrame, bars: dict[str, str]) -> None:
    """`bars` gives two columns of `characters` their names in the legend."""
    for (column, name), colour, shift in zip(bars.items(), (BLUE, ORANGE), (0.2, -0.2), strict=True):
        rows = [row + shift for row in range(len(characters))]
        drawn = axes.barh(rows, characters[column], 0.4, color=colour, label=name)
        ground = {"fc": "white", "ec": "none", "pad": 0}
        axes.bar_label(drawn, fmt="%.3f", padding=2, fontsize=6.5, bbox=ground, in_layout=False)
    axes.use_sticky_edges = False
    axes.margins(x=0.12)
    name_rows(axes, characters)


def legend_below(axes: Axes, columns: int) -> None:
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=4, ncols=columns, fontsize=8)


def compress_negatives(axes: Axes, which: str, values: pd.DataFrame, linear: float) -> None:
    """R² has no lower bound: go logarithmic beyond ±`linear` if a few bad fits would flatten the rest."""
    lowest = values.min(axis=None)
    if not lowest < -4 * linear:
        return
    axis = getattr(axes, f"{which}axis")
    getattr(axes, f"set_{which}scale")("symlog", linthresh=linear, linscale=1.5)
    axes.autoscale_view()  # the margins were measured on the linear scale
    inner = [
        tick
        for tick in MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]).tick_values(-linear, linear)
        if abs(tick) <= linear
    ]
    outer = [-size for power in range(-2, 7) for size in (10.0**power, 3 * 10.0**power) if size > 2 * linear]
    ticks = [tick for tick in outer + inner if tick >= 1.3 * lowest]
    axis.set_ticks(ticks, [f"{tick:g}".replace("-", "−") for tick in ticks])
    axis.set_ticks([], minor=True)
    axis.set_label_text(f"{axis.get_label_text()}; logarithmic below −{linear:.2g}")
