"""Held-out R² of the source's context-to-answer map on a target, under nine ways of adapting it.

R² = 1 − Σ SSE / Σ SST over folds and dimensions, with SST about each test fold's own mean. In names, x is a
context vector, y an answer vector, s the source and t the target.

Every prediction is a mean answer plus a weighted sum of training answers, so its error follows from inner
products between rows. These are computed once; no fold forms a map or a predicted vector.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from personarig.errors import UserError
from personarig.transfer.ridge import Array, Components, Products, Ridge, Rows, Shrinkage

CHOSEN = "chosen"

_MEANINGS = {"xs": "source context", "ys": "source answer", "xt": "target context", "yt": "target answer"}
_PAIRS = (("xs", "xs"), ("xt", "xt"), ("xt", "xs"), ("ys", "ys"), ("yt", "yt"), ("yt", "ys"))


@dataclass(frozen=True)
class Ladder:
    scores: pd.DataFrame  # fold_seed, k ("chosen", or a fixed k as text), predictor, r2
    fits: pd.DataFrame  # fold_seed, fold, map, k, c, rank_limited (inputs' rank below the cap), training_rows


def run_ladder(
    xs: np.ndarray,
    ys: np.ndarray,
    xt: np.ndarray,
    yt: np.ndarray,
    *,
    components: Literal["gcv", "half"],
    shrinkage: Shrinkage,
    folds: int,
    fold_seeds: Sequence[int],
    null_draws: int,
    max_components: int = 1024,
) -> Ladder:
    """Score the rungs and the ceiling on four (m, d) arrays whose row i is the same conversation.

    The first fold seed also gets identity plus bias, the random operator (if `null_draws` is above 0), and
    the ceiling and bias refit at each fixed k: the powers of two below the cap, and the cap.
    """
    vectors = _Vectors({"xs": xs, "ys": ys, "xt": xt, "yt": yt}, folds)
    rows, width = xs.shape
    cap = min(max_components, (rows - math.ceil(rows / folds)) // 2, width)
    fixed_sizes = [2**power for power in range((cap - 1).bit_length())] + [cap]
    sizes = fixed_sizes if components == "gcv" else [cap]

    scores, fits = [], []
    for position, seed in enumerate(fold_seeds):
        labels = np.random.default_rng(seed).permutation(rows) % folds
        shuffler = np.random.default_rng(seed)
        errors: Counter[tuple[str, str]] = Counter()
        total = 0.0
        for label in range(folds):
            fold = _Fold(vectors, labels == label, sizes, shrinkage)
            by_k = {CHOSEN: fold.ladder_errors()}
            if position == 0:
                by_k[CHOSEN] |= fold.baseline_errors(shuffler, null_draws)
                by_k |= fold.fixed_k_errors(fixed_sizes)
            errors.update({(k, name): error for k, named in by_k.items() for name, error in named.items()})
            total += fold.total
            fits += [
                (seed, label, name, fit.k, fit.c, len(fit.components) < cap, len(fit.basis))
                for name, fit in fold.maps.items()
            ]
        if total == 0:
            raise UserError("R² is undefined: the target answer vectors do not vary within any fold.")
        scores += [(seed, k, name, 1 - error / total) for (k, name), error in errors.items()]
    return Ladder(
        pd.DataFrame(scores, columns=["fold_seed", "k", "predictor", "r2"]),
        pd.DataFrame(fits, columns=["fold_seed", "fold", "map", "k", "c", "rank_limited", "training_rows"]),
    )


def _squared_norm(array: Array) -> float:
    return float(np.vdot(array, array))


class _Vectors:
    """The four arrays in float64, and the inner products that every fold slices."""

    def __init__(self, arrays: dict[str, np.ndarray], folds: int) -> None:
        shapes = [array.shape for array in arrays.values()]
        if len(set(shapes)) > 1 or len(shapes[0]) != 2:
            raise ValueError(f"expected four arrays of one shape (m, d), got {shapes}")
        if folds < 2 or shapes[0][0] < 2 * folds:
            raise UserError(
                f"Cannot fit a map on {shapes[0][0]} matched conversations in {folds} folds: "
                "it takes at least 2 folds, and 2 conversations in each."
            )
        for name, array in arrays.items():
            if not np.isfinite(array).all():
                raise UserError(f"The {_MEANINGS[name]} vectors hold values that are not finite.")
        # Activations share a large mean, which would cost the inner products their precision.
        self.means = {name: array.mean(axis=0, dtype=np.float64) for name, array in arrays.items()}
        self.centred = {name: array - self.means[name] for name, array in arrays.items()}
        self.products = {(a, b): Products.between(self.centred[a], self.centred[b]) for a, b in _PAIRS}

    def require_variation(self, train: Rows) -> None:
        for name, array in self.centred.items():
            if all(np.array_equal(array[row], array[train[0]]) for row in train):
                raise UserError(f"Cannot fit a map: a fold's {_MEANINGS[name]} vectors are all the same.")


@dataclass(frozen=True)
class _Loadings:
    """k directions F in answer space, known by their products with each other and with held-out answers R."""

    gram: Array  # F Fᵀ, (k, k)
    with_truth: Array  # R Fᵀ, (t, k)
    truth_norm: float  # ‖R‖²

    def error(self, coordinates: Array) -> float:
        """‖R − coordinates @ F‖², for coordinates (t, j) on the first j directions."""
        j = coordinates.shape[1]
        terms = coordinates @ self.gram[:j, :j] - 2 * self.with_truth[:, :j]
        return self.truth_norm + float(np.vdot(coordinates, terms))


class _Fold:
    """The four maps fitted on one fold's n training rows, and squared errors on its t held-out rows."""

    def __init__(
        self, vectors: _Vectors, held_out: np.ndarray, sizes: Sequence[int], shrinkage: Shrinkage
    ) -> None:
        self.vectors, self.sizes = vectors, sizes
        self.train_rows, self.test_rows = np.flatnonzero(~held_out), np.flatnonzero(held_out)
        vectors.require_variation(self.train_rows)
        self.train: dict[tuple[str, str], Products] = {}
        self.test: dict[tuple[str, str], Products] = {}
        for pair, products in vectors.products.items():
            self.train[pair], self.test[pair] = products.split(self.train_rows, self.test_rows)

        self.means = {name: ~held_out @ rows / len(self.train_rows) for name, rows in vectors.centred.items()}
        self.truth = self._held_out("yt")
        self.truth_norm = _squared_norm(self.truth)
        self.total = _squared_norm(self.truth - self.truth.mean(axis=0))

        inputs = {name: Components.of(self.train[name, name], max(sizes)) for name in ("xs", "xt", "ys")}
        ends = {
            "operator": ("xs", "ys"),
            "own": ("xt", "yt"),
            "context_remap": ("xt", "xs"),
            "answer_remap": ("ys", "yt"),
        }
        self.maps = {
            name: Ridge.fit(inputs[start], self.train[end, end], sizes, shrinkage)
            for name, (start, end) in ends.items()
        }

    def ladder_errors(self) -> dict[str, float]:
        operator, own, context_remap, answer_remap = self.maps.values()
        source, target = self._loadings(operator, "ys"), self._loadings(answer_remap, "yt")

        # The operator's coordinates for target contexts, centred on the target's mean or on the source's.
        training = operator.shrunk_coordinates(self.train["xt", "xs"])
        centred = operator.shrunk_coordinates(self.test["xt", "xs"])
        uncentred = centred + operator.shrunk_coordinates(self._gap_products("xt", "xs"))
        remapped = operator.after(context_remap, context_remap.shrunk_coordinates(self.test["xt", "xt"]))

        source_bias = _Loadings(
            source.gram,
            source.with_truth + self._gap_products("yt", "ys") @ operator.basis,
            _squared_norm(self.truth + self._gap("yt", "ys")),
        )
        return {
            "direct": source_bias.error(uncentred),
            "context_offset": source_bias.error(centred),
            "answer_offset": source.error(uncentred),
            "bias_refit": source.error(centred),
            "global_scale": source.error(self._best_scale(source, training) * centred),
            "rotation": self._rotation_error(source, training, centred),
            "context_remap": source.error(remapped),
            "answer_remap": target.error(answer_remap.after(operator, uncentred)),
            "both_remaps": target.error(answer_remap.after(operator, remapped)),
            "ceiling": self._loadings(own, "yt").error(own.shrunk_coordinates(self.test["xt", "xt"])),
        }

    def baseline_errors(self, shuffler: np.random.Generator, draws: int) -> dict[str, float]:
        errors = {"identity_bias": _squared_norm(self.truth - self._held_out("xt"))}
        if draws:
            components = self.maps["operator"].components
            z = components.coordinates(self.test["xt", "xs"], len(components))
            shuffles = (shuffler.permutation(len(self.train_rows)) for _ in range(draws))
            errors["random_operator"] = sum(self._shuffled_error(z, shuffle) for shuffle in shuffles) / draws
        return errors

    def fixed_k_errors(self, sizes: Sequence[int]) -> dict[str, dict[str, float]]:
        errors: dict[str, dict[str, float]] = {str(k): {} for k in sizes}
        for predictor, name, x, y in (("ceiling", "own", "xt", "yt"), ("bias_refit", "operator", "xs", "ys")):
            widest = self.maps[name].choose([max(sizes)])
            loadings = self._loadings(widest, y)
            z = widest.components.coordinates(self.test["xt", x], widest.k)
            for k in sizes:
                fit = widest.choose([k])
                errors[str(k)][predictor] = loadings.error(fit.c * z[:, : fit.k])
        return errors

    def _shuffled_error(self, z: Array, shuffle: Rows) -> float:
        """Bias-refit error of an operator fitted to Ys[shuffle], which moves E's rows the other way."""
        operator = self.maps["operator"]
        components = replace(operator.components, basis=operator.components.basis[np.argsort(shuffle)])
        fit = Ridge.fit(components, self.train["ys", "ys"], self.sizes, operator.shrinkage)
        return self._loadings(fit, "ys").error(fit.c * z[:, : fit.k])

    def _best_scale(self, source: _Loadings, training: Array) -> float:
        """⟨P, Yc⟩ / ‖P‖², for the centred training predictions P = training (n, k) @ F."""
        norm = np.vdot(training @ source.gram, training)
        agreement = np.vdot(training, self.train["yt", "ys"] @ self.maps["operator"].basis)
        return float(agreement / norm) if norm > 0 else 0.0

    def _rotation_error(self, source: _Loadings, training: Array, held_out: Array) -> float:
        """Procrustes rotation of the predictions, given their coordinates (n, k) and (t, k).

        With F Fᵀ = Lᵀ L and N = trainingᵀ Yc, the rotated loadings are Lᵀ (L N Nᵀ Lᵀ)^(−1/2) L N.
        """
        target = _Loadings(
            training.T @ (self.train["yt", "yt"] @ training),
            self.test["yt", "yt"] @ training,
            self.truth_norm,
        )
        values, vectors = _positive_eigenpairs(source.gram)
        root = vectors * np.sqrt(values)
        values, vectors = _positive_eigenpairs(root.T @ target.gram @ root)
        half = root @ vectors / values**0.25
        return target.error(held_out @ half @ half.T)

    def _loadings(self, fit: Ridge, answers: str) -> _Loadings:
        """F = Eᵀ Yc of a map whose outputs are `answers`, against the target's centred held-out answers."""
        gram = fit.basis.T @ fit.output_products[:, : fit.k]
        return _Loadings(gram, self.test["yt", answers] @ fit.basis, self.truth_norm)

    def _held_out(self, name: str) -> Array:
        """(t, d), centred on the training mean."""
        return self.vectors.centred[name][self.test_rows] - self.means[name]

    def _gap(self, target: str, source: str) -> Array:
        """The target's training mean less the source's, (d,)."""
        return (
            self.vectors.means[target] - self.vectors.means[source] + self.means[target] - self.means[source]
        )

    def _gap_products(self, target: str, source: str) -> Products:
        """That gap's (1, n) products with the source's centred training rows."""
        products = (self.vectors.centred[source] @ self._gap(target, source))[self.train_rows]
        return Products((products - products.mean())[None])


def _positive_eigenpairs(matrix: Array) -> tuple[Array, Array]:
    """Eigenvalues (r,) and eigenvectors (k, r) of a Gram matrix, without those that are rounding error."""
    values, vectors = np.linalg.eigh(matrix)
    keep = values > 8 * np.finfo(np.float64).eps * values.max(initial=0.0)
    return values[keep], vectors[:, keep]
