"""Reads that the published figures do not cover, against SciPy and brute force."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from personarig.transfer.analysis import analyze
from transfer_runs import read, rewrite, write_full_run, write_run

pytestmark = pytest.mark.filterwarnings("error")


def spearman(x, y):
    return spearmanr(x, y, nan_policy="omit").statistic


def recoveries(table):
    return table.transfer_r2 / table.ceiling_r2.where(table.ceiling_r2 >= 0.05)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Bo's own map has no cosine hit, and Ada is ineligible at block 4 and was not refitted in reverse."""
    folder = write_full_run(
        tmp_path_factory.mktemp("run"),
        rules={"rung": "rotation"},
        hits_own_cosine=[9, 0, *range(10, 24)],
        prefix_ceiling_r2=[0.05, 0.06, np.nan, *np.linspace(-0.02, 0.04, 13)],
    )

    def at_ada(column, value, **changes):
        return lambda t: t.mask((t.character == "ada") & (t[column] == value), t.assign(**changes), axis=0)

    rewrite(folder / "layers.csv", at_ada("block", 4, ceiling_r2=0.04))
    rewrite(folder / "refits.csv", at_ada("refit", "reverse", ceiling_r2=np.nan, transfer_r2=np.nan))
    rewrite(folder / "rungs.csv", lambda t: t.assign(r2=t.r2 - 0.1 * (t.rung_name == "bias_refit")))
    tables = {
        path.stem: read(path).set_index("character") for path in folder.glob("*.csv") if path.stem != "usage"
    }
    characters = tables["characters"]
    return analyze(folder).statistics, characters.assign(recovery=recoveries(characters)), tables


def assert_statistics(statistics, expected):
    assert {name: statistics[name] for name in expected} == pytest.approx(expected)


def test_retrieval_intrusion_and_prefix(run):
    statistics, c, _ = run
    own = c.hits_own_cosine.replace(0, np.nan)
    expected = {
        "retrieval_cosine.n": 15,
        "retrieval_cosine.rho": spearman(c.axis_score, c.hits_transfer_cosine / own),
        "retrieval_cosine.identity_wins": sum(c.hits_identity_cosine > c.hits_transfer_cosine),
        "retrieval_identity_cosine.rho": spearman(c.axis_score, c.hits_identity_cosine / own),
        "retrieval_identity_cosine.rho_raw": spearman(
            c.axis_score, c.hits_identity_cosine / c.retrieval_trials
        ),
        "intrusion_story.rho": spearman(c.axis_score_clean_story, c.recovery),
        "intrusion_story.items": 32,
        "intrusion_story.max_shift": max(abs(c.axis_score_clean_story - c.axis_score)),
        "intrusion_capture.rho_recovery": spearman(c.stories_intruded, c.recovery),
        "equalised.rho": spearman(c.axis_score, c.recovery_equalised),
        "prefix.min": -0.02,
        "prefix.eligible": 2,
    }
    assert_statistics(statistics, expected)


def test_each_block_and_refit_has_its_own_eligible_characters(run):
    statistics, c, tables = run
    fits = {f"block_{block}": rows for block, rows in tables["layers"].groupby("block")}
    fits |= dict(list(tables["refits"].groupby("refit")))
    expected = {f"{name}.rho": spearman(c.axis_score, recoveries(rows)) for name, rows in fits.items()}
    expected |= {"block_4.n": 15, "block_9.n": 16, "reverse.n": 15, "inserted.n": 8, "verdict.block": 20}
    expected["without_intruded.max_change"] = max(abs(recoveries(fits["without_intruded"]) - c.recovery))
    bias_refit = c.recovery - 0.5
    expected["source_fraction.max_change"] = max(abs(recoveries(fits["source_fraction"]) - bias_refit))
    assert_statistics(statistics, expected)


def test_length(run):
    statistics, c, _ = run
    low, high = np.percentile(c.mean_reply_chars, [25, 75])
    middle = c[(low <= c.mean_reply_chars) & (c.mean_reply_chars <= high)]
    assert statistics["length_iqr.members"] == list(middle.index)
    expected = {
        "length_recovery.rho": spearman(c.mean_reply_chars, c.recovery),
        "length_iqr.rho": spearman(middle.axis_score, middle.recovery),
        "length_iqr.rho_length": spearman(middle.axis_score, middle.mean_reply_chars),
    }
    assert_statistics(statistics, expected)


def test_counts(run):
    expected = {"training_rows.source_min": 150, "training_rows.target_min": 152, "draws.lost": 8}
    expected |= {"stories.kept": 36 * 240, "stories.rejected": 36 * 39, "judge.dollars": 1.75}
    expected |= {"judge.requests": 1500, "judge.input_tokens": 490_000, "judge.output_tokens": 7300}
    assert_statistics(run[0], expected)


@pytest.mark.parametrize(
    ("lengths", "members"),
    [
        ([115, 100, 100, 300], ["bo", "cyrus", "ada"]),
        ([100, 110, 300, 301], ["cyrus", "dee"]),
        ([200, 220, 100, 110], ["cyrus", "dee"]),
    ],
    ids=["the longest run", "the smaller ratio", "the earlier start"],
)
def test_the_caliper_takes(tmp_path, lengths, members):
    statistics = analyze(write_run(tmp_path, 4, mean_reply_chars=lengths)).statistics
    assert statistics["length_caliper.members"] == members


def test_unscored_items_take_every_combination(tmp_path):
    scored = np.array([10, 7, 0, 9, 5, 10, 8])
    axis = np.where(scored, 60.0 - 4 * np.arange(7), np.nan)
    write_run(tmp_path, 7, axis_items=10, axis_items_scored=scored, axis_score=axis)
    sums = pd.Series(axis * scored).fillna(0)
    fills = itertools.product((0, 100), repeat=7)
    rhos = [spearman(sums + np.multiply(fill, 10 - scored), -np.arange(7)) for fill in fills]
    expected = {"unscored.items": 21, "unscored.rho_min": min(rhos), "unscored.rho_max": max(rhos)}
    assert_statistics(analyze(tmp_path).statistics, expected | {"unscored.exact": True})
