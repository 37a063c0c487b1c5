"""What the verdict says, and does not say."""

import numpy as np
import pytest

from personarig.transfer.analysis import analyze
from transfer_runs import rewrite, write_full_run, write_run

pytestmark = pytest.mark.filterwarnings("error")

FREEZE = {"freeze": "0123456789abcdef" * 4, "date": "2027-01-02", "differs": ["the rubric", "the block"]}
CONTRARY = [
    "at least as well by tier (0.92)",
    "mean answer (0.94)",
    "Within tiers the axis adds nothing detectable (p = 0.39)",
    "at retrieval for 15 of 16 characters by Euclidean distance",
    "Rotation raises every recovery and removes the ordering",
    "The caliper subset",
    "No prefix cell is eligible",
    "refusals fell mostly on Mort (71), Vex (39) and Barnaby (20)",
    "uninformative",
]


def said(findings):
    return " ".join([findings.summary, *findings.notes])


def note(findings, opening):
    (found,) = [text for text in findings.notes if text.startswith(opening)]
    return found


def test_the_published_verdict_shows_every_contrary_result(shared):
    findings = analyze(shared / "reference" / "transfer")
    assert "n = 16, ρ = 0.70, p = 0.0021" in findings.summary
    assert [result for result in CONTRARY if result not in said(findings)] == []
    assert "without the anchors" in note(findings, "Recounts that agree")
    assert "on inserted replies (n = 8, ρ = 0.52)" in note(findings, "Recounts that do not agree")


def test_a_run_without_contrary_results_claims_none(tmp_path):
    hits = {"hits_own_cosine": 30, "hits_transfer_cosine": 25 - np.arange(16), "hits_identity_cosine": 2}
    findings = analyze(write_run(tmp_path, prefix_ceiling_r2=0.06, mean_reply_chars=200, **hits))
    for words in ("at least as well", "nothing detectable", "beats", "Rotation", "caliper subset", "prefix"):
        assert words not in said(findings)
    for words in ("refusals", "do not agree", "Post hoc", "Paid", "Rejected", "Resampling", "block"):
        assert words not in said(findings)
    assert "Within tiers the axis still orders recovery" in findings.summary


def test_recounts_are_compared_with_a_headline_that_finds_nothing(tmp_path):
    place = np.arange(16)
    write_run(tmp_path, transfer_r2=0.05 + 0.008 * place, recovery_equalised=0.9 - 0.03 * place)
    rewrite(
        tmp_path / "across_k.csv", lambda t: t.assign(transfer_r2=t.transfer_r2 * np.where(t.k == 2, -1, 1))
    )
    findings = analyze(tmp_path)
    assert findings.statistics["verdict.label"] == "bounded"
    assert note(findings, "Recounts that do not agree").endswith(
        "finding a significant ordering: with equal row counts (n = 16, ρ = 1.00); at k = 2."
    )
    assert "at 3 of 4 values of k" in note(findings, "Recounts that agree")


def test_a_full_run_states_its_interval_block_losses_and_cost(tmp_path):
    findings = analyze(write_full_run(tmp_path))
    low, high = (findings.statistics[f"bootstrap.rho_{end}"] for end in ("low", "high"))
    assert f"between {low:.2f} and {high:.2f}" in findings.summary
    assert "block 20, which was named in advance" in findings.summary
    assert "1,404 of 10,044, most often for no attribution (1,080) and short" in note(findings, "Rejected")
    assert "490,000 input and 7,300 output tokens, $1.75" in note(findings, "Paid")
    rewrite(tmp_path / "usage.csv", lambda table: table.assign(dollars=[1.25, None]))
    assert "cost unknown" in note(analyze(tmp_path), "Paid")


@pytest.mark.parametrize(("when", "post_hoc"), [("earlier", True), ("later", False)])
def test_only_an_earlier_freeze_makes_the_verdict_post_hoc(tmp_path, when, post_hoc):
    findings = analyze(write_run(tmp_path, rules={f"{when}_freezes": [FREEZE], "block": 0}))
    assert findings.statistics["verdict.label"] == "established"
    assert findings.statistics["verdict.post_hoc"] is findings.summary.startswith("Post hoc: ") is post_hoc
    assert ("block 0, which was named in advance" in findings.summary) is not post_hoc
    assert (
        f"{when} freeze 0123456789ab of 2027-01-02; what differs: the rubric; the block" in findings.notes[0]
    )


@pytest.mark.parametrize(("sign", "label"), [(-1, "established"), (1, "instrument_suspect")])
def test_a_supplied_axis_has_any_scale_and_is_not_called_judged(tmp_path, sign, label):
    columns = {"axis_score": sign * 0.01 * np.arange(16), "draws_refused": np.nan}
    findings = analyze(write_run(tmp_path, rules={"axis": "supplied"}, **columns))
    assert findings.statistics["verdict.label"] == label
    assert findings.statistics["gate.axis_range_status"] == "not_applicable"
    assert "AI-like" not in said(findings)
    assert "judge" not in said(findings)
