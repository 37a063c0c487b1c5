"""The published sweep of 11 cells, projected from timed parts: start-up, compiling, training and scoring.

Both sides start twice, once to train and once to score, and neither records a trajectory."""

import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks import ours, stock
from benchmarks.comparison import Comparison, seconds
from benchmarks.large_model import free_the_card, random_network, trial_of
from benchmarks.rows import CHAT
from personarig.engine.model import load_model

CELLS, TRAINED_TOKENS = 11, 14_000_000
SCORED_TOKENS = 24 * 20 * CHAT[0]  # personas times questions, for each adapter and once for the base model
GOAL_MINUTES = 15


def _seconds_for_adapters(adapter_on: Callable, subject: object) -> float:
    """Each cell's is put on once to train and once to score."""
    started = time.perf_counter()
    with adapter_on(subject):
        pass
    return 2 * CELLS * (time.perf_counter() - started)


def _published_seconds(folder: Path, toy: bool) -> float:
    """Without start-up. Leaves the model in the folder."""
    network, trial = random_network(toy), trial_of(CHAT, toy, count=160)
    network.save_pretrained(folder)
    total = TRAINED_TOKENS / stock.published_train(network, trial)
    total += SCORED_TOKENS / stock.published_score(network, trial)
    with stock.adapter_on(network):
        total += CELLS * SCORED_TOKENS / stock.published_score(network, trial)
    return total + _seconds_for_adapters(stock.adapter_on, network)


def _our_seconds(folder: Path, toy: bool, launched: float) -> tuple[float, float]:
    """Those of start-up, and of the rest. In a new process with nothing compiled, as on a new pod."""
    os.environ |= {f"{name}_CACHE_DIR": str(folder / name) for name in ("TORCHINDUCTOR", "TRITON")}
    model, trial = load_model(folder, "bfloat16"), trial_of(CHAT, toy)
    start_up = time.time() - launched

    def needed(rate: Callable, tokens: int) -> float:
        free_the_card()
        return seconds(lambda: rate(model, trial.shortest())) + tokens / rate(model, trial)

    model.expect(TRAINED_TOKENS, training=True)
    total = needed(ours.train, TRAINED_TOKENS)
    model.expect(CELLS * SCORED_TOKENS)
    total += needed(ours.score, SCORED_TOKENS)
    with ours.adapter_on(model):
        total += needed(ours.score, CELLS * SCORED_TOKENS)
    return start_up, total + _seconds_for_adapters(ours.adapter_on, model)


def projected(toy: bool) -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        published = _published_seconds(Path(folder), toy)
        free_the_card()
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            start_up, rest = process.submit(_our_seconds, Path(folder), toy, time.time()).result()
    minutes, baseline = ((2 * start_up + total) / 60 for total in (rest, published))
    yield Comparison("the sweep with no trajectory", minutes, baseline, "minutes", "as published")
    yield Comparison(
        "the sweep with no trajectory, against its goal", minutes, GOAL_MINUTES, "minutes", "the goal"
    )
