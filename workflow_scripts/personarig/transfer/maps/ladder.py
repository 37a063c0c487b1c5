"""Held-out R² of the source's context-to-answer map on a target, under nine ways of adapting it.

R² = 1 − Σ SSE / Σ SST over folds and dimensions, with SST about each test fold's own mean. In names, x is a
context vector, y an answer vector, s the source and t the target.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd

from personarig.transfer.maps.folds import (
    MAPS,
    ComponentRule,
    CrossValidation,
    Fold,
    Vectors,
    fixed_sizes,
    pooled_r2,
)
from personarig.transfer.maps.predictors import Predictors
from personarig.transfer.maps.retrieval import count_hits
from personarig.transfer.maps.ridge import Array, Shrinkage

Retrieval = Literal["all_folds", "first_fold"]

CHOSEN = "chosen"


@dataclass(frozen=True)
class Ladder:
    scores: pd.DataFrame  # fold_seed, k ("chosen", or a fixed k as text), predictor, r2
    fits: pd.DataFrame  # fold_seed, fold, map, k, c, rank_limited (inputs' rank below the cap), training_rows
    # The rest is for the first fold seed.
    row_errors: pd.DataFrame  # per input row: total (its SST), and the SSE of the ceiling and of each rung
    retrieval: dict[str, float]  # hits_<predictor>_<metric>, retrieval_trials, retrieval_pool (mean size)


def run_ladder(
    xs: np.ndarray,
    ys: np.ndarray,
    xt: np.ndarray,
    yt: np.ndarray,
    *,
    components: ComponentRule,
    shrinkage: Shrinkage,
    folds: int,
    fold_seeds: Sequence[int],
    null_draws: int,
    max_components: int = 1024,
    retrieval: Retrieval = "all_folds",
) -> Ladder:
    """Score the rungs and the ceiling on four (m, d) arrays whose row i is the same conversation.

    The first fold seed also gets identity plus bias, the random operator (if `null_draws` is above 0), the
    ceiling and bias refit at each fixed k, each row's errors, and retrieval with each fold as its own pool.
    """
    if retrieval not in get_args(Retrieval):
        raise ValueError(f"retrieval must be one of {get_args(Retrieval)}, got {retrieval!r}")
    if not len(fold_seeds):
        raise ValueError("expected at least one fold seed")
    vectors = Vectors(xs=xs, ys=ys, xt=xt, yt=yt)
    validation = CrossValidation(vectors, components, shrinkage, folds, max_components)

    scores, fits, pools = [], [], []
    hits: Counter[str] = Counter()
    for position, seed in enumerate(fold_seeds):
        shuffler = np.random.default_rng(seed)
        totals = np.empty(vectors.rows)
        errors: dict[tuple[str, str], Array] = defaultdict(lambda: np.empty(vectors.rows))
        for label, fold in enumerate(validation.split(seed)):
            fits += [(seed, label, name, *_describe_fit(fold, name)) for name in MAPS]
            predictors = Predictors(fold)
            found = {(CHOSEN, rung): predictors.rung_errors(rung) for rung in Predictors.BY_RUNG}
            found[CHOSEN, "ceiling"] = predictors.ceiling_errors()
            if position == 0:
                found |= _first_seed_errors(predictors, shuffler, null_draws)
                if retrieval == "all_folds" or label == 0:
                    hits.update(count_hits(predictors))
                    pools.append(len(fold.test_rows))
            totals[fold.test_rows] = fold.totals
            for key, values in found.items():
                errors[key][fold.test_rows] = values
        scores += [(seed, *key, pooled_r2(values.sum(), totals.sum())) for key, values in errors.items()]
        if position == 0:
            by_row = {name: errors[CHOSEN, name] for name in ("ceiling", *Predictors.BY_RUNG)}
            row_errors = pd.DataFrame({"total": totals, **by_row})
    return Ladder(
        pd.DataFrame(scores, columns=["fold_seed", "k", "predictor", "r2"]),
        pd.DataFrame(fits, columns=["fold_seed", "fold", "map", "k", "c", "rank_limited", "training_rows"]),
        row_errors,
        {**hits, "retrieval_trials": sum(pools), "retrieval_pool": sum(pools) / len(pools)},
    )


def _describe_fit(fold: Fold, name: str) -> tuple[int, float, bool, int]:
    fit, training = fold.fit(name), fold.training[MAPS[name][0]]
    return fit.k, fit.c, len(fit.components) < training.cap, len(training.rows)


def _first_seed_errors(
    predictors: Predictors, shuffler: np.random.Generator, null_draws: int
) -> dict[tuple[str, str], Array]:
    """Of the baselines and the fixed sizes, by k and predictor."""
    errors = {(CHOSEN, "identity_bias"): predictors.identity_errors()}
    if null_draws:
        errors[CHOSEN, "random_operator"] = predictors.random_operator_errors(shuffler, null_draws)
    by_k = predictors.fixed_k_errors(fixed_sizes(predictors.fold.training["xt"].cap))
    return errors | {(str(k), name): values for k, named in by_k.items() for name, values in named.items()}
