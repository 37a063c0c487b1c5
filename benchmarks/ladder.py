"""One ladder under the published rule: five folds, nine rungs, the ceiling and identity plus bias."""

import runpy
import sys
import time
from collections.abc import Iterator

import numpy as np

from benchmarks import CHECKOUT
from benchmarks.comparison import Comparison, seconds
from personarig.transfer.maps.ladder import CHOSEN, Ladder, run_ladder

ORACLE = CHECKOUT.parent / "shared/reference/transfer/ladder_oracle.py"
ROWS, WIDTH, FOLDS, TOPICS = 1200, 3584, 5, 200
GOAL_SECONDS = 1


def synthetic_vectors(rows: int, width: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """A speaker's contexts and answers. All speakers share a large mean and each conversation's topic."""
    common, own = np.random.default_rng(0), np.random.default_rng([1, seed])
    topics = (common.normal(size=(rows, TOPICS)) / np.sqrt(np.arange(1, TOPICS + 1))).astype(np.float32)
    contexts, answers = (
        topics @ common.standard_normal((TOPICS, width), np.float32)
        + 5 * common.standard_normal(width, np.float32)
        + 2 * own.standard_normal((rows, width), np.float32)
        for _ in range(2)
    )
    return contexts, answers


def _arrays(toy: bool) -> list[np.ndarray]:
    shape = (60, 80) if toy else (ROWS, WIDTH)
    return [side for seed in (0, 1) for side in synthetic_vectors(*shape, seed)]


def _ladder(arrays: list[np.ndarray]) -> Ladder:
    return run_ladder(*arrays, components="half", shrinkage="grid", folds=FOLDS, fold_seeds=[0], null_draws=0)


def against_the_goal(toy: bool) -> Iterator[Comparison]:
    """On the CPU, where the rule runs it on every profile."""
    arrays = _arrays(toy)
    yield Comparison("a ladder on the CPU", seconds(lambda: _ladder(arrays)), GOAL_SECONDS, "s", "the goal")


def against_the_oracle(toy: bool) -> Iterator[Comparison]:
    if not ORACLE.exists():
        print(f"The ladder is left out: its baseline, {ORACLE}, is not here.", file=sys.stderr)
        return
    oracle, arrays = runpy.run_path(str(ORACLE))["run_ladder"], _arrays(toy)
    labels = np.random.default_rng(0).permutation(len(arrays[0])) % FOLDS
    started = time.perf_counter()
    scores = _ladder(arrays).scores
    between = time.perf_counter()
    expected = oracle(*arrays, labels)
    ended = time.perf_counter()
    found = scores[scores["k"] == CHOSEN].set_index("predictor")["r2"]
    np.testing.assert_allclose(found[list(expected)], list(expected.values()), atol=1e-6)
    yield Comparison("a ladder", between - started, ended - between, "s", "explicit matrices")
