"""What the ceiling, the nine rungs and the baselines predict for one fold's held-out target answers.

Every fitted prediction is a mean answer plus a weighted sum of training answers, so its error follows from
inner products between rows: no map or predicted vector is formed. A fold has n training and t held-out rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from personarig.transfer.maps.folds import MAPS, Fold, squared_norms
from personarig.transfer.maps.ridge import Array, Ridge


@dataclass(frozen=True)
class Loadings:
    """k directions F in answer space, known by their products with each other and with held-out answers R."""

    gram: Array  # F Fᵀ, (k, k)
    with_truth: Array  # R Fᵀ, (t, k)
    truth_norms: Array  # each row's ‖R‖², (t,)

    def errors(self, coordinates: Array) -> Array:
        """Each row's ‖R − coordinates @ F‖², (t,), for coordinates (t, j) on the first j directions."""
        j = coordinates.shape[1]
        terms = coordinates @ self.gram[:j, :j] - 2 * self.with_truth[:, :j]
        return self.truth_norms + np.einsum("tj,tj->t", coordinates, terms)


class Predictors:
    """Each predictor's squared errors, (t,). The parts that several share are computed once, on demand."""

    BY_RUNG: ClassVar[dict[str, Callable[["Predictors"], Array]]] = {
        "direct": lambda p: p._source_with_bias.errors(p._uncentred),
        "context_offset": lambda p: p._source_with_bias.errors(p.centred),
        "answer_offset": lambda p: p.source.errors(p._uncentred),
        "bias_refit": lambda p: p.source.errors(p.centred),
        "global_scale": lambda p: p.source.errors(p._best_scale() * p.centred),
        "rotation": lambda p: p._rotation_errors(),
        "context_remap": lambda p: p.source.errors(p._remapped),
        "answer_remap": lambda p: p._answer_remap_errors(p._uncentred),
        "both_remaps": lambda p: p._answer_remap_errors(p._remapped),
    }

    def __init__(self, fold: Fold) -> None:
        self.fold = fold

    @cached_property
    def own(self) -> Loadings:
        return self._loadings(self.fold.fit("own"), "yt")

    @cached_property
    def own_coordinates(self) -> Array:
        """The own map's for the held-out contexts, (t, k)."""
        return self.fold.fit("own").shrunk_coordinates(self.fold.test("xt", "xt"))

    @cached_property
    def source(self) -> Loadings:
        """The operator's, when its predictions start from the target's mean answer."""
        return self._loadings(self._operator, "ys")

    @cached_property
    def centred(self) -> Array:
        """The operator's coordinates for the held-out contexts less the target's mean, (t, k)."""
        return self._operator.shrunk_coordinates(self.fold.test("xt", "xs"))

    def ceiling_errors(self) -> Array:
        return self.own.errors(self.own_coordinates)

    def rung_errors(self, rung: str) -> Array:
        return self.BY_RUNG[rung](self)

    def identity_errors(self) -> Array:
        return squared_norms(self.fold.truth - self.fold.held_out("xt"))

    def random_operator_errors(self, shuffler: np.random.Generator, draws: int) -> Array:
        """The bias refit's, averaged over operators fitted to shuffled source answers."""
        fold, components = self.fold, self._operator.components
        z = components.coordinates(fold.test("xt", "xs"), len(components))
        errors = np.zeros(len(z))
        for _ in range(draws):
            # Fitting to Ys[shuffle] moves E's rows the other way.
            shuffle = shuffler.permutation(len(components.basis))
            shuffled = replace(components, basis=components.basis[np.argsort(shuffle)])
            fit = Ridge.fit(shuffled, fold.train("ys", "ys"), fold.training["xs"].sizes, fold.shrinkage)
            errors += self._loadings(fit, "ys").errors(fit.c * z[:, : fit.k])
        return errors / draws

    def fixed_k_errors(self, sizes: Sequence[int]) -> dict[int, dict[str, Array]]:
        """The ceiling's and the bias refit's at each k."""
        errors: dict[int, dict[str, Array]] = {k: {} for k in sizes}
        for predictor, name in (("ceiling", "own"), ("bias_refit", "operator")):
            x, y = MAPS[name]
            widest = self.fold.fit(name).choose([max(sizes)])
            loadings = self._loadings(widest, y)
            z = widest.components.coordinates(self.fold.test("xt", x), widest.k)
            for k in sizes:
                fit = widest.choose([k])
                errors[k][predictor] = loadings.errors(fit.c * z[:, : fit.k])
        return errors

    @property
    def _operator(self) -> Ridge:
        return self.fold.fit("operator")

    @cached_property
    def _uncentred(self) -> Array:
        """The operator's coordinates for the held-out contexts as they are, (t, k)."""
        gap = self.fold.mean("xt") - self.fold.mean("xs")
        return self.centred + self._operator.shrunk_coordinates(self.fold.with_training(gap, "xs"))

    @cached_property
    def _remapped(self) -> Array:
        """The operator's coordinates for the held-out contexts mapped onto the source's, (t, k)."""
        remap = self.fold.fit("context_remap")
        return self._operator.after(remap, remap.shrunk_coordinates(self.fold.test("xt", "xt")))

    @cached_property
    def _training(self) -> Array:
        """The operator's coordinates for the target's centred training contexts, (n, k)."""
        return self._operator.shrunk_coordinates(self.fold.train("xt", "xs"))

    @cached_property
    def _source_with_bias(self) -> Loadings:
        """The operator's, when its predictions start from the source's mean answer."""
        gap = self.fold.mean("yt") - self.fold.mean("ys")
        with_gap = self.fold.with_training(gap, "ys") @ self._operator.basis
        return Loadings(
            self.source.gram, self.source.with_truth + with_gap, squared_norms(self.fold.truth + gap)
        )

    @cached_property
    def _answer_remap(self) -> Loadings:
        return self._loadings(self.fold.fit("answer_remap"), "yt")

    def _answer_remap_errors(self, coordinates: Array) -> Array:
        """Of the operator's predictions from `coordinates` (t, k), mapped onto the target's answers."""
        return self._answer_remap.errors(self.fold.fit("answer_remap").after(self._operator, coordinates))

    def _best_scale(self) -> float:
        """⟨P, Yc⟩ / ‖P‖², for the centred training predictions P."""
        norm = np.vdot(self._training @ self.source.gram, self._training)
        agreement = np.vdot(self._training, self.fold.train("yt", "ys") @ self._operator.basis)
        return float(agreement / norm) if norm > 0 else 0.0

    def _rotation_errors(self) -> Array:
        """After a Procrustes rotation of the predictions, whose training coordinates are G.

        With F Fᵀ = Lᵀ L and N = Gᵀ Yc, the rotated loadings are Lᵀ (L N Nᵀ Lᵀ)^(−1/2) L N.
        """
        target = Loadings(
            self._training.T @ (self.fold.train("yt", "yt") @ self._training),
            self.fold.test("yt", "yt") @ self._training,
            self.fold.truth_norms,
        )
        values, vectors = _positive_eigenpairs(self.source.gram)
        root = vectors * np.sqrt(values)
        values, vectors = _positive_eigenpairs(root.T @ target.gram @ root)
        half = root @ vectors / values**0.25
        return target.errors(self.centred @ half @ half.T)

    def _loadings(self, fit: Ridge, answers: str) -> Loadings:
        """F = Eᵀ Yc of a map whose outputs are `answers`, against the target's centred held-out answers."""
        gram = fit.basis.T @ fit.output_products[:, : fit.k]
        return Loadings(gram, self.fold.test("yt", answers) @ fit.basis, self.fold.truth_norms)


def _positive_eigenpairs(matrix: Array) -> tuple[Array, Array]:
    """Eigenvalues (r,) and eigenvectors (k, r) of a Gram matrix, without those that are rounding error."""
    values, vectors = np.linalg.eigh(matrix)
    keep = values > 8 * np.finfo(np.float64).eps * values.max(initial=0.0)
    return values[keep], vectors[:, keep]
