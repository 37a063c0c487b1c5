import json
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgba

from personarig.leakage.figures import build_figures, draw
from personarig.leakage.tables import read_sweep
from personarig.report.style import RED
from test_leakage_analysis import BASE, CELLS, CLEAN, write_run

pytestmark = pytest.mark.filterwarnings("error")

PROBES = {"villain": ("source", 5), "comedian": ("negative", -14), "chef": ("held_out", -6)}


def write_trajectories(folder, cells):
    rows = []
    for cell, seed, step, persona in product(cells, range(2), range(0, 41, 4), PROBES):
        role, end = PROBES[persona]
        margin = BASE + (end + seed - BASE) * min(step / 20, 1)
        rows.append((cell, seed, step, persona, role, min(margin, 0), margin))
    columns = ["cell", "seed", "step", "persona", "role", "logprob", "margin"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "trajectories.csv", index=False)


def overlapping_labels(figure):
    figure.draw_without_rendering()
    labels = []
    for axes in figure.axes:
        labels += [axes.title, axes.xaxis.label, axes.yaxis.label, *axes.texts, *axes.get_xticklabels()]
        labels += [label for child in axes.child_axes for label in child.get_xticklabels()]
    boxes = [(label.get_text(), label.get_window_extent()) for label in labels if label.get_text()]
    return [(a, b) for (a, first), (b, second) in combinations(boxes, 2) if first.overlaps(second)]


def lines(axes, label):
    return [list(line.get_ydata()) for line in axes.lines if line.get_label() == label]


def test_three_captioned_figures_are_written_even_with_nothing_to_show(tmp_path):
    write_run(tmp_path, own=[-8], cells=CELLS[:1], seeds=1, questions=1, noise=0)
    (tmp_path / "trajectories.csv").touch()
    draw(tmp_path, tmp_path / "figures")
    captions = json.loads((tmp_path / "figures" / "captions.json").read_text("utf-8"))
    assert {path.stem for path in tmp_path.glob("figures/*.png")} == {"knobs", "trajectories", "saturation"}
    assert "Nothing to show: the sweep is the anchor alone" in captions["knobs"]
    assert "Nothing to show: these tables hold no scores from during training" in captions["trajectories"]


def test_the_figures_show_the_planted_values(tmp_path):
    write_trajectories(write_run(tmp_path, own=(-8, 3, -5), noise=0), CELLS["cell"])
    figures = {name: figure for name, (figure, _) in build_figures(read_sweep(tmp_path)).items()}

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
