"""Stage: draw what became of the pairs, and the rows of each part."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from personarig.personas.counts import FATES, Counts, PartCount
from personarig.report.style import BLUE, GREEN, GREY, ORANGE, Captioned, explain_empty, save_figures

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job

ANSWER_COLOURS = {"plain": BLUE, "costume": ORANGE}
VALIDATION_ALPHA = 0.4
CAPTION = (
    "Left: what became of each domain's pairs. A pair that is left out counts under the first rule that "
    "caught it. Right: rows of each part, as training + validation. The personas divide the training pairs "
    "between them, and all get the same validation pairs."
)


def personas_figures(settings: Settings, job: Job) -> None:
    counts = Counts.read(job.inputs["dataset"])
    bars = max(len(counts.possible_fates), len(counts.names) + 1)
    figure = Figure(figsize=(9, 0.5 + len(counts.fates) * (0.7 + 0.22 * bars)))
    rows = figure.subplots(len(counts.fates), 2, squeeze=False)
    for (left, right), domain in zip(rows, counts.fates, strict=True):
        _draw_fates(left, counts, domain)
        if counts.fates[domain]["kept"]:
            _draw_parts(right, [part for part in counts.parts if part.domain == domain])
        else:
            explain_empty(right, f"no pair of {domain} was kept, so its parts have no rows.")
    legend = [Patch(color=colour, label=f"{answer} answers") for answer, colour in ANSWER_COLOURS.items()]
    legend.append(Patch(facecolor=GREY, alpha=VALIDATION_ALPHA, label="paler: validation"))
    figure.legend(handles=legend, loc="outside lower right", ncols=len(legend))
    save_figures({"dataset": Captioned(figure, CAPTION, _data(counts))}, job.out)


def _data(counts: Counts) -> pd.DataFrame:
    pairs = [
        {"domain": domain, "fate": fate, "pairs": fates[fate]}
        for domain, fates in counts.fates.items()
        for fate in counts.possible_fates
    ]
    rows = [
        {"domain": part.domain, "part": part.name, "answer": part.answer, "split": split, "rows": count}
        for part in counts.parts
        for split, count in part.rows.items()
    ]
    return pd.DataFrame([*pairs, *rows]).convert_dtypes()


def _draw_fates(axes: Axes, counts: Counts, domain: str) -> None:
    pairs = {fate: counts.fates[domain][fate] for fate in counts.possible_fates}
    colours = [GREEN if fate == "kept" else GREY for fate in pairs]
    bars = axes.barh([FATES[fate] for fate in pairs], list(pairs.values()), color=colours)
    axes.bar_label(bars, [f"{count:,}" for count in pairs.values()], padding=3)
    _finish(
        axes,
        f"{domain}: {pairs['kept']:,} of {sum(pairs.values()):,} pairs kept",
        "pairs",
        max(pairs.values()),
    )


def _draw_parts(axes: Axes, parts: list[PartCount]) -> None:
    names, colours = [part.name for part in parts], [ANSWER_COLOURS[part.answer] for part in parts]
    train, validation = [part.rows["train"] for part in parts], [part.rows["validation"] for part in parts]
    axes.barh(names, train, color=colours)
    bars = axes.barh(names, validation, left=train, color=colours, alpha=VALIDATION_ALPHA)
    axes.bar_label(bars, [f"{a:,} + {b:,}" for a, b in zip(train, validation, strict=True)], padding=3)
    _finish(axes, f"{parts[0].domain}: training + validation rows", "rows", max(train) + max(validation))


def _finish(axes: Axes, title: str, unit: str, longest: int) -> None:
    axes.set(title=title, xlabel=unit, xlim=(0, 1.45 * longest))  # with room for the labels
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    axes.invert_yaxis()
