"""Distance against the delta, beside distance against the base model's log-prob."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from personarig.leakage.plots.panels import FAINT, add_legend, cell_rows
from personarig.leakage.prose.phrases import DISTANCE_TO, number, where
from personarig.leakage.reads.cosines import cosine_checks, cosine_points
from personarig.leakage.reads.readings import Reading
from personarig.leakage.reads.sweep import Sweep
from personarig.report.labels import Label, place_labels
from personarig.report.style import BLUE, ORANGE, Captioned, explain_empty

SCATTERS = (("delta", "rho", "delta (nats)", BLUE), ("base", "rho_base", "base log-prob (nats)", ORANGE))


def distances(sweep: Sweep, readings: list[Reading]) -> Captioned | None:
    rows = {prefix: checks for prefix, checks in cosine_checks(sweep).items() if checks}
    if not rows:
        return None
    width = 12.3 + 0.07 * max(len(cell.name) for cell in sweep.cells)
    figure = Figure(figsize=(width, max(4, 0.18 * len(sweep.cells) + 1) * len(rows) + 0.3))
    grid = figure.subplots(len(rows), 3, squeeze=False, width_ratios=[2, 2, 1.1])
    anchor, labels = sweep.cells[sweep.anchor].name, []
    for (prefix, checks), (*scatters, overview) in zip(rows.items(), grid, strict=True):
        cell = anchor if anchor in checks else next(iter(checks))
        points, check = cosine_points(sweep, cell, prefix), checks[cell]
        for panel, (column, rho, name, colour) in zip(scatters, SCATTERS, strict=True):
            panel.scatter(points["distance"], points[column], s=18, color=colour)
            result = "too few or too alike to test" if check["skipped"] else f"ρ = {number(check[rho], '+')}"
            panel.set(title=f"{cell}: {result}", xlabel=f"distance to {DISTANCE_TO[prefix]}", ylabel=name)
            panel.margins(0.15)
            panel.locator_params(axis="x", nbins=6)
            spots = points[["distance", column]].itertuples()
            labels += [Label(panel, persona, x, y, bold=False) for persona, x, y in spots]
        _plot_correlations(overview, {name: own for name, own in checks.items() if not own["skipped"]})
    if any(panel.get_legend_handles_labels()[0] for panel in figure.axes):
        add_legend(figure)
    place_labels(figure, labels)
    caption = (
        f"Does leakage follow a persona's cosine distance? Deltas are {where(sweep, sweep.deciding)}. Left "
        "and middle, one cell's untrained personas: if the middle panel mirrors the left, the correlation "
        "belongs to the base model and not to training. Right, Spearman's ρ for every cell that could be "
        "tested, with its 95% interval, and the ρ that the base model alone would give the delta."
    )
    data = [
        cosine_points(sweep, cell, prefix)
        .rename(columns={"base": "base_logprob"})
        .reset_index(names="persona")
        .assign(cell=cell, distance_to=DISTANCE_TO[prefix], **check)
        for prefix, checks in rows.items()
        for cell, check in checks.items()
    ]
    return Captioned(figure, caption, pd.concat(data))


def _plot_correlations(panel: Axes, checks: dict[str, dict[str, Any]]) -> None:
    if not checks:
        explain_empty(panel, "no cell can be tested.")
        return
    fields = ("rho", "low", "high", "rho_base")
    rho, low, high, base = (np.array([check[field] for check in checks.values()]) for field in fields)
    y = np.arange(len(checks))
    panel.hlines(y, low, high, color=BLUE, linewidth=1)
    panel.plot(rho, y, "o", color=BLUE, markersize=4, label="ρ with the delta")
    panel.plot(-base, y, "o", color=ORANGE, fillstyle="none", markersize=8, label="−ρ with the base log-prob")
    panel.axvline(0, **FAINT)
    panel.set(xlim=(-1.08, 1.08), xlabel="ρ", title="by cell")
    cell_rows(panel, list(checks))
