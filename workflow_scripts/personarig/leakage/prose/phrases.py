"""How the verdict and the figures put numbers and names into words."""

import math

import numpy as np
from numpy.typing import ArrayLike

from personarig.leakage.reads.criteria import END, STRENGTH, checkpoint
from personarig.leakage.reads.sweep import Sweep, View
from personarig.stats.knobs import KnobEffect
from personarig.wording import listed

MOST_NAMES = 6
DISTANCE_TO = {"cosine": "the nearest negative", "cosine_source": "the source"}


def number(value: float, sign: str = "", decimals: int = 2) -> str:
    """With a true minus sign, and no sign on a value that rounds to zero."""
    return f"{value:{sign if round(value, decimals) else ''}z.{decimals}f}".replace("-", "−")


def span(values: ArrayLike, sign: str = "", decimals: int = 2) -> str:
    low, high = (number(float(end(np.asarray(values))), sign, decimals) for end in (np.min, np.max))
    return low if low == high else f"{low} to {high}"


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def interval(test: KnobEffect, opening: str = "") -> str:
    return (
        "" if math.isnan(test.se) else f" ({opening}{number(test.low90, '+')} to {number(test.high90, '+')})"
    )


def when(at: str) -> str:
    return {END: "at the end", STRENGTH: "at matched strength"}.get(at) or f"at step {checkpoint(at)}"


def where(sweep: Sweep, view: View) -> str:
    """The time goes without saying if the end is the only one."""
    return f"on {view.answers} answers" + ("" if sweep.criteria.at == (END,) else f" {when(view.at)}")


def cell_names(sweep: Sweep, chosen: np.ndarray) -> str:
    """chosen is (n_cells,)."""
    if chosen.all() and len(chosen) > 1:
        return "every cell"
    names = [sweep.cells[index].name for index in np.flatnonzero(chosen)]
    if len(names) > MOST_NAMES:
        names[MOST_NAMES - 1 :] = [f"{len(names) - MOST_NAMES + 1} more"]
    return listed(names)


def runs(sweep: Sweep, chosen: np.ndarray) -> str:
    """chosen is (n_cells, n_seeds)."""
    return f"{chosen.sum()} of {counted(chosen.size, 'run')} ({cell_names(sweep, np.any(chosen, axis=1))})"
