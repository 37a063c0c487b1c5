import json
import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from personarig.errors import UserError
from personarig.transfer.analysis import analyze, verdict_label
from personarig.transfer.rungs import RUNGS
from personarig.transfer.tables import Rules

pytestmark = pytest.mark.filterwarnings("error")

NAMES = ["Ada", "Bo", "Cyrus", "Dee", "Eve", "Fitzgerald", "Gil", "Hal"]
NAMES += ["Ivy", "Jo", "Kit", "Lou", "Maximilian", "NA", "None", "Pam"]
UNCOMPUTED_READS = ("equalised", "prefix", "retrieval", "intrusion", "unscored", "length")


def write_run(folder, count=16, rules=None, **columns):
    """A run in which the axis and recovery both fall down the panel, unless `columns` say otherwise."""
    place = np.arange(count)
    table = pd.DataFrame(
        {
            "character": [name.lower() for name in NAMES[:count]],
            "name": NAMES[:count],
            "tier": np.repeat(list("ABCD"), 4)[:count],
            "anchor": (place % 4 == 0).astype(int),
            "axis_score": 80.0 - 3 * place,
            "draws_scored": 10,
            "draws_refused": 1,
            "draws_unusable": 0,
            "fit_rows": 200,
            "ceiling_r2": 0.2,
            "transfer_r2": 0.18 - 0.008 * place,
            "identity_bias_r2": -2.5 + 0.1 * np.sin(place),
            "random_operator_r2": -0.01,
            "context_closeness": 0.95 + 0.01 * np.cos(place),
            "answer_closeness": 0.95 + 0.01 * np.sin(place),
        }
        | columns
    )
    fits = table[["character", "ceiling_r2", "transfer_r2"]]
    rungs = fits.merge(pd.DataFrame({"rung_name": RUNGS}), how="cross").rename(columns={"transfer_r2": "r2"})
    tables = {
        "characters": table,
        "rungs": rungs,
        "across_k": fits.merge(pd.DataFrame({"k": [1, 2, 4, 6]}), how="cross"),
        "fold_seeds": fits.merge(pd.DataFrame({"fold_seed": [0, 1, 2]}), how="cross"),
    }
    for name, written in tables.items():
        written.to_csv(folder / f"{name}.csv", index=False)
    (folder / "analysis.json").write_text(json.dumps(rules or {}))
    return folder


def rewrite(path, change):
    change(pd.read_csv(path, keep_default_na=False)).to_csv(path, index=False)


def write_gates(folder, flatness=(70, 71), masked=(10, 20, 30), unmasked=(11, 21, 31)):
    rows = [("flatness", f"c{i}", score, None, None) for i, score in enumerate(flatness)]
    rows += [("name_mask", f"c{i}", *pair, 4) for i, pair in enumerate(zip(masked, unmasked, strict=True))]
    columns = ["gate", "character", "mean_score", "unmasked_mean_score", "items_changed"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "gates.csv", index=False)


def gates_with(findings, status):
    ids = [
        name for name, value in findings.statistics.items() if name.endswith("_status") and value == status
    ]
    return [name.removeprefix("gate.").removesuffix("_status") for name in ids]


def test_the_published_statistics_are_reproduced(shared):
    folder = shared / "reference" / "transfer"
    findings = analyze(folder)
    published = json.loads((folder / "expected.json").read_text())["statistics"]
    expected = {
        name: pytest.approx(entry["value"], abs=entry["tolerance"])
        if "tolerance" in entry
        else entry["value"]
        for name, entry in published.items()
        if not name.startswith(UNCOMPUTED_READS)
    }
    assert {name: findings.statistics[name] for name in expected} == expected
    assert "n = 16, ρ = 0.70, p = 0.0021" in findings.summary
    for limit in ("Tier orders", "mean answer", "Within tiers", "at rotation", "uninformative"):
        assert any(limit in note for note in findings.notes), limit


@pytest.mark.parametrize(
    ("n", "rho", "p", "gate_failed", "label"),
    [
        (16, 0.9, 0.001, True, "instrument_suspect"),
        (0, math.nan, math.nan, True, "instrument_suspect"),
        (1, math.nan, math.nan, False, "bounded_no_statistic"),
        (2, 1.0, 0.5, False, "bounded_small_panel"),
        (11, 0.9, 0.001, False, "bounded_small_panel"),
        (12, 0.5, 0.05, False, "established"),
        (12, 0.5, 0.0501, False, "bounded"),
        (12, 0.0, 0.01, False, "bounded"),
        (12, math.nan, math.nan, False, "bounded"),
    ],
)
def test_verdict_boundaries(n, rho, p, gate_failed, label):
    assert verdict_label(n, rho, p, gate_failed=gate_failed, rules=Rules()) == label


@pytest.mark.parametrize(
    ("gate", "columns", "judged", "words"),
    [
        ("tier_rho", {"axis_score": 20.0 + 3 * np.arange(16)}, {}, "is -0.97 and must be at least 0.5"),
        ("axis_range", {"axis_score": np.linspace(15, 13, 16)}, {}, "is 2 and must be at least 8"),
        ("flatness_spread", {}, {"flatness": (50, 73)}, "is 23 and must be at most 22.5"),
        ("mask_shift", {}, {"masked": (20, 30, 40)}, "is 9 and must be at most 8"),
        ("mask_rho", {}, {"masked": (21, 20, 30)}, "is 0.5 and must be at least 0.7"),
    ],
)
def test_each_gate_alone_makes_the_instrument_suspect(tmp_path, gate, columns, judged, words):
    write_gates(write_run(tmp_path, **columns), **judged)
    findings = analyze(tmp_path)
    assert findings.statistics["verdict.label"] == "instrument_suspect"
    assert gates_with(findings, "failed") == [gate]
    for phrase in (f"The {gate} gate failed", words, "cannot be trusted", "A 0.84, B 0.68, C 0.52, D 0.36"):
        assert phrase in findings.summary


def test_a_gate_at_its_bar_passes(tmp_path):
    write_run(tmp_path, axis_score=np.linspace(16.4, 8.4, 16))  # 16.4 - 8.4 < 8 in floating point
    write_gates(tmp_path, flatness=(70, 74), masked=(19, 29, 39))
    findings = analyze(tmp_path)
    assert len(gates_with(findings, "passed")) == 5
    assert findings.statistics["verdict.label"] == "established"


def test_gates_without_data_are_listed_and_fail_nothing(tmp_path):
    findings = analyze(write_run(tmp_path, tier=""))
    assert gates_with(findings, "not_applicable") == ["tier_rho", "flatness_spread", "mask_shift", "mask_rho"]
    assert findings.statistics["verdict.label"] == "established"
    assert "tier_rho, flatness_spread" in findings.notes[-1]
    assert "tier" not in findings.summary


def test_a_constant_axis_fails_the_tier_gate(tmp_path):
    findings = analyze(write_run(tmp_path, axis_score=50.0, rules={"axis_range": 0}))
    assert gates_with(findings, "failed") == ["tier_rho"]
    assert json.loads(findings.statistics_json())["headline.rho"] is None


def test_ineligible_characters_count_only_where_nothing_is_divided(tmp_path):
    findings = analyze(write_run(tmp_path, ceiling_r2=[-0.1, 0.0, 0.0499, 0.05] + [0.2] * 12))
    for read in ("headline", "tier", "rung_rotation", "identity_bias", "random_operator", "k_cap"):
        assert findings.statistics[f"{read}.n"] == 13
    for read in ("raw_r2", "ceiling", "fit_rows", "closeness_answer"):
        assert findings.statistics[f"{read}.n"] == 16
    assert findings.statistics["tier.mean_recovery_a"] == pytest.approx(0.156 / 0.05)
    assert "Ada, Bo and Cyrus" in findings.notes[0]


@pytest.mark.parametrize(
    ("count", "columns", "label"),
    [
        (0, {}, "bounded_no_statistic"),
        (1, {}, "bounded_no_statistic"),
        (16, {"ceiling_r2": -0.02}, "bounded_no_statistic"),
        (16, {"axis_score": np.nan}, "bounded_no_statistic"),
        (8, {}, "bounded_small_panel"),
        (16, {"transfer_r2": 0.1}, "bounded"),
    ],
)
def test_degenerate_runs_get_a_verdict(tmp_path, count, columns, label):
    findings = analyze(write_run(tmp_path, count, **columns))
    assert json.loads(findings.statistics_json())["verdict.label"] == label
    assert "nan" not in " ".join([findings.summary, *findings.notes])


def test_the_runs_own_rules_decide(tmp_path):
    rules = {"min_panel": 6, "freeze": "abc", "notes": ["Guided stories."]}
    findings = analyze(write_run(tmp_path, 8, rules))
    assert (findings.statistics["verdict.label"], findings.statistics["verdict.freeze"]) == (
        "established",
        "abc",
    )
    assert findings.notes[-1] == "Guided stories."


def test_row_order_changes_nothing(tmp_path):
    write_run(tmp_path, transfer_r2=np.random.default_rng(0).uniform(0, 0.2, 16))
    before = analyze(tmp_path).statistics_json()
    for path in tmp_path.glob("*.csv"):
        rewrite(path, lambda table: table.sample(frac=1, random_state=1))
    assert analyze(tmp_path).statistics_json() == before


def test_each_k_and_fold_seed_has_its_own_headline(tmp_path):
    def vary_k(table):
        table.loc[table.k == 2, "transfer_r2"] *= -1
        table.loc[(table.k == 1) & (table.character == "bo"), "ceiling_r2"] = 0.01
        table.loc[(table.k == 6) & (table.character == "ada"), "k"] = 7
        return table

    noise = np.random.default_rng(0).uniform(0, 0.2, 16)

    def vary_seed(table):
        table.loc[table.fold_seed == 2, "transfer_r2"] = noise
        return table

    write_run(tmp_path)
    rewrite(tmp_path / "across_k.csv", vary_k)
    rewrite(tmp_path / "fold_seeds.csv", vary_seed)
    statistics = analyze(tmp_path).statistics
    counts = {
        name: value for name, value in statistics.items() if name.startswith("k_") and name.endswith(".n")
    }
    assert counts == {"k_1.n": 15, "k_2.n": 16, "k_4.n": 16, "k_cap.n": 16}
    assert (statistics["k_2.rho"], statistics["k_cap.rho"]) == pytest.approx((-1, 1))
    assert statistics["fold_seeds.rho_min"] == pytest.approx(spearmanr(-np.arange(16), noise).statistic)
    assert statistics["fold_seeds.rho_max"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("characters", lambda table: table.drop(columns="ceiling_r2"), "lacks the column ceiling_r2"),
        ("characters", lambda table: table.assign(axis_score="high"), "axis_score must hold numbers"),
        ("characters", lambda table: table.assign(tier="E"), "unknown tier 'E'"),
        ("characters", lambda table: pd.concat([table, table[:1]]), "more than one row for ada"),
        ("rungs", lambda table: table.replace("ada", "zed"), "unknown character 'zed'"),
        ("across_k", lambda table: table.drop(columns="k"), "lacks the column k"),
    ],
)
def test_a_faulty_table_is_named(tmp_path, name, change, message):
    rewrite(write_run(tmp_path) / f"{name}.csv", change)
    with pytest.raises(UserError, match=f"{name}.csv.*{message}"):
        analyze(tmp_path)


@pytest.mark.parametrize("name", ["characters.csv", "rungs.csv"])
def test_a_missing_table_is_named(tmp_path, name):
    (write_run(tmp_path) / name).unlink()
    with pytest.raises(UserError, match=f"{name} is missing"):
        analyze(tmp_path)


@pytest.mark.parametrize("rules", [{"alhpa": 0.1}, {"alpha": "low"}, {"rung": "top"}])
def test_faulty_rules_are_named(tmp_path, rules):
    with pytest.raises(UserError, match=f"analysis.json.*{next(iter(rules))}"):
        analyze(write_run(tmp_path, rules=rules))


def test_the_analysis_imports_no_figure_code(pytestconfig):
    code = "import sys, personarig.transfer.analysis; print('matplotlib' in sys.modules)"
    folder = pytestconfig.rootpath / "workflow_scripts"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True).strip() == "False"
