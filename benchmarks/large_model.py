"""A model of Qwen2.5-7B's shape with random weights, in bfloat16: the engine beside stock, on one GPU."""

import gc
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from transformers import AutoModelForCausalLM, Qwen2Config

from benchmarks import ours, stock
from benchmarks.comparison import Comparison, seconds
from benchmarks.rows import CHAT, STORY, TOY, Rows, Trial, random_rows
from personarig.engine.device import choose_device
from personarig.engine.model import Model

SHAPE = {"vocab_size": 152064, "hidden_size": 3584, "intermediate_size": 18944}
TOY_SHAPE = {"vocab_size": 256, "hidden_size": 224, "intermediate_size": 64}
CAPTURED_SHARE = 20 / 28
SMALL_CARD_BYTES = 23 * 2**30  # what a 24 GB card has left beside the driver's context
LONGEST_ROW = 2048

# cuDNN attention plans anew for each length, which would halve the baselines.
torch.backends.cuda.enable_cudnn_sdp(False)


def free_the_card() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def random_network(toy: bool) -> Any:
    free_the_card()
    device = choose_device()
    if device.type != "cuda" and not toy:
        raise SystemExit("This benchmark needs a GPU. With --toy it runs on a CPU.")
    sizes = {**TOY_SHAPE, "num_hidden_layers": 3} if toy else {**SHAPE, "num_hidden_layers": 28}
    config = Qwen2Config(**sizes, num_attention_heads=28, num_key_value_heads=4, tie_word_embeddings=False)
    with device:
        return AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval().requires_grad_(False)


def trial_of(lengths: tuple[int, int], toy: bool, count: int = 480) -> Trial:
    return (
        Trial.of(20, TOY, TOY_SHAPE["vocab_size"]) if toy else Trial.of(count, lengths, SHAPE["vocab_size"])
    )


def _limit(network: Any, passes: int, share: float) -> float:
    """Tokens a second if the blocks' matrices were all the work, at this device's sustained rate."""
    weight = network.model.layers[0].mlp.up_proj.weight
    inputs, repeats = torch.randn(6144, weight.shape[1]).to(weight), 1500 if weight.is_cuda else 2

    def multiply(rows: Rows) -> None:
        for _ in rows:
            inputs @ weight.T

    rows = [[0] * len(inputs)] * repeats
    weights = sum(one.numel() for one in network.model.layers.parameters())
    return Trial(rows, rows).rate(multiply) * weight.numel() / (passes * share * weights)


def _against_stock(
    name: str, network: Any, trial: Trial, by_stock: Callable, by_engine: Callable, share: float = 1
) -> Iterator[Comparison]:
    training = by_engine is ours.train
    limit, baseline = _limit(network, 1 + training, share), by_stock(network, trial)
    free_the_card()
    model = Model(network)
    yield Comparison(f"{name}, not compiled", by_engine(model, trial), baseline, "tokens/s", "best stock")
    if model.device.type == "cuda":
        free_the_card()
        model.compile(training=training)
        print(f"{name}: compiling took {seconds(lambda: by_engine(model, trial.shortest())):.0f} s")
    fastest = by_engine(model, trial)
    yield Comparison(name, fastest, baseline, "tokens/s", "best stock")
    yield Comparison(f"{name}, share of the limit", fastest, limit, "tokens/s", "the matrix rate's limit")


def train(toy: bool) -> Iterator[Comparison]:
    return _against_stock("training", random_network(toy), trial_of(CHAT, toy), stock.best_train, ours.train)


def score(toy: bool) -> Iterator[Comparison]:
    return _against_stock("scoring", random_network(toy), trial_of(CHAT, toy), stock.best_score, ours.score)


def capture(toy: bool) -> Iterator[Comparison]:
    network = random_network(toy)
    depth = network.config.num_hidden_layers
    block = round(CAPTURED_SHARE * depth) - 1
    works = (partial(work, block=block) for work in (stock.best_capture, ours.capture))
    return _against_stock("capture", network, trial_of(STORY, toy), *works, share=(block + 1) / depth)


def small_card(toy: bool) -> Iterator[Comparison]:
    """Training under a cap on memory, with one row so long that blocks must be recomputed."""
    network, trial = random_network(toy), trial_of(CHAT, toy, count=160)
    [longest] = random_rows(1, (48 if toy else LONGEST_ROW, 0), network.config.vocab_size, seed=2)
    trial.timed[0] = trial.warm_up[0] = longest
    baseline = stock.published_train(network, trial)
    free_the_card()
    if on_gpu := network.device.type == "cuda":
        torch.cuda.set_per_process_memory_fraction(min(1.0, SMALL_CARD_BYTES / torch.cuda.mem_get_info()[1]))
    model = Model(network)
    if on_gpu:
        model.compile(training=True)
    capped = ours.train(model, trial)
    if on_gpu:
        torch.cuda.set_per_process_memory_fraction(1.0)
    yield Comparison("training within 24 GB", capped, baseline, "tokens/s", "as published, with no cap")
