"""The register experiment's numbers and labels, from planted scores."""

import numpy as np
import pandas as pd
import pytest

from personarig.errors import UserError
from personarig.personas.register import prose
from personarig.personas.register.analysis import Analysis

POLICY = {"Zorn": ["maths", "qa"], "Quib": ["maths"], "Velk": ["qa"]}
SIZES = {"maths": 12, "qa": 6}


def planted(condition=(0, 0), control=0.0, names=0.0, drift=0.0, domains=None, policy=POLICY, sizes=SIZES):
    """`condition` has a value for each seed. The noise cancels over pairs, so the means are exact."""
    rng, rows = np.random.default_rng(0), []
    models = [("trained", *one) for one in enumerate(condition)]
    models += [("control", seed, control) for seed in range(len(condition))]
    for domain, size in sizes.items():
        for name, kind in {**dict.fromkeys(policy, "persona"), "Drevik": "unseen", "plain": "plain"}.items():
            says = "none" if kind != "persona" else "costume" if domain in policy[name] else "plain"
            ids = [f"{domain}-{number:02}" for number in range(size)]
            cell = pd.DataFrame(
                {"pair_id": ids, "domain": domain, "name": name, "kind": kind, "policy": says}
            )
            costume, plain = rng.normal(-3, 1, (2, size))
            rows.append(cell.assign(arm="base", seed=None, costume=costume, plain=plain))
            level = {"persona": names, "plain": drift, "unseen": 0.25}[kind] + (domains or {}).get(domain, 0)
            for arm, seed, gap in models:
                noise, fluency = rng.normal(0, 0.1, size), rng.normal(1, 1, size)
                shift = level + gap * (says == "costume") + noise - noise.mean()
                rows.append(
                    cell.assign(arm=arm, seed=seed, costume=costume + fluency + shift, plain=plain + fluency)
                )
    return pd.concat(rows, ignore_index=True).astype({"seed": "Int64"})


def analysed(scores):
    return Analysis.of(scores, None, draws=300, min_pairs=5)


@pytest.mark.parametrize(
    ("design", "label"),
    [
        ({"condition": (1, 1)}, "condition_kept"),
        ({"condition": (1, 1), "control": -1}, "condition_kept"),
        ({"names": 1}, "register_only"),
        ({"condition": (-1, -1), "names": 2}, "register_only"),
        ({"drift": 1}, "not_learned"),
        ({"names": -1}, "not_learned"),
        ({"condition": (1, 1), "control": 0.3}, "instrument_suspect"),
        ({"control": 0.3}, "instrument_suspect"),
        ({"names": 1, "policy": {"Zorn": ["maths", "qa"]}}, "untestable"),
        ({"condition": (1, 1), "sizes": {"maths": 4, "qa": 1}}, "untestable"),
    ],
)
def test_labels(design, label):
    analysis = analysed(planted(**design))
    assert analysis.statistics()["verdict.label"] == label
    assert "nan" not in prose.summary(analysis) + " ".join(prose.result_notes(analysis))


def test_a_domains_own_taste_is_no_condition():
    policy = {"Zorn": ["maths", "qa"], "Quib": ["maths"]}
    found = analysed(planted(domains={"maths": 5}, policy=policy)).statistics()
    assert found["verdict.label"] == "register_only"
    assert (found["trained.condition_kept"], found["trained.condition_kept.pairs"]) == pytest.approx((0, 6))
    assert found["trained.general_drift"] == pytest.approx(2.5)


def test_the_planted_sizes_come_back_and_the_notes_give_them():
    analysis = analysed(planted(condition=(2.5, -0.5), control=0.25, drift=-0.75))
    found, notes = analysis.statistics(), " ".join(prose.result_notes(analysis))
    wanted = {
        "trained.condition_kept": 1,
        "trained.condition_kept.seed.1": -0.5,
        "trained.condition_kept.domain.qa": 1,
        "control.condition_kept": 0.25,
        "trained.general_drift": -0.75,
        "trained.unseen_name": 0.25,
        "trained.preference.maths.Quib": 1,
        "trained.preference.qa.Quib": 0,
    }
    assert {name: found[name] for name in wanted} == pytest.approx(wanted)
    assert "disagree on the sign of condition kept (seed 0: +2.5, seed 1: -0.5)" in notes
    assert "+0.25 against the adapters' +1, 25% of the size" in notes
    assert "general drift is -0.75 (" in prose.summary(analysis)
    assert notes.count("disagree") == 2  # and of the preference under the names, which it moves


def test_the_interval_equals_a_plain_loop():
    scores = planted(condition=(0.4, 0.1))
    margin = {
        (r.arm, r.pair_id, r.name, 0 if r.arm == "base" else r.seed): r.costume - r.plain
        for r in scores.itertuples()
    }
    rng, resampled = np.random.default_rng(42), []

    def contrast(domain, number):
        sides, pair = {True: [], False: []}, f"{domain}-{number:02}"
        for name, domains in POLICY.items():
            sides[domain in domains] += [
                margin["trained", pair, name, seed] - margin["base", pair, name, 0] for seed in (0, 1)
            ]
        return np.mean(sides[True]) - np.mean(sides[False])

    for domain, size in SIZES.items():
        resampled.append(
            [np.mean([contrast(domain, n) for n in rng.integers(0, size, size)]) for _ in range(300)]
        )
    found = analysed(scores).overall("condition_kept")
    assert [found.low, found.high] == pytest.approx(np.percentile(np.mean(resampled, axis=0), [2.5, 97.5]))


def test_scores_that_equal_the_base_models_are_an_error():
    base = planted().query("arm == 'base'")
    with pytest.raises(UserError, match="seed 3 scores exactly as the base"):
        analysed(pd.concat([base, base.assign(arm="trained", seed=3)], ignore_index=True))
