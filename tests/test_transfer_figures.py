import itertools
import json

import numpy as np
import pytest
from matplotlib.text import Text

from figure_checks import overlapping_labels
from personarig.transfer.analysis import analyze
from personarig.transfer.figures import build_figures, draw
from transfer_runs import NAMES, read, write_full_run, write_run

pytestmark = pytest.mark.filterwarnings("error")

FIGURES = ["recovery", "recounts", "ceilings", "retrieval", "tiers", "rungs", "across_k", "layers"]
FIGURES += ["confounds", "shuffled_axis", "counts"]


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
def folder(tmp_path_factory):
    """A post hoc run with a nearly flat axis, and twelve characters on almost the same spot."""
    columns = {"axis_score": [15.0] * 12 + [14, 13, 15.2, 13.5]}
    columns["transfer_r2"] = [*np.linspace(0.1, 0.101, 12), 0.02, 0.05, 0.15, 0.18]
    rules = {"earlier_freezes": [{"freeze": "ab" * 32, "date": "2027-01-02", "differs": ["the rubric"]}]}
    return write_full_run(tmp_path_factory.mktemp("crowded"), rules=rules, **columns)


@pytest.fixture(scope="module")
def crowded(folder):
    return build_figures(folder)


def test_crowded_characters_are_all_named_without_overlap(crowded):
    axes = {name: figure.axes for name, (figure, *_) in crowded.items()}
    panels = [
        *axes["recovery"],
        *axes["tiers"][:2],
        axes["rungs"][1],
        axes["layers"][1],
        *axes["confounds"][:3],
    ]
    for panel in [*panels, axes["recounts"][0], *axes["recounts"][2:], *axes["retrieval"][::2]]:
        assert_labels_are_apart(panel, NAMES)
        assert {t.get_text() for t in labels(panel, NAMES) if t.get_fontweight() == "bold"} == set(NAMES[::4])


def test_a_full_run_fills_every_panel_and_each_figure_carries_its_warnings(crowded):
    assert list(crowded) == FIGURES
    for figure, caption, _ in crowded.values():
        assert "Nothing to show" not in words(figure)
        for text in (words(figure), caption):
            assert "Post hoc: " in text
            assert "cannot be trusted" in text
            assert "axis_range is 2.2 and must be at least 8" in text


def test_no_two_texts_overlap(crowded):
    assert {name: overlapping_labels(one.figure) for name, one in crowded.items()} == {n: [] for n in FIGURES}


def test_each_figures_data_holds_the_values_drawn(crowded):
    figure, _, data = crowded["recovery"]
    drawn = {text.get_text(): text.xy for text in labels(figure.axes[0], NAMES)}
    assert drawn == {row.name: (row.axis_score, row.recovery) for row in data.itertuples()}
    figure, _, data = crowded["rungs"]
    rhos = data.groupby("rung", sort=False)["rho"].first()
    np.testing.assert_allclose(rhos, figure.axes[0].containers[0].datavalues)
    assert all(len(one.data) >= len(NAMES) for one in crowded.values())


def test_the_numbers_beside_bars_stay_inside_their_panels(crowded):
    for axes in [
        *crowded["ceilings"][0].axes,
        *crowded["retrieval"][0].axes[1::2],
        *crowded["counts"][0].axes,
    ]:
        boxes = [text.get_window_extent() for text in axes.texts]
        assert axes.bbox.x0 < min(box.x0 for box in boxes) < max(box.x1 for box in boxes) < axes.bbox.x1


def test_intervals_chance_and_the_verdicts_block_are_drawn(folder, crowded):
    statistics, characters = analyze(folder).statistics, read(folder / "characters.csv")
    bars = np.array(crowded["recovery"][0].axes[0].collections[-1].get_segments())
    ends = [[statistics[f"recovery_{key}.{end}"] for end in ("low", "high")] for key in characters.character]
    np.testing.assert_allclose(bars[:, :, 1], ends)
    accuracy = crowded["retrieval"][0].axes[1]
    shares = characters.hits_transfer_euclidean / characters.retrieval_trials
    assert sorted(accuracy.containers[0].datavalues) == pytest.approx(sorted(shares))
    assert accuracy.collections[0].get_segments()[0][0, 0] == 1 / 40
    assert "20 (verdict)" in words(crowded["layers"][0])
    assert "Assistant" in words(crowded["counts"][0])


def test_no_figure_calls_a_supplied_axis_judged(tmp_path):
    blank = dict.fromkeys(["draws_scored", "draws_refused", "draws_unusable"], np.nan)
    write_run(tmp_path, 5, {"axis": "supplied"}, axis_score=[0.5, 0.2, 0.03, -0.1, -4], **blank)
    shown = " ".join(f"{words(figure)} {caption}" for figure, caption, _ in build_figures(tmp_path).values())
    assert "Supplied axis" in shown
    assert "AI-like" not in shown
    assert "judge" not in shown


def test_the_published_figures_show_the_published_numbers(shared):
    figures = build_figures(shared / "reference" / "transfer")
    shown = {name: words(figure) for name, (figure, *_) in figures.items()}
    assert "n = 16, ρ = 0.70, p = 0.0021" in shown["recovery"]
    assert "n = 8, ρ = 0.52" in shown["recounts"]
    assert "n = 16, ρ = 0.92, p = 0.0001" in shown["tiers"]
    assert "ρ = 0.35 p = 0.0955" in shown["rungs"]
    assert "Nothing to show: these tables hold no fits at other values of k" in shown["across_k"]
    assert "n = 16, ρ = 0.34, p = 0.0999" in shown["retrieval"]
    assert "n = 16, ρ = 0.67, p = 0.0035" in shown["confounds"]
    assert "996 / 71 / 3" in shown["counts"]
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


@pytest.mark.parametrize("count", [1, 2])
def test_a_tiny_panel_with_a_constant_axis_is_drawn(tmp_path, count):
    figures = build_figures(write_full_run(tmp_path, count, axis_score=50.0, item_noise=0))
    assert f"n = {count}, ρ undefined" in words(figures["recovery"][0])


def test_an_empty_panel_still_writes_every_figure(tmp_path):
    draw(write_full_run(tmp_path, 0), tmp_path / "figures")
    assert list(json.loads((tmp_path / "figures" / "captions.json").read_text())) == FIGURES
    assert {path.stem for path in tmp_path.glob("figures/*.png")} == set(FIGURES)
