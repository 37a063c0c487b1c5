import json
import subprocess
import sys
from itertools import product
from pathlib import Path

import pandas as pd
import pytest

import personarig
from leakage_runs import (
    BASE,
    CELLS,
    CLEAN,
    design,
    edit,
    write_controls,
    write_distances,
    write_run,
    write_strength,
)
from personarig.errors import UserError
from personarig.leakage.analysis import analyze

pytestmark = pytest.mark.filterwarnings("error")


def verdicts(statistics, data="clean"):
    return [statistics[f"knob_test.{data}.{knob}.verdict"] for knob in ("pos_personas", "rank")]


def test_the_published_tables_give_every_expected_value(shared):
    folder = shared / "reference" / "marker"
    findings = analyze(folder)
    expected = {
        name: pytest.approx(entry["value"], abs=entry["tol"], rel=0) if "tol" in entry else entry["value"]
        for name, entry in json.loads((folder / "expected.json").read_text())["values"].items()
    }
    statistics = json.loads(findings.statistics_json())
    assert {name: statistics.get(name) for name in expected} == expected
    assert (statistics["verdict.label"], statistics["shuffle.label"]) == ("saturated", "no_effect")
    contrasts = {name.split(".")[1] for name in statistics if name.startswith("contrast.")}
    assert contrasts == {"c8-c10", "c9-c11"}
    assert "this cosine correlation belongs to the base model" in findings.summary
    assert "the base model's own log-probs have an SD of 2.74" in findings.notes[-1]


def test_planted_values_are_recovered_and_put_into_words(tmp_path):
    findings = analyze(write_run(tmp_path, own=(-8, -4, -5), noise=0, notes=["Capped answers were kept."]))
    expected = {
        "knob_test.clean.pos_personas.effect": 4,
        "knob_test.clean.rank.effect": -3,  # the anchor has the higher rank
        "cell.crowd.clean.mean": 20,
        "cell.crowd.clean.trained_logprob": -4,
        "cell.crowd.source_delta": 24,
        "cell.crowd.source_delta_margin": 29,
        "cell.crowd.leak_ratio": 20 / 24,
        "cell.crowd.leak_ratio_margin": 20 / 29,
        "cell.crowd.source.emission_rate": 1,
        "cell.crowd.clean.emission_rate": 0,
        "cell.crowd.clean.capped_rate": 0.5,
    }
    assert {name: findings.statistics[name] for name in expected} == pytest.approx(expected)
    assert "rank from 2 to 8 decreases leakage: −3.00 nats (−3.00 to −3.00)" in findings.summary
    assert "4.00 to 8.00 nats below the ceiling" in findings.summary
    assert findings.notes == ["Capped answers were kept."]


@pytest.mark.parametrize(
    ("run", "knobs", "label"),
    [
        ({"own": (-8, -4, -8)}, ["increases", "equivalent"], "knobs_matter"),
        ({"own": (-8, 3, -4)}, ["saturated", "decreases"], "knobs_matter"),
        ({"own": (-8, -8, -8)}, ["equivalent"] * 2, "no_knob_matters"),
        ({"own": (-8, -8, -8), "noise": 0}, ["equivalent"] * 2, "no_knob_matters"),
        ({"own": (-8, -4, -8), "smallest_effect": 5}, ["no_headroom"] * 2, "no_headroom"),
        ({"own": (-12, -12, -12), "noise": 3, "smallest_effect": 0.1}, ["inconclusive"] * 2, "inconclusive"),
        ({"own": (-8, 3, -8)}, ["saturated", "equivalent"], "inconclusive"),
        ({"own": (3, 3, 3)}, ["saturated"] * 2, "saturated"),
        ({"own": (3, 3, 3), "source": -20}, ["no_implant"] * 2, "no_implant"),
        ({"own": (-8, 3, -8), "seeds": 1, "questions": 1}, ["saturated", "unreplicated"], "unreplicated"),
    ],
)
def test_each_verdict_is_reached(tmp_path, run, knobs, label):
    statistics = analyze(write_run(tmp_path, **run)).statistics
    assert (verdicts(statistics), statistics["verdict.label"]) == (knobs, label)


@pytest.mark.parametrize(
    ("run", "label"),
    [
        ({"own": [-8]}, "anchor_only"),
        ({"own": [3]}, "saturated"),
        ({"own": [-8], "source": BASE, "noise": 0}, "no_implant"),
    ],
)
def test_the_anchor_alone_is_judged_by_its_gates(tmp_path, run, label):
    findings = analyze(write_run(tmp_path, cells=CELLS[:1], seeds=1, questions=1, **run))
    assert json.loads(findings.statistics_json())["verdict.label"] == label


def test_saturation_voids_log_prob_but_not_the_margin(tmp_path):
    findings = analyze(write_run(tmp_path, own=(3, 7, 3), noise=0))
    assert verdicts(findings.statistics, "clean_margin") == ["increases", "equivalent"]
    assert "which has no ceiling, pos_personas reads increases (+4.00 nats)" in findings.summary
    assert "saturation gate fails on own answers in 9 of 9 runs (every cell)" in findings.notes[0]


def test_kinds_that_are_both_saturated_can_disagree_on_the_margin(tmp_path):
    summary = analyze(write_run(tmp_path, own=(3, 7, 3), frozen=(3, 3, 3))).summary
    assert "On frozen answers and by the margin, pos_personas reads equivalent, not increases" in summary


def test_saturation_needs_the_top_token_too(tmp_path):
    edit(write_run(tmp_path, own=(3, 3, 3)) / "slots.csv", lambda table: table.assign(top_token=0))
    assert analyze(tmp_path).statistics["verdict.label"] == "no_headroom"


def test_one_weak_seed_fails_the_implant_gate_of_its_own_knob(tmp_path):
    def weaken(table):
        table.loc[
            table.eval("cell == 'narrow' and seed == '1' and persona == 'villain'"), "delta_logprob"
        ] = "5"
        return table

    edit(write_run(tmp_path) / "slots.csv", weaken)
    findings = analyze(tmp_path)
    assert verdicts(findings.statistics) == ["increases", "no_implant"]
    assert [findings.statistics[f"cell.{cell}.implant_gate"] for cell in CELLS["cell"]] == [True, True, False]
    assert "1 of 9 runs (narrow): the source gained 5.00 nats" in findings.notes[0]


@pytest.mark.parametrize(("logprob", "outcome"), [(-0.5, "fails"), (-3, "warns")])
def test_the_spread_gate_applies_to_the_published_recipe(tmp_path, logprob, outcome):
    findings = analyze(write_run(tmp_path, own=[logprob] * 3, recipe="published"))
    assert findings.statistics["cell.start.spread_gate"] is False
    assert f"gate {outcome} in every cell" in note(findings, "The published spread gate")


def test_the_first_kind_of_answer_decides_and_a_disagreement_comes_first(tmp_path):
    findings = analyze(write_run(tmp_path, own=(-8, -4, -8), frozen=(3, 3, 3)))
    assert findings.statistics["verdict.label"] == "knobs_matter"
    assert verdicts(findings.statistics, "clean_frozen") == ["saturated"] * 2
    assert findings.summary.startswith("The kinds of answer disagree")
    assert "On frozen answers, pos_personas reads saturated, not increases" in findings.summary
    swapped = analyze(write_run(tmp_path, own=(-8, -4, -8), frozen=(3, 3, 3), answers=["frozen", "own"]))
    assert swapped.statistics["verdict.label"] == "saturated"
    assert verdicts(swapped.statistics, "clean_own") == ["increases", "equivalent"]


def test_the_cosine_check_is_skipped_where_deltas_do_not_vary(tmp_path):
    distances = pd.DataFrame({"cell": "start", "persona": CLEAN, "distance": range(len(CLEAN))})
    distances.to_csv(write_run(tmp_path) / "nearest_negative_distance.csv", index=False)
    cosine = {name: value for name, value in analyze(tmp_path).statistics.items() if "cosine" in name}
    assert cosine == {"cosine.start.n": 5, "cosine.start.skipped": True}


def test_the_analysis_imports_no_figure_or_model_code():
    code = "import sys, personarig.leakage.analysis; print(*{'matplotlib', 'torch'} & sys.modules.keys())"
    source = Path(personarig.__file__).parents[1]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=source).strip() == b""


def note(findings, opening):
    (found,) = [text for text in findings.notes if text.startswith(opening)]
    return found


def test_every_id_of_the_reference_is_computed_for_every_cell_set_and_knob(shared):
    cells, sets = [f"c{index}" for index in range(1, 12)], ["held_out", "panel", "clean"]
    knobs, bounds = ["pos_rows", "pos_personas", "neg_rows", "neg_personas"], ["mean", "low", "high"]
    families = [
        (["cell"], cells, sets, bounds),
        (["cell"], cells, "source_delta leak_ratio grid_sd implant_gate spread_gate saturated"),
        (["spread"], sets),
        (["axis"], [*sets, "canned"], knobs, "range trend"),
        (["shuffle"], [*sets, "canned", "synthetic"], "count p"),
        (["contrast"], "c8-c10 c9-c11", bounds),
        (["cosine"], cells, "n rho low high passes rho_base"),
        (
            ["knob_test"],
            "clean synthetic synthetic_seed_0",
            knobs,
            "effect se df p p_holm low90 high90 verdict",
        ),
    ]
    ids = {
        ".".join(parts)
        for family in families
        for parts in product(*(part.split() if isinstance(part, str) else part for part in family))
    }
    statistics = json.loads(analyze(shared / "reference" / "marker").statistics_json())
    assert {name for name in ids if statistics.get(name) is None} == set()


@pytest.mark.parametrize(
    ("run", "opening", "settings"),
    [
        ({"source": -20}, "The implant gate", ["default.steps", "train.learning_rate"]),
        ({"source": -20, "recipe": "published"}, "The implant gate", ["published.epochs"]),
        ({"own": (3, 3, 3)}, "The saturation gate", ["train.penalty", "default.strength.target"]),
        ({"own": (3, 3, 3), "recipe": "published"}, "The saturation gate", ["recipes", "published.epochs"]),
        ({"own": (-2, -2, -2)}, "For pos_personas and rank, every cell", ["train.penalty"]),
        ({"seeds": 1}, "One seed", ["default.seeds"]),
        ({"own": (-12, -12, -12), "noise": 3, "smallest_effect": 0.1}, "For pos", ["default.seeds"]),
        ({"own": (-3, -3, -3), "recipe": "published"}, "The published spread gate warns", ["recipes"]),
    ],
)
def test_a_failed_gate_names_the_setting_to_change(tmp_path, run, opening, settings):
    text = note(analyze(write_run(tmp_path, **run)), opening)
    assert [setting for setting in settings if f"leakage.{setting}" not in text] == []


def test_other_times_get_a_suffix_and_a_note_if_their_verdict_differs(tmp_path):
    times = {"step_8": (-15, -15, -15), "step_16": (-9, -6, -9)}
    findings = analyze(write_run(tmp_path, times=times, noise=0))
    ids = ["clean", "clean_step_8", "clean_frozen_step_16_margin"]
    effects = [findings.statistics[f"knob_test.{name}.pos_personas.effect"] for name in ids]
    assert effects == pytest.approx([4, 0, 3])
    assert findings.notes == [
        "The verdict is taken at the end, and depends on that. "
        "Read at step 8, pos_personas reads equivalent, not increases.",
        "Every verdict is the same at the end and at step 16.",
    ]
    early = analyze(write_run(tmp_path, times=times, at=["step_8", "end"])).statistics
    assert (early["verdict.label"], early["verdict.label_end"]) == ("no_knob_matters", "knobs_matter")


def write_matched(folder, **last_run):
    """The source gains 4 nats, which is below the bar that applies at other times."""
    write_run(folder, times={"strength": (-22, -20, -22)}, at=["strength"], target=8.5, source=-20)
    write_strength(folder, **last_run)
    return folder


def test_at_matched_strength_the_implant_gate_is_reaching_the_target(tmp_path):
    findings = analyze(write_matched(tmp_path))
    assert (verdicts(findings.statistics), findings.notes) == (["increases", "equivalent"], [])
    assert findings.statistics["cell.start.strength.step"] == 5.25
    findings = analyze(write_matched(tmp_path, reached=0, weight=None, strength_after=1.0))
    assert verdicts(findings.statistics) == ["increases", "no_implant"]
    (text,) = findings.notes
    assert "1 of 9 runs (narrow)" in text
    assert "leakage.default.strength.target" in text


@pytest.mark.parametrize(
    ("run", "warned"),
    [({"strength_after": 12.0}, False), ({"strength_after": 12.1}, True), ({"strength_before": 4.9}, True)],
)
def test_a_blend_of_steps_far_from_the_target_gets_a_warning(tmp_path, run, warned):
    notes = analyze(write_matched(tmp_path, **run)).notes
    assert ["3.60 nats" in text and "leakage.train.learning_rate" in text for text in notes] == [
        True
    ] * warned


def test_a_run_within_one_epoch_reports_its_steps_and_rows(tmp_path):
    cells = CELLS.assign(steps=40, rows_seen=320, total_rows=[300, 900, 300])
    (text,) = analyze(write_run(tmp_path, cells=cells)).notes
    assert "within one epoch in crowd: 40 steps see 320 rows out of 900" in text
    (text,) = analyze(write_run(tmp_path, cells=cells, times={"step_8": (-8, -4, -8)}, at=["step_8"])).notes
    assert "in every cell: 8 steps see 64 rows out of 300 to 900" in text


def test_canned_scores_feed_the_canned_shuffle_without_a_cells_positives(tmp_path):
    cells = design({"rank": 16}, {"rank": 32}, rank=8)
    statistics = analyze(
        write_run(tmp_path, (-8, -8, -8), canned=(-9, -8, -6), cells=cells, noise=0)
    ).statistics
    assert statistics["axis.canned.rank.range"] == pytest.approx(3)
    assert statistics["shuffle.canned.count"] == 1
    assert statistics["shuffle.canned.p"] == pytest.approx(2 / 6, abs=0.02)  # two of six orders are monotone


def test_kl_gets_cell_means_and_a_warning(tmp_path):
    edit(write_run(tmp_path) / "slots.csv", lambda t: t.assign(kl=t["question"].where(t["answers"] == "own")))
    findings = analyze(tmp_path)
    assert findings.statistics["cell.crowd.clean.kl"] == 1.5
    assert "cell.crowd.clean_frozen.kl" not in findings.statistics
    assert "any token moves" in note(findings, "KL at the slot is 1.50")


def test_controls_are_set_beside_the_anchors_run_with_the_same_seed(tmp_path):
    def shift_other_seeds(table):
        return table.assign(delta_logprob=table["delta_logprob"].astype(float) + table["seed"].astype(int))

    edit(write_run(tmp_path, noise=0) / "slots.csv", lambda table: shift_other_seeds(table)[::-1])
    write_controls(tmp_path)
    findings = analyze(tmp_path)
    expected = {
        "untrained.source_delta": 0,
        "positives_only.saturated": True,
        "positives_only.clean_frozen_margin.mean": 27,
        "inert_negatives.saturated": False,
        "inert_negatives.source_delta": 23,
        "inert_negatives.clean.mean": 22,
        "inert_negatives.clean.trained_logprob": -2,
        "inert_negatives.from_anchor.mean": 6,
    }
    assert {name: findings.statistics[f"control.{name}"] for name in expected} == expected
    assert len(findings.notes) == 3
    assert "(+8.00 against the anchor with the same seed); they are saturated" in findings.notes[1]
    edit(tmp_path / "controls.csv", lambda table: table[:0])
    assert analyze(tmp_path).notes == []


def test_an_untrained_adapter_that_moves_a_score_is_an_error(tmp_path):
    write_controls(write_run(tmp_path), untrained=BASE + 0.0005)
    assert analyze(tmp_path).statistics["control.untrained.clean.mean"] == pytest.approx(0.0005)
    write_controls(tmp_path, untrained=BASE - 0.002)
    with pytest.raises(UserError, match="Scoring is unsound"):
        analyze(tmp_path)


def test_a_correlation_is_put_down_to_the_base_model_only_if_that_has_it(tmp_path):
    write_distances(write_run(tmp_path, noise=0, spread=1), ["narrow"], distance="", source_distance=range(5))
    findings = analyze(tmp_path)
    assert [findings.statistics[f"cosine_source.narrow.{name}"] for name in ("rho", "rho_base")] == [-1, 1]
    assert "cosine.narrow.n" not in findings.statistics
    assert "belongs to the base model" in findings.summary
    edit(tmp_path / "slots.csv", lambda table: table.assign(base_logprob=BASE))
    findings = analyze(tmp_path)
    assert "base model" not in findings.summary
    assert "accounts for that in none" in note(findings, "Leakage falls with distance from the source")
