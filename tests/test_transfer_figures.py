import itertools
import json

import numpy as np
import pytest
from matplotlib.text import Text

from personarig.transfer.figures import build_figures, draw
from test_transfer_analysis import NAMES, write_run

pytestmark = pytest.mark.filterwarnings("error")

FIGURES = ["recovery", "recounts", "ceilings", "tiers", "rungs", "across_k"]


def words(figure):
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


def labels(axes, names):
    return [text for text in axes.texts if text.get_text() in names]


def assert_labels_are_apart(axes, names):
    found = labels(axes, names)
    assert sorted(text.get_text() for text in found) == sorted(names)
    for text in found:
        text.update_positions(axes.figure.canvas.get_renderer())
    boxes = {text.get_text(): Text.get_window_extent(text) for text in found}  # without the leader line
    assert [(a, b) for a, b in itertools.combinations(boxes, 2) if boxes[a].overlaps(boxes[b])] == []


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """A nearly flat axis, with twelve characters on almost the same spot."""
    columns = {"axis_score": [15.0] * 12 + [14, 13, 15.2, 13.5]}
    columns["transfer_r2"] = [*np.linspace(0.1, 0.101, 12), 0.02, 0.05, 0.15, 0.18]
    return build_figures(write_run(tmp_path_factory.mktemp("crowded"), **columns))


def test_crowded_characters_are_all_named_without_overlap(crowded):
    crowded["rungs"][0].draw_without_rendering()
    panels = [*crowded["recovery"][0].axes, *crowded["tiers"][0].axes, crowded["rungs"][0].axes[1]]
    panels += [axes for axes in crowded["recounts"][0].axes if axes.axison]
    assert len(panels) == 9
    for axes in panels:
        assert_labels_are_apart(axes, NAMES)
        assert {t.get_text() for t in labels(axes, NAMES) if t.get_fontweight() == "bold"} == set(NAMES[::4])


def test_a_failed_gate_is_stated_in_every_figure_and_caption(crowded):
    for figure, caption in crowded.values():
        for text in (words(figure), caption):
            assert "cannot be trusted" in text
            assert "axis_range is 2.2 and must be at least 8" in text


def test_the_published_figures_show_the_published_numbers(shared):
    figures = build_figures(shared / "reference" / "transfer")
    shown = {name: words(figure) for name, (figure, _) in figures.items()}
    assert "n = 16, ρ = 0.70, p = 0.0021" in shown["recovery"]
    assert "n = 8, ρ = 0.52" in shown["recounts"]
    assert "n = 16, ρ = 0.92, p = 0.0001" in shown["tiers"]
    assert "ρ = 0.35 p = 0.0955" in shown["rungs"]
    assert "Nothing to show: these tables hold no fits at other values of k" in shown["across_k"]
    assert not any("trusted" in text for text in shown.values())
    (helios,) = labels(figures["recovery"][0].axes[0], ["HELIOS"])
    assert helios.xy == pytest.approx((71.4691, 0.884759), abs=1e-4)


def test_with_no_eligible_character_the_ceilings_still_show(tmp_path):
    figures = build_figures(write_run(tmp_path, 3, ceiling_r2=[0.01, -0.02, 0.0], tier=""))
    for name in ("recovery", "rungs", "across_k"):
        assert "Nothing to show: no ceiling reaches 0.05" in words(figures[name][0])
    assert "no character has a tier" in words(figures["tiers"][0])
    bars = figures["ceilings"][0].axes[0].containers[0]
    assert list(bars.datavalues) == [0.0, -0.02, 0.01]  # from the lowest axis score up


@pytest.mark.parametrize("count", [0, 1])
def test_a_tiny_panel_still_writes_every_figure(tmp_path, count):
    draw(write_run(tmp_path, count), tmp_path / "figures")
    assert list(json.loads((tmp_path / "figures" / "captions.json").read_text())) == FIGURES
    assert {path.stem for path in tmp_path.glob("figures/*.png")} == set(FIGURES)
