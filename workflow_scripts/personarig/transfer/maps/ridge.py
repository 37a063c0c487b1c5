"""Ridge regression on whitened principal components, in closed form and from inner products alone.

Whitening makes the ridge principal-component regression times one scalar, c = (n − 1) / (n − 1 + λ). With
E, w the k leading eigenvectors and eigenvalues of Xc Xcᵀ, where Xc and Yc are the n centred training rows:

    z(x) = (x − mean X) Xcᵀ E / w          prediction = c z(x) Eᵀ Yc + mean Y
    GCV = (‖Yc‖² − (2c − c²) ‖Eᵀ Yc‖²) / (n − c k)²
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Rows = NDArray[np.intp]
Shrinkage = Literal["continuous", "grid"]

PENALTY_GRID = np.logspace(-2, 4, 13)
SMALLEST_C = 1e-6
RANK_TOLERANCE = 1e-6  # of the first singular value


@dataclass(frozen=True)
class Products:
    """The inner products `left @ right.T`. For wide vectors `left` is that matrix and `right` is None."""

    left: Array
    right: Array | None = None

    @classmethod
    def between(cls, a: Array, b: Array) -> Self:
        """Of two (m, d) arrays. Narrow vectors are cheaper to keep than their (m, m) products."""
        rows, width = a.shape
        return cls(a, b) if width < 0.75 * rows else cls(a @ b.T)

    def split(self, train: Rows, test: Rows, right_train: Rows) -> tuple["Products", "Products"]:
        """`train` and `test` rows by `right_train` rows, with each side centred on its training mean."""
        if self.right is None:
            left, right = self.left.take(right_train, axis=1), None
            left -= left.mean(axis=1, keepdims=True)
        else:
            left, right = self.left, self.right[right_train]
            right -= right.mean(axis=0)
        training = left[train]
        mean = training.mean(axis=0)
        training -= mean
        return Products(training, right), Products(left[test] - mean, right)

    def __matmul__(self, weights: Array) -> Array:
        return self.left @ (weights if self.right is None else self.right.T @ weights)

    def trace(self) -> float:
        return float(np.trace(self.left) if self.right is None else np.vdot(self.left, self.right))


@dataclass(frozen=True)
class Components:
    """The leading principal components of centred training inputs, largest first."""

    basis: Array  # E, (n, k)
    eigenvalues: Array  # w, (k,)

    @classmethod
    def of(cls, inputs: Products, cap: int) -> Self:
        """Keep `cap` components of the inputs' (n, n) products with themselves, or as many as their rank."""
        narrow = inputs.right is not None
        values, vectors = np.linalg.eigh(inputs.left.T @ inputs.left if narrow else inputs.left)
        k = min(cap, int(np.sum(values > RANK_TOLERANCE**2 * values[-1])))
        values, vectors = values[::-1][:k], np.ascontiguousarray(vectors[:, ::-1][:, :k])
        return cls(inputs.left @ vectors / np.sqrt(values) if narrow else vectors, values)

    def __len__(self) -> int:
        return len(self.eigenvalues)

    def coordinates(self, products: Products, k: int) -> Array:
        """z(x), (t, k), from the (t, n) products of new inputs with the training inputs."""
        return products @ (self.basis[:, :k] / self.eigenvalues[:k])


@dataclass(frozen=True)
class Ridge:
    """A fitted map. It keeps every component, so that another k costs no further product."""

    components: Components
    output_products: Array  # Yc Ycᵀ E, (n, all components)
    energy: Array  # ‖Eᵀ Yc‖² over the first 1, 2, ... components
    total: float  # ‖Yc‖²
    shrinkage: Shrinkage
    k: int = 0
    c: float = 0.0

    @classmethod
    def fit(
        cls, components: Components, outputs: Products, sizes: Sequence[int], shrinkage: Shrinkage
    ) -> Self:
        """Choose k among `sizes`, and c, by GCV. `outputs` is Yc Ycᵀ, (n, n)."""
        products = outputs @ components.basis
        energy = np.einsum("nk,nk->k", components.basis, products).cumsum()
        return cls(components, products, energy, outputs.trace(), shrinkage).choose(sizes)

    def choose(self, sizes: Sequence[int]) -> Self:
        """The same regression at the best of `sizes`, each lowered to the inputs' rank if need be."""
        ks = np.minimum(sizes, len(self.components))
        candidates = [(int(k), float(c)) for k in ks for c in self._candidate_cs(k)]
        k, c = min(candidates, key=lambda candidate: self._gcv(*candidate))
        return replace(self, k=k, c=c)

    @property
    def basis(self) -> Array:
        """E, (n, k)."""
        return self.components.basis[:, : self.k]

    def shrunk_coordinates(self, products: Products) -> Array:
        """c z(x), (t, k), from the (t, n) products of new inputs with the training inputs."""
        return self.c * self.components.coordinates(products, self.k)

    def after(self, earlier: "Ridge", coordinates: Array) -> Array:
        """c z(x), (t, k), where x is what `earlier` predicts from its shrunk `coordinates` (t, earlier.k).

        The training outputs of `earlier` must be this map's training inputs: then Xc Xcᵀ E / w is just E.
        """
        return self.c * np.linalg.multi_dot([coordinates, earlier.basis.T, self.basis])

    def _candidate_cs(self, k: int) -> Array:
        n, energy = len(self.output_products), self.energy[k - 1]
        if self.shrinkage == "grid":
            return (n - 1) / (n - 1 + PENALTY_GRID)
        best = (n * energy - k * self.total) / ((n - k) * energy) if energy > 0 else 0.0
        return np.clip([best], SMALLEST_C, 1.0)

    def _gcv(self, k: int, c: float) -> float:
        n = len(self.output_products)
        return (self.total - (2 * c - c**2) * self.energy[k - 1]) / (n - c * k) ** 2
