"""Random rows of a study's lengths, the training recipe that every side follows, and the rate on them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch

from benchmarks.comparison import seconds

Rows = list[list[int]]

LORA: dict[str, Any] = {"rank": 32, "alpha": 64, "dropout": 0.05, "rank_stabilised": True}
ROWS_PER_STEP, MARKER = 16, 7
CHAT, STORY, TOY = (380, 140), (520, 200), (24, 8)  # the mean and SD of their lengths, in tokens


def random_rows(count: int, lengths: tuple[int, int], vocabulary: int, seed: int) -> Rows:
    """They share no beginning, so the engine gains nothing from that."""
    generator, (mean, spread) = np.random.default_rng(seed), lengths
    sizes = generator.normal(mean, spread, count).clip(max(mean // 6, 12), 3 * mean).astype(int)
    return [generator.integers(0, vocabulary, size).tolist() for size in sizes]


def chunks(rows: Sequence[Any], size: int) -> list[Any]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


@dataclass(frozen=True)
class Trial:
    timed: Rows
    warm_up: Rows

    @classmethod
    def of(cls, count: int, lengths: tuple[int, int], vocabulary: int) -> Self:
        warm_up = random_rows(max(2, count // 10), lengths, vocabulary, seed=0)
        return cls(random_rows(count, lengths, vocabulary, seed=1), warm_up)

    def shortest(self) -> "Trial":
        """Enough to set off any compiling, and little else."""
        return Trial(self.warm_up[:2], self.warm_up[:2])

    def rate(self, work: Callable[[Rows], object]) -> float:
        """Real tokens a second, after the same work on other rows."""

        def finished(rows: Rows) -> None:
            work(rows)
            if torch.cuda.is_available():
                torch.cuda.synchronize()

        finished(self.warm_up)
        return sum(map(len, self.timed)) / seconds(lambda: finished(self.timed))
