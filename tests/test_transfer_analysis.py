import itertools
import json
import math
import re
import subprocess
import sys

import numpy as np
import pytest
from scipy.stats import spearmanr

from personarig.transfer.analysis import analyze, verdict_label
from personarig.transfer.reads.tables import Rules
from transfer_runs import rewrite, write_full_run, write_gates, write_run

pytestmark = pytest.mark.filterwarnings("error")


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
    }
    assert {name: findings.statistics[name] for name in expected} == expected


def test_the_verdict_over_its_whole_grid():
    sizes, rhos = (0, 1, 2, 11, 12, 13), (math.nan, -0.5, 0.0, 1e-9, 1.0)
    grid = set(itertools.product(sizes, rhos, (math.nan, 0.0001, 0.05, 0.050001), (False, True)))
    labels = {}
    for n, rho, p, failed in grid:
        labels.setdefault(verdict_label(n, rho, p, gate_failed=failed, rules=Rules()), set()).add(
            (n, rho, p, failed)
        )
    passed = {point for point in grid if not point[3]}
    established = set(itertools.product((12, 13), (1e-9, 1.0), (0.0001, 0.05), [False]))
    assert labels == {
        "instrument_suspect": grid - passed,
        "bounded_no_statistic": {point for point in passed if point[0] in (0, 1)},
        "bounded_small_panel": {point for point in passed if point[0] in (2, 11)},
        "established": established,
        "bounded": {point for point in passed if point[0] in (12, 13)} - established,
    }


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


@pytest.mark.parametrize(
    ("bar", "gate"),
    [
        ({"flatness_share": 0.02}, "flatness_spread"),
        ({"mask_shift": 1}, "mask_shift"),
        ({"mask_rho": 0.9}, "mask_rho"),
    ],
)
def test_the_runs_own_bars_decide_the_gates(tmp_path, bar, gate):
    write_gates(write_run(tmp_path, rules=bar), masked=(10, 20, 30, 31), unmasked=(11, 21, 32, 31.5))
    assert gates_with(analyze(tmp_path), "failed") == [gate]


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
    assert "tier_rho, flatness_spread" in " ".join(findings.notes)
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
        (2, {"axis_score": [80, 60]}, "bounded_small_panel"),
        (
            3,
            {"axis_score": [80, 70, 60], "mean_reply_chars": 0, "stories_kept": 0, "hits_own_cosine": 0},
            "bounded_small_panel",
        ),
        (16, {"axis_score": 50.0, "item_noise": 0}, "instrument_suspect"),
        (16, {"transfer_r2": np.nan, "tier": ""}, "bounded_no_statistic"),
        (16, {"transfer_r2": 0.1}, "bounded"),
    ],
)
def test_degenerate_runs_get_a_verdict(tmp_path, count, columns, label):
    findings = analyze(write_full_run(tmp_path, count, **columns))
    assert json.loads(findings.statistics_json())["verdict.label"] == label
    assert not re.search(r"\b(nan|inf)\b", " ".join([findings.summary, *findings.notes]))


def test_the_runs_own_rules_decide(tmp_path):
    rules = {"min_panel": 6, "freeze": "abc", "notes": ["Guided stories."]}
    findings = analyze(write_run(tmp_path, 8, rules))
    assert (findings.statistics["verdict.label"], findings.statistics["verdict.freeze"]) == (
        "established",
        "abc",
    )
    assert findings.notes[-1] == "Guided stories."


def test_row_order_changes_nothing(tmp_path):
    write_full_run(tmp_path)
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


def test_the_analysis_imports_no_figure_code(pytestconfig):
    code = "import sys, personarig.transfer.analysis; print('matplotlib' in sys.modules)"
    folder = pytestconfig.rootpath / "workflow_scripts"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=folder, text=True).strip() == "False"
