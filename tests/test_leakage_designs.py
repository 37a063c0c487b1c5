from itertools import product

import numpy as np
import pytest

from leakage_runs import CELLS, CLEAN, design, edit, write_run
from personarig.errors import UserError
from personarig.leakage.analysis import analyze

pytestmark = pytest.mark.filterwarnings("error")


def effects(statistics):
    found = (name.split(".") for name in statistics if name.startswith("knob_test.clean."))
    return {name: statistics[f"knob_test.clean.{name}.effect"] for _, _, name, _ in found}


def grid():
    anchor = {"neg_rows": 100, "learning_rate": 1e-5}
    points = [dict(zip(anchor, point, strict=True)) for point in product([100, 200, 800], [1e-5, 3e-4])]
    return design(*({k: v for k, v in point.items() if v != anchor[k]} for point in points[1:]), **anchor)


def test_a_grid_gives_the_main_effects_of_ordinary_least_squares(tmp_path):
    cells, planted = grid(), np.random.default_rng(0).uniform(-15, -5, 6)
    statistics = analyze(write_run(tmp_path, list(planted), cells=cells, noise=0)).statistics
    logs = np.log(cells[["neg_rows", "learning_rate"]])
    x = ((logs - logs.min()) / (logs.max() - logs.min())).assign(intercept=1)
    slopes = np.linalg.lstsq(x, planted)[0]
    assert effects(statistics) == pytest.approx({"neg_rows": slopes[0], "learning_rate": slopes[1]})
    assert statistics["knob_test.clean.learning_rate.lines"] == 3
    assert [name for name in statistics if name.startswith(("axis.", "shuffle.", "contrast."))] == []


def test_effects_that_cancel_between_lines_are_no_null_result(tmp_path):
    cells = design({"neg_rows": 200}, {"rank": 16}, {"neg_rows": 200, "rank": 16}, neg_rows=100, rank=8)
    findings = analyze(write_run(tmp_path, (-12, -8, -8, -12), cells=cells))
    assert findings.statistics["verdict.label"] == "inconclusive"
    lines = [findings.statistics[f"line.clean.neg_rows.{cell}.effect"] for cell in ("c0", "c2")]
    assert lines == pytest.approx([4, -4], abs=0.2)
    assert any("neg_rows depends on the other knobs" in note for note in findings.notes)
    findings = analyze(write_run(tmp_path, (-12, -12, -12, -12), cells=cells))
    assert findings.statistics["verdict.label"] == "no_knob_matters"
    assert not any("depends on" in note for note in findings.notes)


def test_a_listed_cell_joins_a_line_or_else_meets_the_anchor(tmp_path):
    listed = [{"rank": 16}, {"penalty": 1, "rank": 64}, {"penalty": 2, "rank": 2}, {"penalty": 2, "rank": 4}]
    cells = design(*listed, rank=8, penalty=0)
    statistics = analyze(write_run(tmp_path, (-9, -8, -4, -15, -12), cells=cells, noise=0)).statistics
    # The two lines rise by 1 and by 3 per doubling, and ranks 2 to 16 span three doublings.
    assert effects(statistics) == pytest.approx({"rank": 6, "c2": 5})


def test_unordered_levels_pool_their_lines_and_keep_a_leading_space(tmp_path):
    others = [{"marker": "§"}, {"marker": " 1"}]
    cells = design(*others, {"rank": 2}, *(changed | {"rank": 2} for changed in others), marker=" §", rank=8)
    findings = analyze(write_run(tmp_path, (-9, -7, -9, -12, -8, -13), cells=cells, noise=0))
    assert effects(findings.statistics) == pytest.approx({"marker:c1": 3, "marker:c2": -0.5, "rank": 8 / 3})
    assert 'marker from " §" to §, over 2 settings of the other knobs, increases' in findings.summary


def test_steps_are_a_knob_only_where_a_cell_changes_them(tmp_path):
    cells = design({"rank": 16}, {"steps": 80}, rank=8, steps=40).assign(steps=[40, 55, 80])
    rules = {"noise": 0, "own": (-9, -8, -6)}
    both = analyze(write_run(tmp_path, cells=cells, knobs=["rank", "steps"], **rules)).statistics
    assert effects(both) == pytest.approx({"rank": 1, "steps": 3})
    one = analyze(write_run(tmp_path, (-9, -8), cells=cells[:2], knobs=["rank"], noise=0)).statistics
    assert effects(one) == pytest.approx({"rank": 1})


def test_a_knob_column_that_hides_a_change_is_refused(tmp_path):
    write_run(tmp_path, cells=CELLS.assign(rank=[8, 4, 2]), knobs=["pos_personas", "rank"])
    with pytest.raises(UserError, match="crowd differs from the anchor in rank"):
        analyze(tmp_path)


def test_unordered_levels_each_meet_the_anchor(tmp_path):
    cells = CELLS.assign(knob=["anchor", "blocks", "blocks"], blocks=["all", "late", "early"])
    statistics = analyze(write_run(tmp_path, own=(-8, -4, -11), cells=cells, noise=0)).statistics
    effects = [statistics[f"knob_test.clean.blocks:{cell}.effect"] for cell in ("crowd", "narrow")]
    assert effects == pytest.approx([4, -3])


def test_each_cell_is_gated_on_its_own_source(tmp_path):
    cells = CELLS[:2].assign(knob=["anchor", "positives"], positives=["villain", "comedian"])
    write_run(tmp_path, own=(-8, -21), cells=cells, noise=0)
    edit(tmp_path / "personas.csv", lambda table: table.assign(is_source=[0, 1, 1, *[0] * len(CLEAN)]))
    statistics = analyze(tmp_path).statistics
    assert [statistics[f"cell.{cell}.source_delta"] for cell in cells["cell"]] == [24, 3]
