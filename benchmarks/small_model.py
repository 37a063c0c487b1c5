"""The demo's model in float32: the engine beside stock transformers and PEFT."""

import operator
import time
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import torch
from transformers import AutoModelForCausalLM

from benchmarks import CHECKOUT, ours, stock
from benchmarks.comparison import Comparison
from benchmarks.rows import CHAT, TOY, Rows, Trial
from personarig.engine import generate as generation
from personarig.engine.model import load_model
from personarig.engine.render import load_renderer
from personarig.engine.sampling import Sampling

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTIONS = CHECKOUT / "workflow_scripts/personarig/resources/questions.txt"
STOCK_BATCH = 64


def _stock_network() -> Any:
    return AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32).requires_grad_(False)


def _against_stock(
    name: str, rows: int, toy: bool, by_engine: Callable, best: Callable, published: Callable
) -> Iterator[Comparison]:
    model, network = load_model(MODEL, "float32"), _stock_network()
    trial = Trial.of(*((4, TOY) if toy else (rows, CHAT)), model.config.vocab_size)
    engine = by_engine(model, trial)
    for against, by_stock in (("best stock", best), ("as published", published)):
        yield Comparison(f"{name}, {against}", engine, by_stock(network, trial), "tokens/s", against)


def train(toy: bool) -> Iterator[Comparison]:
    return _against_stock("training", 32, toy, ours.train, stock.best_train, stock.published_train)


def score(toy: bool) -> Iterator[Comparison]:
    return _against_stock("scoring", 64, toy, ours.score, stock.best_score, stock.published_score)


def generate(toy: bool) -> Iterator[Comparison]:
    """Greedy answers to real questions, which end where the model ends them."""
    count, longest = (4, 4) if toy else (256, 128)
    renderer, network = load_renderer(MODEL), _stock_network()
    prompts = [renderer.prompt(None, text) for text in QUESTIONS.read_text("utf-8").splitlines()[:count]]
    prompts.sort(key=len)
    engine, end = SimpleNamespace(dtype="float32", generation="transformers"), renderer.end_of_turn

    def by_engine(prompts: Rows) -> Rows:
        return [one.ids for one in generation.generate(MODEL, engine, prompts, Sampling(longest))]

    def by_stock(prompts: Rows) -> Rows:
        options = {"do_sample": False, "max_new_tokens": longest, "eos_token_id": end, "pad_token_id": end}
        answers = stock.generate_in_batches(network, prompts, STOCK_BATCH, **options)
        return [answer[: [*answer, end].index(end)] for answer in answers]

    rates, written = [], []
    for write in (by_engine, by_stock):
        write(prompts[:1])
        started = time.perf_counter()
        written.append(write(prompts))
        rates.append(sum(map(len, written[-1])) / (time.perf_counter() - started))
    if sum(map(operator.eq, *written)) < 0.9 * count:  # rounding may turn a near tie
        raise RuntimeError("the two sides wrote different answers")
    yield Comparison("generation", rates[0], rates[1], "tokens/s", f"model.generate on {STOCK_BATCH} rows")
