"""The transfer study's figures, from its tidy tables alone."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from personarig.report.style import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, explain_empty, save_figures
from personarig.transfer.analysis import compute_statistics
from personarig.transfer.gates import check_gates, failed
from personarig.transfer.labels import Label, place_labels
from personarig.transfer.summary import Statistics, describe_failure, describe_test, format_p
from personarig.transfer.tables import Tables, read_tables

TIER_COLOURS = {"A": BLUE, "B": GREEN, "C": ORANGE, "D": PURPLE, "": GREY}
AXIS_COLOURS = ListedColormap(colormaps["viridis"](np.linspace(0, 0.88, 128)))  # its yellow end is too faint
AXIS = "AI-likeness axis (0 a person, 100 a machine)"
RECOVERY = "Recovery (R² / ceiling)"
NO_CHARACTERS = "no character was fitted."
NO_AXIS = "no character here has an axis score."

Captioned = tuple[Figure, str]


@dataclass(frozen=True)
class _Study:
    tables: Tables
    statistics: Statistics
    warning: str  # empty unless a gate failed

    @property
    def characters(self) -> pd.DataFrame:
        return self.tables.characters

    @property
    def no_recovery(self) -> str:
        if self.characters.empty:
            return NO_CHARACTERS
        if self.characters["eligible"].any():
            return "no eligible character has a value for this."
        return f"no ceiling reaches {self.tables.rules.eligible_ceiling:g}, so no character is eligible."


def draw(folder: Path, out: Path) -> None:
    save_figures(build_figures(folder), out)


def build_figures(folder: Path) -> dict[str, Captioned]:
    tables = read_tables(folder)
    gates = check_gates(tables)
    failures = "; ".join(f"{gate.name} {describe_failure(gate)}" for gate in failed(gates))
    warning = f"The axis failed its checks and cannot be trusted: {failures}." if failures else ""
    study = _Study(tables, compute_statistics(tables, gates), warning)
    figures = {
        "recovery": _recovery(study),
        "recounts": _recounts(study),
        "ceilings": _ceilings(study),
        "tiers": _tiers(study),
        "rungs": _rungs(study),
        "across_k": _across_k(study),
    }
    return {name: (figure, f"{caption} {warning}".strip()) for name, (figure, caption) in figures.items()}


def _recovery(study: _Study) -> Captioned:
    figure = _figure(study, 7.5, 5.6)
    characters, rung = study.characters, study.tables.rules.rung.replace("_", " ")
    title = f"Do AI-like characters reuse more of the Assistant's map? ({rung})"
    labels = _against_axis(figure.subplots(), study, "headline", characters["recovery"], title, RECOVERY)
    _finish_scatter(figure, study, labels)
    caption = (
        f"Recovery is the held-out R² of the Assistant's map on a character (rung: {rung}), divided by "
        "that of the character's own map. ρ is its rank correlation with the axis; p is one-sided."
    )
    if len(names := characters["name"][~characters["eligible"]]):
        caption += f" Not eligible, and so not shown: {', '.join(names)}."
    return figure, caption


def _recounts(study: _Study) -> Captioned:
    figure, characters = _figure(study, 10, 11), study.characters
    cosine, share = "Cosine with the Assistant's mean", "R² / ceiling"
    panels = [
        ("raw_r2", characters["transfer_r2"], "Transfer, not divided by the ceiling", "Held-out R²"),
        ("inserted", study.tables.inserted, "Inserted mode: all speak the same replies", RECOVERY),
        ("random_operator", characters["random_operator_recovery"], "Baseline: random operator", share),
        ("identity_bias", characters["identity_bias_recovery"], "Baseline: identity plus bias", share),
        ("closeness_context", characters["context_closeness"], "Closeness of contexts", cosine),
        ("closeness_answer", characters["answer_closeness"], "Closeness of answers", cosine),
    ]
    labels = []
    for axes, (read, values, title, unit) in zip(figure.subplots(3, 2).flat, panels, strict=True):
        if values is None:
            _empty(axes, title, "this run has no inserted stories.")
        else:
            labels += _against_axis(axes, study, read, values, title, unit)
    _finish_scatter(figure, study, labels)
    return figure, (
        "The headline's test with other outcomes. An ordering that also shows in a baseline, or in how close "
        "a character's mean vector is to the Assistant's, may have a simpler cause than a shared map. Panels "
        "that divide by a ceiling show eligible characters only."
    )


def _ceilings(study: _Study) -> Captioned:
    characters = study.characters.sort_values("axis_score", na_position="first", kind="stable")
    figure = _figure(study, 7.5, max(3.2, 1.6 + 0.33 * len(characters)))
    axes, floor = figure.subplots(), study.tables.rules.eligible_ceiling
    title = "How well each character's own map predicts its answers (anchors in bold)"
    caption = (
        "Held-out R² of each character's own map, its ceiling, and of the context vector plus a constant. "
        f"The most AI-like character is at the top, and anchors are bold. A ceiling of {floor:g} makes a "
        "character eligible."
    )
    if characters.empty:
        _empty(axes, title, NO_CHARACTERS)
        return figure, caption
    rows = np.arange(len(characters))
    bars = {"ceiling_r2": ("Ceiling", BLUE, 0.2), "identity_bias_r2": ("Identity plus bias", ORANGE, -0.2)}
    for column, (name, colour, shift) in bars.items():
        drawn = axes.barh(rows + shift, characters[column], 0.4, color=colour, label=name)
        axes.bar_label(drawn, fmt="%.3f", padding=2, fontsize=7, bbox={"fc": "white", "ec": "none", "pad": 1})
    axes.axvline(0, color="black", linewidth=0.6)
    axes.axvline(floor, color=RED, linestyle="--", linewidth=1, label=f"Eligibility floor ({floor:g})")
    scores = [f"{score:.1f}" if pd.notna(score) else "no score" for score in characters["axis_score"]]
    axes.set_yticks(
        rows, [f"{name} ({score})" for name, score in zip(characters["name"], scores, strict=True)]
    )
    for tick, anchor in zip(axes.get_yticklabels(), characters["anchor"], strict=True):
        tick.set_fontweight("bold" if anchor else "normal")
    axes.set(title=title, xlabel="Held-out R²", ylabel="Character (axis score)")
    axes.use_sticky_edges = False
    axes.margins(x=0.1, y=0.02)
    linear = max(floor, characters["ceiling_r2"].abs().max(), 0.01)
    _compress_negatives(axes, "x", characters[list(bars)], linear)
    figure.legend(loc="outside lower center", ncols=3)
    return figure, caption


def _tiers(study: _Study) -> Captioned:
    figure = _figure(study, 10, 5.2)
    left, right = figure.subplots(1, 2)
    gate = study.statistics["gate.tier_rho"]
    recovery_title = f"Recovery by tier (needs no judge)\n{describe_test(study.statistics, 'tier')}"
    axis_title = "Axis score by tier\n" + ("ρ undefined" if pd.isna(gate) else f"ρ = {gate:.2f}")
    labels = _by_tier(left, study, "recovery", recovery_title, RECOVERY, study.no_recovery)
    labels += _by_tier(right, study, "axis_score", axis_title, AXIS, NO_AXIS)
    _finish_scatter(figure, study, labels)
    return figure, (
        "Recovery of eligible characters, and every axis score, by the tier given in advance: A is the most "
        "AI-like and D the least, so a positive ρ means a fall from left to right. Bands are tier means."
    )


def _rungs(study: _Study) -> Captioned:
    recoveries = study.tables.by_rung
    ticks = [f"{number}\n" + rung.replace("_", "\n") for number, rung in enumerate(recoveries, 1)]
    figure = _profile(study, recoveries, "rung", ticks, "Rung", study.no_recovery)
    return figure, (
        "The Assistant's map under nine ways of adapting it to a character, from none to remapping both its "
        "input and its output. Top: the headline's test at each rung. Bottom: each eligible character's "
        f"recovery; anchors are bold. The verdict uses {study.tables.rules.rung.replace('_', ' ')}."
    )


def _across_k(study: _Study) -> Captioned:
    recoveries = study.tables.by_k
    unfitted = len(study.characters) and recoveries.columns.empty
    reason = "these tables hold no fits at other values of k." if unfitted else study.no_recovery
    figure = _profile(study, recoveries, "k", list(recoveries), "Principal components kept (k)", reason)
    return figure, (
        "Bias-refit recovery with the number of principal components fixed at k; the cap is the most that a "
        "character's fit may keep. Top: the headline's test at each k. Bottom: each character's recovery, "
        "wherever its ceiling at that k makes it eligible; anchors are bold."
    )


def _figure(study: _Study, width: float, height: float) -> Figure:
    figure = Figure(figsize=(width, height), dpi=150)
    FigureCanvasAgg(figure)  # one renderer serves every measurement of a label
    if study.warning:
        lines = (textwrap.fill(line, int(13.5 * width)) for line in study.warning.split(": ", 1))
        figure.suptitle(":\n".join(lines), color=RED, fontsize=9)
    return figure


def _empty(axes: Axes, title: str, reason: str) -> list[Label]:
    axes.set_title(title.splitlines()[0])
    explain_empty(axes, reason)
    return []


def _scatter(axes: Axes, study: _Study, x: pd.Series, y: pd.Series) -> list[Label]:
    points = study.characters.assign(x=x, y=y).dropna(subset=["x", "y"])
    for anchor, group in points.groupby("anchor"):
        colours = group["tier"].map(TIER_COLOURS).tolist()
        axes.scatter(
            group["x"], group["y"], 32, colours, marker="D" if anchor else "o", linewidths=0, zorder=3
        )
    axes.margins(0.12)
    axes.ticklabel_format(useOffset=False)
    return [Label(axes, point.name, point.x, point.y, point.anchor) for point in points.itertuples()]


def _against_axis(axes: Axes, study: _Study, read: str, y: pd.Series, title: str, unit: str) -> list[Label]:
    if y.isna().all():
        return _empty(axes, title, study.no_recovery)
    if not study.statistics[f"{read}.n"]:
        return _empty(axes, title, NO_AXIS)
    axes.set(title=f"{title}\n{describe_test(study.statistics, read)}", xlabel=AXIS, ylabel=unit)
    return _scatter(axes, study, study.characters["axis_score"], y)


def _by_tier(axes: Axes, study: _Study, column: str, title: str, unit: str, reason: str) -> list[Label]:
    tier, values = study.characters["tier"], study.characters[column]
    tiers = sorted(set(tier) - {""})
    if not tiers:
        return _empty(axes, title, "no character has a tier." if len(tier) else NO_CHARACTERS)
    position = tier.map({name: place for place, name in enumerate(tiers)})
    means = values.groupby(position).mean().dropna()
    if means.empty:
        return _empty(axes, title, reason)
    axes.hlines(means, means.index - 0.4, means.index + 0.4, color=GREY, linewidth=4, alpha=0.2)
    # Points fan out sideways so that equal values stay apart: by name, as by value would draw a false trend.
    members = tier.groupby(tier)
    fan = (members.cumcount() + 0.5) / members.transform("size") - 0.5
    labels = _scatter(axes, study, position + 0.3 * fan, values)
    axes.set_xticks(range(len(tiers)), tiers)
    axes.set(title=title, xlabel="Tier (band: mean)", ylabel=unit, xlim=(-0.6, len(tiers) - 0.4))
    return labels


def _finish_scatter(figure: Figure, study: _Study, labels: Sequence[Label]) -> None:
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


def _profile(
    study: _Study, recoveries: pd.DataFrame, read: str, ticks: Sequence[str], step: str, reason: str
) -> Figure:
    """The test and each character's recovery at every step: a column of `recoveries` (characters, steps)."""
    shown = recoveries.dropna(how="all")
    if shown.empty:
        figure = _figure(study, 7.5, 3.2)
        _empty(figure.subplots(), f"Recovery by {read}", reason)
        return figure
    height = max(4.0, 0.2 * len(shown))
    figure = _figure(study, 9, 3.8 + height)
    top, bottom = figure.subplots(2, 1, sharex=True, height_ratios=[2.6, height])
    _tests_by_step(top, study, [f"{read}_{column}" for column in shown])
    _curves(figure, bottom, study.characters.loc[shown.index], shown)
    bottom.set_xticks(range(len(ticks)), ticks)
    bottom.set(xlabel=step, xlim=(-0.5, len(ticks) - 0.5))
    return figure


def _tests_by_step(axes: Axes, study: _Study, reads: Sequence[str]) -> None:
    n, rho, p, null = (
        np.array([study.statistics[f"{read}.{field}"] for read in reads])
        for field in ("n", "rho", "p", "null_q95")
    )
    title = "Rank correlation of recovery with the axis"
    if np.isnan(rho).all():
        _empty(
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


def _curves(figure: Figure, axes: Axes, characters: pd.DataFrame, recoveries: pd.DataFrame) -> None:
    scale = ScalarMappable(Normalize(), AXIS_COLOURS.with_extremes(bad=GREY))
    if characters["axis_score"].notna().any():
        scale.set_array(characters["axis_score"].dropna())
        figure.colorbar(scale, ax=axes, location="bottom", label=AXIS, shrink=0.5, aspect=35, pad=0.02)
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
    _compress_negatives(axes, "y", recoveries, 1.0)


def _compress_negatives(axes: Axes, which: str, values: pd.DataFrame, linear: float) -> None:
    """R² has no lower bound: go logarithmic beyond ±`linear` if a few bad fits would flatten the rest."""
    lowest = values.min(axis=None)
    if not lowest < -4 * linear:
        return
    axis = getattr(axes, f"{which}axis")
    getattr(axes, f"set_{which}scale")("symlog", linthresh=linear, linscale=1.5)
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
