"""Random rows of a study's lengths, the training recipe that every side follows, and the rate on them."""

from collections.abc import Callable, Sequence
from typing import Any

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


def token_count(rows: Rows) -> int:
    return sum(map(len, rows))


def rate(work: Callable[[Rows], object], rows: Rows, warm_up: Rows) -> float:
    """Real tokens a second, after the same work on other rows."""

    def finished(rows: Rows) -> None:
        work(rows)
        if torch.cuda.is_available():
            torch.cuda.synchronize()

    finished(warm_up)
    return token_count(rows) / seconds(lambda: finished(rows))
