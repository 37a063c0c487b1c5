import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgba

from figure_checks import overlapping_labels
from leakage_runs import BASE, CELLS, CLEAN, write_full_run, write_run, write_trajectories
from personarig.leakage.figures import build_figures, draw
from personarig.leakage.reads.tables import read_sweep
from personarig.report.style import RED

pytestmark = pytest.mark.filterwarnings("error")


def lines(axes, label):
    return [list(line.get_ydata()) for line in axes.lines if line.get_label() == label]


def test_a_figure_with_no_data_says_so_or_is_left_out(tmp_path):
    write_run(tmp_path, own=[-8], cells=CELLS[:1], seeds=1, questions=1, noise=0)
    (tmp_path / "trajectories.csv").touch()
    draw(tmp_path, tmp_path / "figures")
    captions = json.loads((tmp_path / "figures" / "captions.json").read_text("utf-8"))
    assert {path.stem for path in tmp_path.glob("figures/*.png")} == {
        "knobs",
        "trajectories",
        "strength",
        "saturation",
        "answers",
    }
    assert "Nothing to show: the sweep is the anchor alone" in captions["knobs"]
    assert "Nothing to show: these tables hold no scores from during training" in captions["trajectories"]


def test_the_figures_show_the_planted_values(tmp_path):
    write_trajectories(write_run(tmp_path, own=(-8, 3, -5), noise=0), CELLS["cell"])
    figures = {name: figure for name, (figure, *_) in build_figures(read_sweep(tmp_path)).items()}

    upper, lower = figures["knobs"].axes[2:]
    assert upper.get_title().startswith("rank: decreases\n−3.00 nats")
    assert [label.get_text() for label in lower.get_xticklabels()] == ["2", "8"]
    assert (lines(upper, "mean"), lines(upper, "anchor"), lines(lower, "mean")) == (
        [[19, 16]],
        [[16]],
        [[3, 0]],
    )

    logprob, margin = figures["trajectories"].axes[:2]
    assert [line[-1] for line in lines(logprob, "source")] == [0, 0]
    assert [line[-1] for line in lines(margin, "source")] == [5, 6]

    heat_map = figures["saturation"].axes[0]
    assert [label.get_text() for label in heat_map.get_xticklabels()] == ["0 of 3", "3 of 3", "0 of 3"]
    (tiles,) = heat_map.collections
    red = np.isclose(tiles.to_rgba(tiles.get_array()), to_rgba(RED)).all(axis=-1)
    assert red[0].all()
    assert red[-len(CLEAN) :].tolist() == [[False, True, False]] * len(CLEAN)


def test_the_full_sweep_is_readable_and_its_rounding_noise_is_not_magnified(shared):
    figures = build_figures(read_sweep(shared / "reference" / "marker"))
    assert np.ptp(figures["knobs"][0].axes[0].get_ylim()) >= 2
    assert overlapping_labels(figures["knobs"][0]) == overlapping_labels(figures["saturation"][0]) == []


def test_a_full_run_draws_every_figure_with_no_overlap(tmp_path):
    figures = {
        name: figure for name, (figure, *_) in build_figures(read_sweep(write_full_run(tmp_path))).items()
    }
    names = "knobs trajectories strength saturation distances contrasts answers controls checkpoints"
    assert {name: overlapping_labels(figure) for name, figure in figures.items()} == {
        n: [] for n in names.split()
    }

    rate = figures["knobs"].axes[0]
    assert [len(line.get_xdata()) for line in rate.lines if line.get_label().endswith("mean")] == [3, 3]
    assert lines(figures["trajectories"].axes[0], "target") == [[BASE + 8.5] * 2]
    assert figures["strength"].axes[0].lines[1].get_xydata()[-1].tolist() == [24, 17.5]
    by_step = figures["checkpoints"].axes[0]
    assert [label.get_text() for label in by_step.get_xticklabels()] == ["strength", "8", "24", "end"]
    assert by_step.lines[0].get_ydata() == pytest.approx([0, 0, 5, 5], abs=0.4)
    sources = [
        line.get_xdata()[0] for line in figures["controls"].axes[0].lines if line.get_label() == "source"
    ]
    assert sources == [23.5, 0, 24, 23]


def test_each_figures_data_holds_the_values_drawn(tmp_path):
    write_trajectories(write_run(tmp_path, own=(-8, 3, -5), noise=0), CELLS["cell"])
    draw(tmp_path, tmp_path / "figures")
    data = {path.stem: pd.read_csv(path) for path in tmp_path.glob("figures/*.csv")}
    assert data.keys() == {path.stem for path in tmp_path.glob("figures/*.png")}
    rank = data["knobs"].query("knob == 'rank'").groupby("level")
    assert rank[["leakage", "paired_difference", "effect"]].mean().values.tolist() == [
        [19, 3, -3],
        [16, 0, -3],
    ]
    held_out = data["saturation"].query("role == 'held_out'").groupby("cell", sort=False)
    assert held_out["saturated_runs"].mean().tolist() == [0, 3, 0]
