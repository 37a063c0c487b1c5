"""Figures that ask what the axis is worth: against tier, item by item, and against a shuffled one."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from personarig.report.labels import Label
from personarig.report.style import GREY, RED, Captioned
from personarig.transfer.plots.panels import (
    NO_AXIS,
    NO_CHARACTERS,
    RECOVERY,
    TIER_COLOURS,
    Study,
    empty,
    empty_figure,
    finish_scatter,
    legend_below,
    name_rows,
    new_figure,
    scatter,
)
from personarig.transfer.prose.phrases import describe_rho, describe_test, format_p, known
from personarig.transfer.reads.shuffled_axis import shuffle_axis


def tiers(study: Study) -> Captioned:
    statistics, judged = study.statistics, study.tables.rules.judged
    items = study.tables.item_scores.notna().any(axis=None)
    heights = [4.8, 1 + 0.24 * len(study.characters) if items else 0.7]
    figure = new_figure(study, 10, sum(heights) + 0.8)
    axes = figure.subplot_mosaic([["recovery", "axis"], ["items", "items"]], height_ratios=heights)
    title = f"Recovery by tier{' (needs no judge)' * judged}\n{describe_test(statistics, 'tier')}"
    labels = _by_tier(axes["recovery"], study, "recovery", title, RECOVERY, study.no_recovery)
    title = f"Axis score by tier\n{describe_rho(statistics['gate.tier_rho'])}"
    labels += _by_tier(axes["axis"], study, "axis_score", title, study.axis_label, NO_AXIS)
    caption = (
        "Recovery of eligible characters, and every axis score, by the tier given in advance. A is highest "
        "and D lowest, so a positive ρ means a fall from left to right. Bands are tier means."
    )
    if known(statistics, "within_tier.p"):
        caption += f" For the axis within tiers, p = {format_p(statistics['within_tier.p'])}."
    data = study.data("recovery")
    if items:
        scores = study.tables.item_scores.stack().dropna().rename("item_score").reset_index(0)
        data = data.join(scores)
        _item_scores(axes["items"], study)
        caption += " Below, a dot is one item's score, a box the middle half and a black line the median."
    else:
        reason = "these tables hold no item scores." if judged else "a supplied axis has no items."
        empty(axes["items"], "Item scores", reason)
    finish_scatter(figure, study, labels)
    return Captioned(figure, caption, data)


def _by_tier(axes: Axes, study: Study, column: str, title: str, unit: str, reason: str) -> list[Label]:
    tier, values = study.characters["tier"], study.characters[column]
    tiers = sorted(set(tier) - {""})
    if not tiers:
        return empty(axes, title, "no character has a tier." if len(tier) else NO_CHARACTERS)
    position = tier.map({name: place for place, name in enumerate(tiers)})
    means = values.groupby(position).mean().dropna()
    if means.empty:
        return empty(axes, title, reason)
    axes.hlines(means, means.index - 0.4, means.index + 0.4, color=GREY, linewidth=4, alpha=0.2)
    # Points fan out sideways so that equal values stay apart: by name, as by value would draw a false trend.
    members = tier.groupby(tier)
    fan = (members.cumcount() + 0.5) / members.transform("size") - 0.5
    labels = scatter(axes, study, position + 0.3 * fan, values)
    axes.set_xticks(range(len(tiers)), tiers)
    axes.set(title=title, xlabel="Tier (band: mean)", ylabel=unit, xlim=(-0.6, len(tiers) - 0.4))
    return labels


def _item_scores(axes: Axes, study: Study) -> None:
    characters, rng = study.by_axis, np.random.default_rng(0)
    scores = [study.tables.item_scores[key].dropna().to_numpy() for key in characters.index]
    for row, (own, tier) in enumerate(zip(scores, characters["tier"], strict=True)):
        jitter = rng.uniform(-0.25, 0.25, len(own))
        axes.plot(
            own, row + jitter, ".", color=TIER_COLOURS[tier], markersize=5, alpha=0.6, markeredgewidth=0
        )
        if len(own):
            low, median, high = np.quantile(own, [0.25, 0.5, 0.75])
            axes.barh(row, high - low, 0.7, low, fill=False, edgecolor=GREY, linewidth=0.7, zorder=3)
            axes.vlines(median, row - 0.35, row + 0.35, color="black", zorder=4)
    axes.use_sticky_edges = False
    axes.set(title="Item scores", xlabel=study.axis_label)
    name_rows(axes, characters)


def shuffled_axis(study: Study) -> Captioned:
    statistics, title = study.statistics, "What an axis that knows nothing of the characters gives"
    if (shuffles := shuffle_axis(study.tables)) is None:
        reason = "a correlation takes two eligible characters who differ in axis score and recovery."
        return Captioned(empty_figure(study, title, reason), f"{title}.", None)
    figure = new_figure(study, 10, 4.2)
    left, right = figure.subplots(1, 2)
    low, high, significant, established = (
        statistics[f"shuffled_axis.{field}"]
        for field in ("rho_low", "rho_high", "share_significant", "share_established")
    )
    left.axvspan(low, high, color=GREY, alpha=0.12, linewidth=0, label="Central 95%")
    data = [_histogram(left, "rho", shuffles.rhos, np.linspace(-1, 1, 42), statistics["headline.rho"])]
    left.set(
        title=(
            f"Real axis: {describe_test(statistics, 'headline')}\n"
            f"Shuffles: {significant:.1%} significant, {established:.1%} established"
        ),
        xlabel="Rank correlation with recovery (ρ)",
    )
    legend_below(left, 3)
    title = "Do characters differ by more than noise?"
    if shuffles.unit == "characters":
        empty(right, title, "without item scores, a shuffle leaves the range as it is.")
        how = "the characters' scores"
    else:
        spread, noise = statistics["gate.axis_range"], statistics["shuffled_axis.range_q95"]
        bins = np.linspace(0, 1.05 * max(spread, *shuffles.ranges), 80)
        data.append(_histogram(right, "axis_range", shuffles.ranges, bins, spread))
        right.axvline(noise, color="black", linestyle="--", linewidth=1, label="95th percentile")
        right.set(
            title=f"{title}\nReal range {spread:.1f}; 95th percentile of shuffles {noise:.1f}",
            xlabel="Highest minus lowest axis score",
        )
        legend_below(right, 3)
        how = "each conversation's item scores among the characters"
    caption = (
        f"A control: {len(shuffles.rhos):,} axes made by shuffling {how}. A shuffle counts as established if "
        "it is significant on a large enough panel and passes the tier and range gates."
    )
    return Captioned(figure, caption, pd.concat(data))


def _histogram(axes: Axes, name: str, values: np.ndarray, bins: np.ndarray, real: float) -> pd.DataFrame:
    """Returns the bins that it drew."""
    counts = np.histogram(values[~np.isnan(values)], bins)[0]
    axes.stairs(counts, bins, fill=True, label="Shuffled axes")
    if not np.isnan(real):
        axes.axvline(real, color=RED, label="Real axis")
    axes.set_ylabel("Shuffles")
    return pd.DataFrame(
        {"statistic": name, "from": bins[:-1], "to": bins[1:], "shuffles": counts, "real": real}
    )
