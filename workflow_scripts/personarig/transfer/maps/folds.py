"""Cross-validation of the maps: which rows train each one, how large its k may be, and the fits.

In names, x is a context vector, y an answer vector, s the source and t the target. Inner products between
rows are computed once and sliced by every fold. Nothing is computed until it is asked for, so a caller that
wants one map pays for one.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from personarig.errors import UserError
from personarig.transfer.maps.ridge import Array, Components, Products, Ridge, Rows, Shrinkage

ComponentRule = Literal["gcv", "half"]

MAPS = {
    "operator": ("xs", "ys"),
    "own": ("xt", "yt"),
    "context_remap": ("xt", "xs"),
    "answer_remap": ("ys", "yt"),
}
_MEANINGS = {"xs": "source context", "ys": "source answer", "xt": "target context", "yt": "target answer"}
_SOURCE = ("xs", "ys")


def squared_norms(rows: Array) -> Array:
    """(t,) of (t, d)."""
    return np.einsum("td,td->t", rows, rows)


def pooled_r2(error: float, total: float) -> float:
    """1 − Σ SSE / Σ SST, from the sums over folds and dimensions."""
    if total == 0:
        raise UserError("R² is undefined: the target answer vectors do not vary within any fold.")
    return float(1 - error / total)


def fixed_sizes(cap: int) -> list[int]:
    """The powers of two below the cap on k, and the cap."""
    return [2**power for power in range((cap - 1).bit_length())] + [cap]


class Vectors:
    """Named (m, d) arrays whose row i is the same conversation, and their inner products in float64."""

    def __init__(self, **arrays: np.ndarray) -> None:
        shapes = [array.shape for array in arrays.values()]
        if len(set(shapes)) > 1 or len(shapes[0]) != 2:
            raise ValueError(f"expected arrays of one shape (m, d), got {shapes}")
        for name, array in arrays.items():
            if not np.isfinite(array).all():
                raise UserError(f"The {_MEANINGS[name]} vectors hold values that are not finite.")
        self.rows, self.width = shapes[0]
        self.raw = arrays
        # Activations share a large mean, which would cost the inner products their precision.
        self.means = {
            name: array.sum(axis=0, dtype=np.float64) / max(self.rows, 1) for name, array in arrays.items()
        }
        self.centred = {name: array - self.means[name] for name, array in arrays.items()}
        self._products: dict[tuple[str, str], Products] = {}

    def products(self, left: str, right: str) -> Products:
        if (left, right) not in self._products:
            self._products[left, right] = Products.between(self.centred[left], self.centred[right])
        return self._products[left, right]

    def vary(self, name: str, rows: Rows) -> bool:
        array = self.centred[name]
        return any(not np.array_equal(array[row], array[rows[0]]) for row in rows[1:])


@dataclass(frozen=True)
class Training:
    """The rows that one cell gives a fold's fits, and the k that a map from them may take."""

    rows: Rows
    cap: int
    sizes: list[int]


class Fold:
    """Maps fitted on one fold's n training rows, and the target's answers on its t held-out rows."""

    def __init__(
        self, vectors: Vectors, test_rows: Rows, source: Training, target: Training, shrinkage: Shrinkage
    ) -> None:
        self.vectors, self.test_rows, self.shrinkage = vectors, test_rows, shrinkage
        self.training = {name: source if name in _SOURCE else target for name in vectors.raw}
        self._means: dict[str, Array] = {}
        self._splits: dict[tuple[str, str], tuple[Products, Products]] = {}
        self._components: dict[str, Components] = {}
        self._fits: dict[str, Ridge] = {}

        self.truth = self.held_out("yt")
        self.truth_norms = squared_norms(self.truth)
        self.totals = squared_norms(self.truth - self.truth.mean(axis=0))  # SST, (t,)

    def varies(self, name: str) -> bool:
        return self.vectors.vary(name, self.training[name].rows)

    def fit(self, name: str) -> Ridge:
        """One of `MAPS`."""
        if name not in self._fits:
            start, end = MAPS[name]
            for side in (start, end):
                if not self.varies(side):
                    raise UserError(f"Cannot fit a map: a fold's {_MEANINGS[side]} vectors are all the same.")
            training = self.training[start]
            if start not in self._components:
                self._components[start] = Components.of(self.train(start, start), training.cap)
            outputs = self.train(end, end)
            self._fits[name] = Ridge.fit(self._components[start], outputs, training.sizes, self.shrinkage)
        return self._fits[name]

    def train(self, left: str, right: str) -> Products:
        """Between centred training rows, (n, n)."""
        return self._split(left, right)[0]

    def test(self, left: str, right: str) -> Products:
        """Of held-out rows with training rows, (t, n), both centred on their training means."""
        return self._split(left, right)[1]

    def with_training(self, vector: Array, name: str) -> Products:
        """Of one vector (d,) with centred training rows, (1, n)."""
        products = (self.vectors.centred[name] @ vector)[self.training[name].rows]
        return Products((products - products.mean())[None])

    def held_out(self, name: str) -> Array:
        """(t, d), centred on the training mean."""
        return self.vectors.centred[name][self.test_rows] - self._centred_mean(name)

    def mean(self, name: str) -> Array:
        """The training mean of the vectors as they were given, (d,)."""
        return self.vectors.means[name] + self._centred_mean(name)

    def _centred_mean(self, name: str) -> Array:
        if name not in self._means:
            rows = self.training[name].rows
            weights = np.bincount(rows, minlength=self.vectors.rows)  # spares a copy of the rows
            self._means[name] = weights @ self.vectors.centred[name] / len(rows)
        return self._means[name]

    def _split(self, left: str, right: str) -> tuple[Products, Products]:
        if (left, right) not in self._splits:
            self._splits[left, right] = self.vectors.products(left, right).split(
                self.training[left].rows, self.test_rows, self.training[right].rows
            )
        return self._splits[left, right]


@dataclass(frozen=True)
class CrossValidation:
    vectors: Vectors
    components: ComponentRule
    shrinkage: Shrinkage
    folds: int
    max_components: int

    def __post_init__(self) -> None:
        if self.folds < 2 or self.vectors.rows < 2 * self.folds:
            raise UserError(
                f"Cannot fit a map on {self.vectors.rows} matched conversations in {self.folds} folds: "
                "it takes at least 2 folds, and 2 conversations in each."
            )

    def split(self, seed: int, source_fraction: float = 1.0) -> Iterator[Fold]:
        """Each fold in turn. The source keeps a share of its training rows, a smaller inside a larger."""
        rng = np.random.default_rng(seed)
        labels = rng.permutation(self.vectors.rows) % self.folds
        for label in range(self.folds):
            train = np.flatnonzero(labels != label)
            shuffled = rng.permutation(train)
            source, target = self._training(shuffled, source_fraction), self._training(shuffled, 1.0)
            yield Fold(self.vectors, np.flatnonzero(labels == label), source, target, self.shrinkage)

    def _training(self, rows: Rows, share: float) -> Training:
        """The first `share` of `rows`. The smallest fold sets the cap, so that all folds have the same."""
        fewest = round(share * (self.vectors.rows - math.ceil(self.vectors.rows / self.folds)))
        if fewest < 2:
            raise UserError(f"Cannot fit a map on {share:g} of a fold's training rows: that leaves {fewest}.")
        cap = min(self.max_components, fewest // 2, self.vectors.width)
        sizes = fixed_sizes(cap) if self.components == "gcv" else [cap]
        return Training(np.sort(rows[: round(share * len(rows))]), cap, sizes)
