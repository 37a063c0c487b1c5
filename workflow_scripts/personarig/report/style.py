"""One colour-blind-safe look for every figure, saved so that equal data gives equal bytes."""

import json
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from personarig.report.spreadsheet import write_csv

# The palette of Okabe and Ito.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
GREY = "#6E6E6E"

matplotlib.rcdefaults()  # a user's matplotlibrc is in no key
matplotlib.rcParams.update(
    {
        "axes.prop_cycle": cycler(color=[BLUE, ORANGE, GREEN, RED, PURPLE, SKY]),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.titlesize": 10,
        "figure.constrained_layout.h_pad": 0.07,
        "figure.constrained_layout.use": True,
        "font.size": 9,
        "legend.frameon": False,
        "pdf.fonttype": 42,  # publishers refuse the default, Type 3
        "savefig.dpi": 150,
        "text.parse_math": False,
    }
)


class Captioned(NamedTuple):
    figure: Figure
    caption: str
    data: pd.DataFrame | None  # the values that it shows; None if it has nothing to show


def explain_empty(axes: Axes, reason: str) -> None:
    """Fill a panel that has nothing to show with the reason."""
    axes.set_axis_off()
    text = textwrap.fill(f"Nothing to show: {reason}", 44)
    axes.text(0.5, 0.5, text, ha="center", va="center", color=GREY, transform=axes.transAxes)


def save_figures(figures: Mapping[str, Captioned], folder: Path) -> None:
    """Write each figure as PNG and PDF, its data as CSV, and the captions as captions.json."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, (figure, _, data) in figures.items():
        figure.savefig(folder / f"{name}.png")
        figure.savefig(folder / f"{name}.pdf", metadata={"CreationDate": None})
        if data is not None and len(data):
            write_csv(data, folder / f"{name}.csv")
    captions = {name: drawn.caption for name, drawn in figures.items()}
    (folder / "captions.json").write_text(json.dumps(captions, indent=1, ensure_ascii=False) + "\n", "utf-8")
