"""The leakage study's figures, from the same tables as its statistics."""

from pathlib import Path

from personarig.leakage.plots.comparisons import answers, checkpoints, contrasts, controls
from personarig.leakage.plots.distances import distances
from personarig.leakage.plots.knobs import knobs
from personarig.leakage.plots.saturation import saturation
from personarig.leakage.plots.training import strength, trajectories
from personarig.leakage.reads.readings import take_readings
from personarig.leakage.reads.sweep import Sweep
from personarig.leakage.reads.tables import read_sweep
from personarig.report.labels import fix_layout
from personarig.report.style import Captioned, save_figures

FIGURES = (knobs, trajectories, strength, saturation, distances, contrasts, answers, controls, checkpoints)


def draw(folder: Path, out: Path) -> None:
    save_figures(build_figures(read_sweep(folder)), out)


def build_figures(sweep: Sweep) -> dict[str, Captioned]:
    """Without data, the first two say so and the others are left out."""
    readings = take_readings(sweep)
    figures = {plot.__name__: made for plot in FIGURES if (made := plot(sweep, readings))}
    for drawn in figures.values():
        fix_layout(drawn.figure)
    return figures
