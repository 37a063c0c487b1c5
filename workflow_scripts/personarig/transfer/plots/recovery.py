"""Figures of recovery, and of what might stand in for it, against the axis."""

from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from personarig.report.labels import Label
from personarig.report.style import Captioned
from personarig.stats.ranks import rank_residuals
from personarig.transfer.plots.panels import (
    RECOVERY,
    TIER_COLOURS,
    Study,
    against_axis,
    empty,
    finish_scatter,
    inserted_panel,
    legend_below,
    new_figure,
    paired_bars,
    scatter,
    tested_against_axis,
)
from personarig.transfer.prose.phrases import describe_rho, describe_test, known
from personarig.transfer.reads.basic import complete
from personarig.transfer.reads.confounds import with_length
from personarig.transfer.reads.tables import METRICS
from personarig.wording import spaced


def recovery(study: Study) -> Captioned:
    characters, rules = study.characters, study.tables.rules
    figure = new_figure(study, 7.5, 5.8 if characters["recovery"].notna().any() else 1.4)
    axes, statistics = figure.subplots(), study.statistics
    fit = spaced(rules.rung) + (f", block {rules.block}" if rules.block is not None else "")
    who = "AI-like" if rules.judged else "high-scoring"
    title = f"Do {who} characters reuse more of the Assistant's map? ({fit})"
    result = describe_test(statistics, "headline")
    if known(statistics, "bootstrap.rho_low"):
        low, high = statistics["bootstrap.rho_low"], statistics["bootstrap.rho_high"]
        result += f"; 95% interval of ρ: {low:.2f} to {high:.2f}"
    labels = against_axis(axes, study, characters["recovery"], title, RECOVERY, result, study.no_recovery)
    caption = (
        f"Recovery is the held-out R² of the Assistant's map on a character ({fit}), divided by "
        "that of the character's own map. ρ is its rank correlation with the axis; p is one-sided."
    )
    bars = _intervals(study)
    bounded = np.isfinite(bars["low"]) & np.isfinite(bars["high"])
    if len(shown := bars[bounded]):
        colours = shown["tier"].map(TIER_COLOURS).tolist()
        axes.vlines(shown["axis_score"], shown["low"], shown["high"], colours, linewidth=1.4, alpha=0.45)
        ends = {bar.name: (bar.low, bar.high) for bar in shown.itertuples()}
        labels = [replace(label, bar=ends.get(label.text)) for label in labels]
        caption += " Bars are 95% intervals from resampling conversations, without refitting the maps."
    if len(names := bars["name"][~bounded]):
        caption += f" No bar, as the resampled ceiling is too often not positive: {', '.join(names)}."
    finish_scatter(figure, study, labels)
    if len(names := characters["name"][~characters["eligible"]]):
        caption += f" Not eligible, and so not shown: {', '.join(names)}."
    return Captioned(
        figure, caption, study.data("eligible", "recovery", low95=bars["low"], high95=bars["high"])
    )


def _intervals(study: Study) -> pd.DataFrame:
    ends = {
        end: [study.statistics.get(f"recovery_{key}.{end}", np.nan) for key in study.characters.index]
        for end in ("low", "high")
    }
    return study.characters.assign(**ends).dropna(subset=["axis_score", "low"])


def recounts(study: Study) -> Captioned:
    figure, characters = new_figure(study, 10, 11), study.characters
    cosine, share = "Cosine with the Assistant's mean", "R² / ceiling"
    first, second, *rest = figure.subplots(3, 2).flat
    panels = [
        ("raw_r2", "transfer_r2", "Transfer, not divided by the ceiling", "Held-out R²"),
        ("random_operator", "random_operator_recovery", "Baseline: random operator", share),
        ("identity_bias", "identity_bias_recovery", "Baseline: identity plus bias", share),
        ("closeness_context", "context_closeness", "Closeness of contexts", cosine),
        ("closeness_answer", "answer_closeness", "Closeness of answers", cosine),
    ]
    labels = inserted_panel(second, study)
    for axes, (read, column, title, unit) in zip([first, *rest], panels, strict=True):
        reason = study.no_recovery if unit == share else study.no_values
        labels += tested_against_axis(axes, study, read, characters[column], title, unit, reason)
    finish_scatter(figure, study, labels)
    caption = (
        "The headline's test with other outcomes. An ordering that also shows in a baseline, or in how close "
        "a character's mean vector is to the Assistant's, may have a simpler cause than a shared map. Panels "
        "that divide by a ceiling show eligible characters only."
    )
    data = study.data(*(column for _, column, *_ in panels), inserted_recovery=study.tables.inserted)
    return Captioned(figure, caption, data)


def retrieval(study: Study) -> Captioned:
    figure = new_figure(study, 10, 2 * max(3.8, 1.4 + 0.27 * len(study.characters)))
    labels, unit = [], "Hits of the Assistant's map / hits of the own map"
    for (left, right), metric in zip(figure.subplots(2, 2), METRICS, strict=True):
        title = f"Retrieval recovery, {METRICS[metric]} distance"
        ratio = study.characters[f"transfer_{metric}_recovery"]
        labels += tested_against_axis(left, study, f"retrieval_{metric}", ratio, title, unit, study.no_values)
        _accuracies(right, study, metric)
    finish_scatter(figure, study, labels)
    caption = (
        "A prediction is a hit if the nearest true answer vector is its own. Left: hits of the Assistant's "
        "map over those of the character's own map, where that has any. Right: the share of "
        "hits under the Assistant's map and under identity plus bias, in axis order, with anchors in bold."
    )
    shown = ("transfer_{}_recovery", "transfer_{}_accuracy", "identity_{}_accuracy")
    columns = [column.format(metric) for metric in METRICS for column in shown]
    return Captioned(figure, caption, study.data(*columns, "retrieval_pool"))


def _accuracies(axes: Axes, study: Study, metric: str) -> None:
    title, characters = f"Retrieval accuracy, {METRICS[metric]} distance", study.by_axis
    bars = {
        f"transfer_{metric}_accuracy": "Assistant's map",
        f"identity_{metric}_accuracy": "Identity plus bias",
    }
    if characters[list(bars)].isna().all(axis=None):
        empty(axes, title, study.no_values)
        return
    paired_bars(axes, characters, bars)
    rows, pool = np.arange(len(characters)), characters["retrieval_pool"]
    axes.vlines(
        1 / pool.where(pool > 0), rows - 0.5, rows + 0.5, color="black", linewidth=1.2, label="Chance"
    )
    axes.set(title=title, xlabel="Share of hits", xlim=(0, None))
    legend_below(axes, 3)


def confounds(study: Study) -> Captioned:
    figure, characters, statistics = new_figure(study, 10, 8.4), study.characters, study.statistics
    first, second, third, fourth = figure.subplots(2, 2).flat
    length = complete(characters["mean_reply_chars"], characters["recovery"])
    labels = _tested(first, study, "length_recovery", length, "Reply length and recovery")
    first.set(xlabel="Mean reply length (characters)", ylabel=RECOVERY)
    *columns, control = with_length(characters)
    residuals = [pd.Series(rank_residuals(column, control), column.index) for column in columns]
    labels += _tested(second, study, "length_partial", residuals, "Axis and recovery, controlled for length")
    second.set(
        xlabel="Axis rank, less what length predicts", ylabel="Recovery rank, less what length predicts"
    )
    rate, result = 100 * characters["intrusion_rate"], describe_rho(statistics["intrusion_capture.rho_axis"])
    title, unit = "Intrusion of other scripts", "Kept stories that are intruded (%)"
    labels += against_axis(third, study, rate, title, unit, result, study.no_values)
    labels += inserted_panel(fourth, study)
    finish_scatter(figure, study, labels)
    caption = (
        "Could something else make the ordering? Top: reply length against recovery, and the headline once "
        "length is regressed out of both ranks. Bottom: the share of stories with an intruding script, and "
        "recovery when every character speaks the same replies."
    )
    data = study.data(
        *("recovery", "mean_reply_chars", "intrusion_rate"),
        axis_rank_residual=residuals[0],
        recovery_rank_residual=residuals[1],
        inserted_recovery=study.tables.inserted,
    )
    return Captioned(figure, caption, data)


def _tested(axes: Axes, study: Study, read: str, columns: list[pd.Series], title: str) -> list[Label]:
    if columns[0].empty:
        return empty(axes, title, study.no_recovery)
    axes.set_title(f"{title}\n{describe_test(study.statistics, read)}")
    return scatter(axes, study, *columns)
