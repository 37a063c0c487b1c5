"""The demo's model in float32: the engine beside stock transformers and PEFT."""

import time
from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
from transformers import AutoModelForCausalLM

from benchmarks import CHECKOUT, ours, stock
from benchmarks.comparison import Comparison
from benchmarks.rows import CHAT, ROWS_PER_STEP, TOY, Rows, random_rows, rate
from personarig.engine import generate as generation
from personarig.engine.model import load_model
from personarig.engine.render import load_renderer
from personarig.engine.sampling import Sampling

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTIONS = CHECKOUT / "workflow_scripts/personarig/resources/questions.txt"
STOCK_BATCH = 64


def _stock_network() -> Any:
    return AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32).requires_grad_(False)


def _rows(count: int, toy: bool) -> tuple[Rows, Rows]:
    """Those that are timed, and two to warm up on."""
    lengths, vocabulary = TOY if toy else CHAT, load_model(MODEL, "float32").config.vocab_size
    return random_rows(4 if toy else count, lengths, vocabulary, 1), random_rows(2, lengths, vocabulary, 0)


def train(toy: bool) -> Iterator[Comparison]:
    rows, network = _rows(2 * ROWS_PER_STEP, toy), _stock_network()
    engine = rate(partial(ours.train, load_model(MODEL, "float32")), *rows)
    for against, work in (("best stock", stock.best_train), ("as published", stock.published_train)):
        yield Comparison(
            f"training, {against}", engine, rate(partial(work, network), *rows), "tokens/s", against
        )


def score(toy: bool) -> Iterator[Comparison]:
    rows, network = _rows(64, toy), _stock_network()
    engine = rate(partial(ours.score, load_model(MODEL, "float32")), *rows)
    for against, work in (("best stock", stock.best_score), ("as published", stock.published_score)):
        yield Comparison(
            f"scoring, {against}", engine, rate(partial(work, network), *rows), "tokens/s", against
        )


def generate(toy: bool) -> Iterator[Comparison]:
    """Greedy answers to real questions, so both sides write the same text and end where the model does."""
    count, longest = (4, 4) if toy else (256, 128)
    renderer, network = load_renderer(MODEL), _stock_network()
    prompts = [renderer.prompt(None, text) for text in QUESTIONS.read_text("utf-8").splitlines()[:count]]
    engine, end = SimpleNamespace(dtype="float32", generation="transformers"), renderer.end_of_turn

    def by_engine(prompts: Rows) -> int:
        return sum(len(one.ids) for one in generation.generate(MODEL, engine, prompts, Sampling(longest)))

    def by_stock(prompts: Rows) -> int:
        options = {"do_sample": False, "max_new_tokens": longest, "eos_token_id": end, "pad_token_id": end}
        answers = stock.generate_in_batches(network, sorted(prompts, key=len), STOCK_BATCH, **options)
        return sum([*answer, end].index(end) for answer in answers)

    rates = []
    for write in (by_engine, by_stock):
        write(prompts[:1])
        started = time.perf_counter()
        rates.append(write(prompts) / (time.perf_counter() - started))
    yield Comparison("generation", rates[0], rates[1], "tokens/s", f"model.generate on {STOCK_BATCH} rows")
