"""The bootstrap over conversations and the shuffled-axis control."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from personarig.transfer.analysis import analyze
from personarig.transfer.reads import intervals
from personarig.transfer.reads.shuffled_axis import shuffle_axis
from personarig.transfer.reads.tables import read_tables
from transfer_runs import read, rewrite, write_full_run, write_run, write_tables

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("with_items", [True, False])
def test_the_bootstrap_equals_a_plain_loop(tmp_path, monkeypatch, with_items):
    monkeypatch.setattr(intervals, "RESAMPLES", 81)  # so that the ends are the third from each side
    write_full_run(tmp_path, 8, conversations=30, ceiling_r2=[0.2] * 7 + [0.01], item_noise=30)
    rewrite(tmp_path / "items.csv", lambda table: table.assign(score=table.score.mask(table.index % 7 == 0)))
    characters, errors, items = (read(tmp_path / f"{name}.csv") for name in ("characters", "errors", "items"))
    if not with_items:
        (tmp_path / "items.csv").unlink()
    rng, eligible = np.random.default_rng(intervals.SEED), characters.character[:7]

    def resamples(table):
        ids, rows = np.unique(table.conversation), table.set_index("conversation")
        return [rows.loc[rng.choice(ids, len(ids))].groupby("character") for _ in range(81)]

    sums = [rows.sum().loc[eligible] for rows in resamples(errors)]
    recoveries = [(1 - s.transfer_error / s.total) / (1 - s.ceiling_error / s.total) for s in sums]
    axes = [
        rows.score.mean()[eligible] if with_items else characters.axis_score[:7] for rows in resamples(items)
    ]
    rhos = sorted(spearmanr(*pair).statistic for pair in zip(axes, recoveries, strict=True))
    found, bo = analyze(tmp_path).statistics, sorted(recovery["bo"] for recovery in recoveries)
    assert (found["bootstrap.rho_low"], found["bootstrap.rho_high"]) == pytest.approx((rhos[2], rhos[-3]))
    assert (found["recovery_bo.low"], found["recovery_bo.high"]) == pytest.approx((bo[2], bo[-3]))
    assert found["bootstrap.axis_resampled"] is with_items
    assert np.isnan([found[f"recovery_hal.{field}"] for field in ("value", "low", "high")]).all()


def test_recovery_intervals_cover_the_truth_95_times_in_100():
    rng, shape = np.random.default_rng(0), (200, 600)
    total = rng.gamma(4, size=shape)
    own = total * rng.normal(0.8, 0.15, shape)
    transfer = own + total * rng.normal(0.06, 0.08, shape)
    resampled = intervals.resample_recovery(intervals.draw_weights(rng, 200), total, own, transfer)
    low, high = np.transpose([intervals.interval(column, np.inf) for column in resampled.T])
    assert np.mean((low <= 0.7) & (high >= 0.7)) == pytest.approx(0.95, abs=0.03)


def test_resamples_without_a_positive_ceiling_widen_the_interval(tmp_path):
    def shake_ada(table):
        swing = np.where(np.arange(len(table)) % 2, 40, -40) * (table.character == "ada")
        return table.assign(ceiling_error=table.ceiling_error + swing)

    rewrite(write_full_run(tmp_path, 6) / "errors.csv", shake_ada)
    findings = analyze(tmp_path)
    found = json.loads(findings.statistics_json())
    assert (found["bootstrap.rho_low"], found["bootstrap.rho_high"]) == (-1, 1)
    assert (found["recovery_ada.low"], found["recovery_ada.high"]) == (None, None)
    assert found["recovery_bo.low"] < found["recovery_bo.value"] < found["recovery_bo.high"]
    assert f"undefined in {found['bootstrap.undefined']:,} of 2,000" in " ".join(findings.notes)


def test_scores_are_shuffled_within_conversations_among_those_scored(tmp_path):
    rows = [("ada", "x", 0), ("bo", "x", 10), ("cyrus", "x", 20), ("ada", "y", 90), ("bo", "y", 70)]
    items = pd.DataFrame([*rows, ("cyrus", "y", None)], columns=["character", "conversation", "score"])
    write_tables(write_run(tmp_path, 3), items=items)
    deals = itertools.product(itertools.permutations([0, 10, 20]), itertools.permutations([90, 70]))
    possible = {((x[0] + y[0]) / 2, (x[1] + y[1]) / 2, x[2]) for x, y in deals}
    assert set(map(tuple, shuffle_axis(read_tables(tmp_path)).axes)) == possible


def test_a_shuffled_axis_is_significant_at_the_nominal_rate_and_the_gates_stop_most(tmp_path):
    found = analyze(write_full_run(tmp_path)).statistics
    assert found["shuffled_axis.unit"] == "items"
    assert found["shuffled_axis.rho_mean"] == pytest.approx(0, abs=0.02)
    ends = found["shuffled_axis.rho_low"], found["shuffled_axis.rho_high"]
    assert ends == pytest.approx((-0.503, 0.503), abs=0.05)  # the critical values of ρ for 16 points
    assert found["shuffled_axis.share_significant"] == pytest.approx(0.05, abs=0.015)
    assert 0 < found["shuffled_axis.share_established"] < found["shuffled_axis.share_significant"]
    # The range of 16 normal means passes 4.85 standard errors one time in 20.
    noise = read(tmp_path / "items.csv").groupby("conversation").score.var().mean()
    assert found["shuffled_axis.range_q95"] == pytest.approx(4.85 * np.sqrt(noise / 40), rel=0.05)


def test_the_range_gate_stops_shuffled_items_but_not_shuffled_characters(tmp_path):
    write_full_run(tmp_path, rules={"axis_range": 30}, tier="")
    assert analyze(tmp_path).statistics["shuffled_axis.share_established"] == 0
    (tmp_path / "items.csv").unlink()
    found = analyze(tmp_path).statistics
    assert found["shuffled_axis.unit"] == "characters"
    assert found["shuffled_axis.share_established"] == found["shuffled_axis.share_significant"] > 0
