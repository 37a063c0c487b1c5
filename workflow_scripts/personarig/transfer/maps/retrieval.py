"""How many of a fold's predictions lie nearer their own true answer than any other held-out answer.

A tie is a miss: an answer that has a duplicate in its pool cannot be retrieved.

A prediction is q + μ and an answer r + μ, where μ is the target's mean training answer. For one prediction,
the nearest answer has the largest

    Euclidean: 2 q·r − ‖r‖²          uncentred cosine: (q·r + q·μ + μ·(r + μ)) / ‖r + μ‖
"""

import numpy as np

from personarig.transfer.maps.folds import MAPS, squared_norms
from personarig.transfer.maps.predictors import Predictors
from personarig.transfer.maps.ridge import Array

# Of the largest score. Equal answers score a few roundings apart, by their place in a matrix product.
TIE_TOLERANCE = 1e-12


def count_hits(predictors: Predictors) -> dict[str, int]:
    """`hits_<own|transfer|identity>_<euclidean|cosine>`, where transfer is the bias refit."""
    fold = predictors.fold
    mean, contexts = fold.mean("yt"), fold.held_out("xt")
    answers = fold.vectors.raw["yt"][fold.test_rows].astype(np.float64, copy=False)
    lengths, mean_with_answers = np.sqrt(squared_norms(answers)), answers @ mean

    def fitted(name: str, with_truth: Array, coordinates: Array) -> tuple[Array, Array]:
        with_mean = fold.with_training(mean, MAPS[name][1]) @ fold.fit(name).basis
        return coordinates @ with_truth.T, coordinates @ with_mean.T

    products = {  # q·r, (t, t), and q·μ, (t, 1)
        "own": fitted("own", predictors.own.with_truth, predictors.own_coordinates),
        "transfer": fitted("operator", predictors.source.with_truth, predictors.centred),
        "identity": (contexts @ fold.truth.T, contexts @ mean[:, None]),
    }
    hits = {}
    for name, (with_truth, with_mean) in products.items():
        uncentred = with_truth + with_mean + mean_with_answers
        cosines = np.divide(uncentred, lengths, out=np.zeros_like(uncentred), where=lengths > 0)
        hits[f"hits_{name}_euclidean"] = _outright_wins(2 * with_truth - fold.truth_norms)
        hits[f"hits_{name}_cosine"] = _outright_wins(cosines)
    return hits


def _outright_wins(scores: Array) -> int:
    """The rows of (t, t) whose diagonal entry beats all their others by more than rounding."""
    rivals = np.where(np.eye(len(scores), dtype=bool), -np.inf, scores).max(axis=1)
    return int(np.sum(scores.diagonal() - rivals > TIE_TOLERANCE * np.abs(scores).max()))
