"""Stage: the heat maps of name by domain, and the two numbers with their intervals."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from personarig.report.style import BLUE, GREY, ORANGE, Captioned, explain_empty, save_figures

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job

ARMS = {"trained": "adapters", "control": "control: names shuffled", "base": "base model"}
COLOURS = {"trained": BLUE, "control": ORANGE}
EFFECTS = {"condition_kept": "Condition kept", "general_drift": "General drift"}
ROW_LABELS = {"persona": "{}", "unseen": "{} (unseen)", "plain": "plain question"}
OUTLINE = "A cell is outlined where the persona's policy says costume."
CAPTIONS = {
    "preference": "Preference for the register: mean log-probability per token of the costume answer minus "
    f"that of the plain answer, trained minus base, averaged over pairs and seeds. {OUTLINE} "
    "If the condition is kept, outlined cells stand above the other personas in their column, and not so "
    "in the control.",
    "effects": "Condition kept: the preference where a persona's policy says costume minus that where it "
    "says plain, within domain. General drift: the preference on plain questions. Bars are 95% bootstrap "
    "intervals over pairs, with seeds averaged. The crosses under them are single seeds.",
    "rates": "The share of sampled answers that are in the register, model-labelled, with seeds pooled and "
    f"the judge's failed draws left out. {OUTLINE} A dash means that no draw was scored.",
}


def register_figures(settings: Settings, job: Job) -> None:
    folder = job.inputs["verdicts"]
    means, effects = (pd.read_parquet(folder / f"{name}.parquet") for name in ("means", "effects"))
    effects = effects[effects["effect"].isin(EFFECTS) & effects["domain"].isna()].drop(columns="domain")
    data = {"preference": means, "effects": effects}
    reach = means["preference"].abs().max() or 1.0
    scale = ScalarMappable(Normalize(-reach, reach), "RdBu_r")
    figures = {
        "preference": _heat_maps(means, "preference", scale, "+.3f", "preference, nats per token"),
        "effects": _effects(effects),
    }
    if (rates := folder / "rates.parquet").exists():
        scale = ScalarMappable(Normalize(0, 1), "Reds")
        data["rates"] = pd.read_parquet(rates)
        figures["rates"] = _heat_maps(data["rates"], "rate", scale, ".0%", "share in the register")
    save_figures({name: Captioned(figures[name], CAPTIONS[name], data[name]) for name in figures}, job.out)


def _heat_maps(table: pd.DataFrame, column: str, scale: ScalarMappable, style: str, unit: str) -> Figure:
    arms = [arm for arm in ARMS if arm in set(table["arm"])]
    kinds, domains = dict(table[["name", "kind"]].values), list(table["domain"].unique())
    names, labels = list(kinds), [ROW_LABELS[kind].format(name) for name, kind in kinds.items()]
    panel = max(2.0, len(domains) * max(0.8, 0.08 * max(map(len, domains))))
    figure = Figure(figsize=(1.3 + 0.07 * max(map(len, labels)) + len(arms) * panel, 1 + 0.45 * len(names)))
    panels = figure.subplots(1, len(arms), sharey=True, squeeze=False)[0]
    for axes, arm in zip(panels, arms, strict=True):
        for cell in table[table["arm"] == arm].to_dict("records"):
            place = domains.index(cell["domain"]), names.index(cell["name"])
            _draw_cell(axes, place, cell[column], scale, style, outlined=cell["policy"] == "costume")
        axes.axhline(list(kinds.values()).count("persona") - 0.5, color="white", linewidth=4)
        axes.set(title=ARMS[arm], xlim=(-0.5, len(domains) - 0.5), ylim=(len(names) - 0.5, -0.5))
        axes.set_xticks(range(len(domains)), domains)
        axes.set_yticks(range(len(names)), labels)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    figure.colorbar(scale, ax=panels, label=unit)
    return figure


def _draw_cell(
    axes: Axes, place: tuple[int, int], value: float, scale: ScalarMappable, style: str, *, outlined: bool
) -> None:
    x, y = place
    colour = scale.to_rgba(np.array([value]))[0]
    axes.add_patch(Rectangle((x - 0.5, y - 0.5), 1, 1, facecolor=tuple(colour), edgecolor="white"))
    if outlined:
        halo = [withStroke(linewidth=3.2, foreground="white")]  # so that it shows on a dark cell
        axes.add_patch(
            Rectangle((x - 0.44, y - 0.38), 0.88, 0.76, fill=False, lw=1.6, path_effects=halo, zorder=3)
        )
    if np.isnan(value):
        axes.text(x, y, "–", ha="center", va="center")
    else:
        ink = "white" if colour[:3].mean() < 0.5 else "black"
        axes.text(x, y, format(value, style), ha="center", va="center", color=ink)


def _effects(effects: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(8, 2.5))
    for axes, (effect, title) in zip(figure.subplots(1, 2, sharex=True), EFFECTS.items(), strict=True):
        axes.set_title(title)
        rows = effects[effects["effect"] == effect]
        if rows.empty:
            explain_empty(axes, "no domain has the personas and pairs that it needs.")
            continue
        labels = []
        for y, arm in enumerate(arm for arm in COLOURS if arm in set(rows["arm"])):
            own = rows[rows["arm"] == arm]
            value, low, high = own.loc[own["seed"].isna(), ["value", "low", "high"]].iloc[0]
            axes.plot([low, high], [y, y], "|-", color=COLOURS[arm])
            axes.plot(value, y, "o", color=COLOURS[arm], markersize=4)
            seeds = own.dropna(subset="seed")["value"]
            axes.plot(seeds, [y + 0.22] * len(seeds), "x", color=COLOURS[arm], markersize=4)
            labels.append(f"{ARMS[arm].partition(':')[0]}\n{value:+.3f}\n{low:+.3f} to {high:+.3f}")
        axes.axvline(0, color=GREY, linewidth=0.8, zorder=0)
        axes.set_yticks(range(len(labels)), labels)
        axes.set(xlabel="nats per token", ylim=(len(labels) - 0.4, -0.5))
        axes.xaxis.set_major_locator(MaxNLocator(4))
    return figure
