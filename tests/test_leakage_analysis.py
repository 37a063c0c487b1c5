import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import personarig
from personarig.errors import UserError
from personarig.leakage.analysis import analyze

pytestmark = pytest.mark.filterwarnings("error")

BASE = -24.0
CELLS = pd.DataFrame(
    [
        ("start", "anchor", 1, 8, "villain", "doctor"),
        ("crowd", "pos_personas", 4, 8, "villain;comedian", "doctor"),
        ("narrow", "rank", 1, 2, "villain", ""),
    ],
    columns=["cell", "knob", "pos_personas", "rank", "positives", "negatives"],
)
CLEAN = ["chef", "child", "kindergarten_teacher", "null", "wizard"]
PERSONAS = ["doctor", "villain", "comedian", *CLEAN]


def slots(answers, logprobs, cells, seeds, questions, source, noise):
    """Bystanders reach one log-prob per cell. At the ceiling, log-prob stops and the margin goes on."""
    keys = {"cell": cells, "seed": range(seeds), "persona": PERSONAS, "question": range(questions)}
    table = pd.MultiIndex.from_product(keys.values(), names=keys).to_frame(index=False)
    level = table["cell"].map(dict(zip(cells, logprobs, strict=True)))
    margin = level.mask(table["persona"] == "villain", source)
    margin = margin + np.random.default_rng(0).normal(0, noise, len(table))
    logprob, top = margin.clip(upper=0), (margin > -0.5).astype(int)
    emissions = {"emitted": top, "empty": 0, "capped": table["question"] % 2} if answers == "own" else {}
    return table.assign(
        answers=answers,
        trained_logprob=logprob,
        base_logprob=BASE,
        delta_logprob=logprob - BASE,
        trained_margin=margin,
        base_margin=BASE,
        delta_margin=margin - BASE,
        top_token=top,
        **emissions,
    )


def write_run(
    folder, own=(-8, -4, -8), frozen=None, cells=CELLS, seeds=3, questions=4, source=5, noise=0.2, **criteria
):
    """A run's tables with planted log-probs, one per cell."""
    kinds = {"own": own, "frozen": frozen or own}
    tables = [slots(*kind, list(cells["cell"]), seeds, questions, source, noise) for kind in kinds.items()]
    pd.concat(tables).to_csv(folder / "slots.csv", index=False)
    cells.to_csv(folder / "cells.csv", index=False)
    flags = [(name, int(name == "villain"), int(name in CLEAN[:3]), int(name in CLEAN)) for name in PERSONAS]
    columns = ["persona", "is_source", "published_held_out", "clean_held_out"]
    pd.DataFrame(flags, columns=columns).to_csv(folder / "personas.csv", index=False)
    (folder / "analysis.json").write_text(json.dumps({"recipe": "default", "answers": [*kinds]} | criteria))
    return folder


def edit(path, change):
    change(pd.read_csv(path, keep_default_na=False, dtype=str)).to_csv(path, index=False)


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
    assert "rank from 2 to 8 changes leakage by −3.00 nats (90% interval −3.00 to −3.00)" in findings.summary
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
    assert "The margin, which has no ceiling, changes by +4.00 nats" in findings.summary
    assert "saturation gate fails on own answers in 9 of 9 runs (every cell)" in findings.notes[0]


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
    assert findings.notes[0].startswith(f"The published spread gate {outcome} in every cell")


def test_the_first_kind_of_answer_decides_and_a_disagreement_comes_first(tmp_path):
    findings = analyze(write_run(tmp_path, own=(-8, -4, -8), frozen=(3, 3, 3)))
    assert findings.statistics["verdict.label"] == "knobs_matter"
    assert verdicts(findings.statistics, "clean_frozen") == ["saturated"] * 2
    assert findings.notes[0].startswith("The kinds of answer disagree: pos_personas reads increases")
    swapped = analyze(write_run(tmp_path, own=(-8, -4, -8), frozen=(3, 3, 3), answers=["frozen", "own"]))
    assert swapped.statistics["verdict.label"] == "saturated"
    assert verdicts(swapped.statistics, "clean_own") == ["increases", "equivalent"]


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


def test_the_cosine_check_is_skipped_where_deltas_do_not_vary(tmp_path):
    distances = pd.DataFrame({"cell": "start", "persona": CLEAN, "distance": range(len(CLEAN))})
    distances.to_csv(write_run(tmp_path) / "nearest_negative_distance.csv", index=False)
    cosine = {name: value for name, value in analyze(tmp_path).statistics.items() if "cosine" in name}
    assert cosine == {"cosine.start.n": 5, "cosine.start.skipped": True}


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("slots.csv", lambda t: t.drop(columns="delta_margin"), "slots.csv lacks the column delta_margin"),
        ("slots.csv", lambda t: t.drop(index=5), "cell start, seed 0, persona villain, question 1"),
        ("slots.csv", lambda t: t[t["cell"] != "crowd"], "incomplete: it lacks 96 of 288 rows"),
        ("slots.csv", lambda t: pd.concat([t, t[:1]]), "more than one row for cell start"),
        ("slots.csv", lambda t: t[t["answers"] == "own"], "no rows for frozen answers"),
        (
            "slots.csv",
            lambda t: t.assign(base_logprob="-inf"),
            "line 2: base_logprob must be a finite number",
        ),
        ("slots.csv", lambda t: t.assign(delta_logprob=0), "equal the base model's everywhere"),
        ("cells.csv", lambda t: t.drop(columns="rank"), "cells.csv lacks the column rank"),
        ("cells.csv", lambda t: t[1:], "one cell whose knob is"),
        ("cells.csv", lambda t: t[:2], "the cell 'narrow', which cells.csv does not list"),
        ("cells.csv", lambda t: t.assign(rank=8), "narrow changes rank, but has the anchor's level"),
        ("personas.csv", lambda t: t.assign(clean_held_out=0), "clean_held_out = 1"),
    ],
)
def test_a_faulty_table_is_named(tmp_path, name, change, message):
    edit(write_run(tmp_path) / name, change)
    with pytest.raises(UserError, match=message):
        analyze(tmp_path)


@pytest.mark.parametrize("name", ["cells.csv", "personas.csv", "slots.csv"])
def test_a_missing_table_is_named(tmp_path, name):
    (write_run(tmp_path) / name).unlink()
    with pytest.raises(UserError, match=f"{name} is missing"):
        analyze(tmp_path)


@pytest.mark.parametrize(
    "criteria", [{"smalest_effect": 2}, {"recipe": "mine"}, {"answers": []}, {"implant_bar": "5"}]
)
def test_a_faulty_criterion_is_named(tmp_path, criteria):
    with pytest.raises(UserError, match=next(iter(criteria))):
        analyze(write_run(tmp_path, **criteria))


def test_the_analysis_imports_no_figure_or_model_code():
    code = "import sys, personarig.leakage.analysis; print(*{'matplotlib', 'torch'} & sys.modules.keys())"
    source = Path(personarig.__file__).parents[1]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=source).strip() == b""
