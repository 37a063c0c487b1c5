"""Bar charts of what each character's cell gave: its ceiling, its stories and its draws."""

import pandas as pd
from matplotlib.axes import Axes

from personarig.report.style import BLUE, GREY, ORANGE, PURPLE, RED, Captioned
from personarig.transfer.plots.panels import (
    NO_CHARACTERS,
    Study,
    compress_negatives,
    empty,
    empty_figure,
    legend_below,
    name_rows,
    new_figure,
    paired_bars,
)
from personarig.transfer.reads.tables import DRAW_OUTCOMES, KEPT

MODES = {"guided": "Guided stories", "on_policy": "On-policy stories", "inserted": "Inserted stories"}
COLOURS = {KEPT: BLUE, "rejected": ORANGE, "scored": BLUE, "refused": RED, "unusable": PURPLE, "lost": GREY}


def ceilings(study: Study) -> Captioned:
    characters, floor = study.by_axis, study.tables.rules.eligible_ceiling
    title = "How well each character's own map predicts its answers (anchors in bold)"
    caption = (
        "Held-out R² of each character's own map, its ceiling, and of the context vector plus a constant. "
        f"The highest axis score is at the top, and anchors are bold. A ceiling of {floor:g} makes a "
        "character eligible."
    )
    if characters.empty:
        return Captioned(empty_figure(study, title, NO_CHARACTERS), caption, None)
    figure = new_figure(study, 7.5, max(3.2, 1.6 + 0.33 * len(characters)))
    axes, bars = figure.subplots(), {"ceiling_r2": "Ceiling", "identity_bias_r2": "Identity plus bias"}
    paired_bars(axes, characters, bars)
    axes.axvline(0, color="black", linewidth=0.6)
    axes.axvline(floor, color=RED, linestyle="--", linewidth=1, label=f"Eligibility floor ({floor:g})")
    axes.set(title=title, xlabel="Held-out R²")
    linear = max(floor, characters["ceiling_r2"].abs().max(), 0.01)
    compress_negatives(axes, "x", characters[list(bars)], linear)
    figure.legend(loc="outside lower center", ncols=3)
    return Captioned(figure, caption, study.data(*bars, "eligible"))


def counts(study: Study) -> Captioned:
    draws = study.characters[[f"draws_{outcome}" for outcome in DRAW_OUTCOMES]].set_axis(
        DRAW_OUTCOMES, axis=1
    )
    panels = _stories(study) | {"Axis draws": draws}
    panels = {title: table.dropna(how="all").dropna(how="all", axis=1) for title, table in panels.items()}
    rows = _everyone(study)
    figure = new_figure(study, 1.2 + 4 * len(panels), max(3.2, 1.8 + 0.25 * len(rows)))
    named = False
    for axes, (title, table) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        if table.empty:
            supplied = title == "Axis draws" and not study.tables.rules.judged
            empty(axes, title, "a supplied axis has no draws." if supplied else study.no_values)
            continue
        _stacked(axes, table.reindex(rows.index))
        name_rows(axes, rows)
        if named:
            axes.set(ylabel="", yticklabels=[])
        named = True
        axes.set(title=title, xlabel=f"Count ({' / '.join(table)})")
    caption = (
        "What was kept and what was dropped, for each character in axis order, with anchors in bold. Those "
        "with no axis score, such as the Assistant and excluded characters, are at the bottom. A character "
        "that loses more than the others is measured on a more selected sample."
    )
    data = [
        (rows["name"][key], title, outcome, count)
        for title, table in panels.items()
        for (key, outcome), count in table.stack().dropna().items()
    ]
    return Captioned(figure, caption, pd.DataFrame(data, columns=["name", "panel", "outcome", "count"]))


def _everyone(study: Study) -> pd.DataFrame:
    """The panel, after those who have stories only."""
    others = sorted(set(study.tables.rejections["character"]) - set(study.characters.index), reverse=True)
    rows = study.by_axis.reindex([*others, *study.by_axis.index])
    names = {key: key.capitalize() for key in others}
    return rows.assign(name=rows["name"].fillna(names), anchor=rows["anchor"].eq(True))


def _stories(study: Study) -> dict[str, pd.DataFrame]:
    if (table := study.tables.rejections).empty:
        return {"Stories (rejections not recorded)": study.characters["stories_kept"].to_frame(KEPT)}
    kept = table["stories"] * (table["outcome"] == KEPT)
    table = table.assign(**{KEPT: kept, "rejected": table["stories"] - kept})
    return {
        MODES.get(mode, mode): rows.groupby("character")[[KEPT, "rejected"]].sum()
        for mode, rows in sorted(table.groupby("mode"), key=lambda group: group[0] == "inserted")
    }


def _stacked(axes: Axes, table: pd.DataFrame) -> None:
    """Small parts cannot be seen, so every count is also written beside its bar."""
    filled, rows = table.fillna(0), range(len(table))
    ends = filled.cumsum(axis=1)
    for outcome, sizes in filled.items():
        axes.barh(rows, sizes, 0.7, ends[outcome] - sizes, color=COLOURS[outcome], label=outcome.capitalize())
    for row, (_, sizes) in enumerate(table.iterrows()):
        if sizes.notna().any():
            text = " / ".join("?" if pd.isna(size) else f"{size:,.0f}" for size in sizes)
            axes.annotate(
                text, (sizes.sum(), row), (3, 0), textcoords="offset points", va="center", fontsize=7
            )
    axes.set_xlim(0, 1.4 * max(ends.max(axis=None), 1))
    legend_below(axes, 4)
