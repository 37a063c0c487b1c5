"""From activations to the verdict, on panels where the truth is known."""

import numpy as np
from scipy.stats import binom

from personarig.stats.ranks import permutation_test
from personarig.transfer.analysis import verdict_label
from personarig.transfer.maps.quick_fits import transfer_pair
from personarig.transfer.reads.tables import Rules

CHARACTERS = 16
RULES = Rules()


def study_label(seed, *, planted, rows, width, folds):
    """Each character's map is the source's turned by an angle, which keeps the ceilings alike."""
    rng = np.random.default_rng(seed)
    axis = rng.uniform(0, 100, CHARACTERS)
    likeness = axis if planted else rng.uniform(0, 100, CHARACTERS)
    topics = rng.normal(size=(rows, width))

    def random_map():
        return np.linalg.qr(rng.normal(size=(width, width))).Q

    def cell(weights):
        contexts = topics + 0.5 * rng.normal(size=topics.shape)
        answers = contexts @ weights + 0.7 * rng.normal(size=topics.shape)
        return [vectors + 50 + rng.normal(size=width) for vectors in (contexts, answers)]

    operator = random_map()
    source = cell(operator)
    fit = {"components": "gcv", "shrinkage": "continuous", "folds": folds, "fold_seed": 0}
    targets = (cell(np.cos(angle) * operator + np.sin(angle) * random_map()) for angle in 1 - likeness / 100)
    ceiling, r2 = np.transpose([transfer_pair(*source, *one, rung=RULES.rung, **fit) for one in targets])
    eligible = ceiling >= RULES.eligible_ceiling
    test = permutation_test(axis[eligible], r2[eligible] / ceiling[eligible])
    return verdict_label(test.n, test.rho, test.p, gate_failed=False, rules=RULES)


def test_a_planted_gradient_is_established():
    shapes = [{"rows": 120, "width": 12}, {"rows": 120, "width": 96}]
    labels = {study_label(seed, planted=True, folds=5, **shape) for seed in range(3) for shape in shapes}
    assert labels == {"established"}


def test_no_gradient_is_established_in_one_study_of_twenty():
    trials, small = 400, {"rows": 40, "width": 4, "folds": 2}
    fewest, most = binom.interval(0.995, trials, 0.05)
    assert fewest > 0, "a rate of 0% must fail"
    assert binom.sf(most, trials, 0.12) > 0.98, "a rate of 12% must fail"

    labels = [study_label(seed, planted=False, **small) for seed in range(trials)]
    assert set(labels) == {"established", "bounded"}
    assert fewest <= labels.count("established") <= most
    # Studies this small must still see a real gradient, or their recoveries could be mere noise.
    assert sum(study_label(seed, planted=True, **small) == "established" for seed in range(20)) > 10
