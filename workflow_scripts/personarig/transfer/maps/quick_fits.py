"""One or two of the ladder's held-out R², with its folds and fits but only the work that they need."""

import math

import numpy as np

from personarig.transfer.maps.folds import ComponentRule, CrossValidation, Vectors, pooled_r2
from personarig.transfer.maps.predictors import Predictors
from personarig.transfer.maps.ridge import Shrinkage


def transfer_pair(
    xs: np.ndarray,
    ys: np.ndarray,
    xt: np.ndarray,
    yt: np.ndarray,
    *,
    rung: str,
    components: ComponentRule,
    shrinkage: Shrinkage,
    folds: int,
    fold_seed: int,
    max_components: int = 1024,
    source_fraction: float = 1.0,
) -> tuple[float, float]:
    """The ceiling and one rung's R², on four (m, d) arrays whose row i is the same conversation.

    The operator is fitted on `source_fraction` of each fold's training rows, drawn with `fold_seed`, and its
    k is capped at half of those. The ceiling and the refitted bias always use all of the target's.
    """
    if rung not in Predictors.BY_RUNG:
        raise ValueError(f"rung must be one of {tuple(Predictors.BY_RUNG)}, got {rung!r}")
    if not 0 < source_fraction <= 1:
        raise ValueError(f"source_fraction must be above 0 and at most 1, got {source_fraction}")
    if source_fraction < 1 and rung != "bias_refit":
        raise ValueError(f"a source_fraction below 1 needs the rung 'bias_refit', got {rung!r}")
    vectors = Vectors(xs=xs, ys=ys, xt=xt, yt=yt)
    validation = CrossValidation(vectors, components, shrinkage, folds, max_components)
    own = transferred = total = 0.0
    for fold in validation.split(fold_seed, source_fraction):
        predictors = Predictors(fold)
        own += predictors.ceiling_errors().sum()
        transferred += predictors.rung_errors(rung).sum()
        total += fold.totals.sum()
    return pooled_r2(own, total), pooled_r2(transferred, total)


def own_map_r2(
    x: np.ndarray,
    y: np.ndarray,
    *,
    components: ComponentRule,
    shrinkage: Shrinkage,
    folds: int,
    fold_seed: int,
    max_components: int = 1024,
) -> float:
    """The ceiling of a map from x (m, d) to y (m, d). NaN if every row of x is the same."""
    vectors = Vectors(xt=x, yt=y)
    validation = CrossValidation(vectors, components, shrinkage, folds, max_components)
    if not vectors.vary("xt", np.arange(vectors.rows)):
        return math.nan
    error = total = 0.0
    for fold in validation.split(fold_seed):
        # A fold that holds out all the variation is left with k = 0, which predicts the mean answer.
        error += (Predictors(fold).ceiling_errors() if fold.varies("xt") else fold.truth_norms).sum()
        total += fold.totals.sum()
    return pooled_r2(error, total)
