"""The published sweep of 11 cells, projected from timed parts: start-up, compiling, training and scoring.

Both sides start twice, once to train and once to score, and neither records a trajectory."""

import multiprocessing
import os
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks import ours, stock
from benchmarks.comparison import Comparison, seconds
from benchmarks.large_model import free_the_card, random_network, timed_rows
from benchmarks.rows import CHAT, rate
from personarig.engine.model import load_model

CELLS, TRAINED_TOKENS = 11, 14_000_000
SCORED_TOKENS = 24 * 20 * CHAT[0]  # personas times questions, for each adapter and once for the base model
GOAL_MINUTES = 15


def _published_seconds(folder: Path, toy: bool) -> float:
    """Without start-up. Leaves the model in the folder."""
    network, rows = random_network(toy), timed_rows(CHAT, toy, count=160)
    network.save_pretrained(folder)
    score = partial(stock.published_score, network)
    total = TRAINED_TOKENS / rate(partial(stock.published_train, network), *rows)
    total += SCORED_TOKENS / rate(score, *rows)
    with stock.adapter_on(network):
        return total + CELLS * SCORED_TOKENS / rate(score, *rows)


def _our_seconds(folder: Path, toy: bool, launched: float) -> tuple[float, float]:
    """Those of start-up, and of the rest. This runs in a new process, as on a new pod."""
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder / "compiled")
    model, rows = load_model(folder, "bfloat16"), timed_rows(CHAT, toy)
    start_up = time.time() - launched
    score, train = partial(ours.score, model), partial(ours.train, model)
    model.expect(TRAINED_TOKENS, training=True)
    total = seconds(lambda: train(rows[1][:2])) + TRAINED_TOKENS / rate(train, *rows)
    free_the_card()
    model.expect(CELLS * SCORED_TOKENS)
    total += seconds(lambda: score(rows[1][:2])) + SCORED_TOKENS / rate(score, *rows)
    with ours.adapter_on(model):
        total += seconds(lambda: score(rows[1][:2])) + CELLS * SCORED_TOKENS / rate(score, *rows)
    return start_up, total


def projected(toy: bool) -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        published = _published_seconds(Path(folder), toy)
        free_the_card()
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            start_up, rest = process.submit(_our_seconds, Path(folder), toy, time.time()).result()
    minutes, baseline = ((2 * start_up + total) / 60 for total in (rest, published))
    yield Comparison("the sweep", minutes, baseline, "minutes", "as published")
    yield Comparison("the sweep, against its goal", minutes, GOAL_MINUTES, "minutes", "the goal")
