"""The engine against the best that stock transformers and PEFT give, side by side on one GPU.

    PYTHONPATH=workflow_scripts python -m benchmarks.gpu [train] [score] [capture] [--json FILE]

The model has Qwen2.5-7B's shape and random weights, in bfloat16. Rates count real tokens. Rows are
random, so they share no beginning and the engine gains nothing from that. Best stock sorts rows by
length, takes logits at the slot alone, skips unused blocks and has cuDNN attention off, which would
plan anew for each length."""

import argparse
import json
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from peft import LoraConfig, get_peft_model
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModelForCausalLM, Qwen2Config

from personarig.engine.adapters import PROJECTIONS, new_adapter
from personarig.engine.attention import IMPLEMENTATION
from personarig.engine.capture import capture_means
from personarig.engine.model import Model
from personarig.engine.score import score_slots
from personarig.engine.train import Example, train

Rows = list[list[int]]

SHAPE = {
    "vocab_size": 152064,
    "hidden_size": 3584,
    "intermediate_size": 18944,
    "num_hidden_layers": 28,
    "num_attention_heads": 28,
    "num_key_value_heads": 4,
    "tie_word_embeddings": False,
}
ROWS_PER_STEP, CAPTURED_BLOCK, MARKER = 16, 19, 83399
LENGTHS = {"train": (380, 140), "score": (380, 140), "capture": (520, 200)}  # mean and SD, in tokens


def random_rows(count: int, mean: int, spread: int, seed: int) -> Rows:
    generator = np.random.default_rng(seed)
    lengths = generator.normal(mean, spread, count).clip(60, 1100).astype(int)
    return [generator.integers(0, 150000, length).tolist() for length in lengths]


def chunks(rows: Sequence[Any], size: int) -> list[Any]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def stock_slots(network: Any, rows: Rows, size: int) -> Iterator[torch.Tensor]:
    for batch in chunks(sorted(rows, key=len), size):
        ids = pad_sequence([torch.tensor(row) for row in batch], batch_first=True).cuda()
        # With padding on the right a causal model needs no mask, which is faster still.
        hidden = network.model(ids, use_cache=False).last_hidden_state
        yield hidden[range(len(batch)), [len(row) - 1 for row in batch]]


def stock_train(network: Any, rows: Rows) -> None:
    config = LoraConfig(r=32, lora_alpha=64, lora_dropout=0.05, use_rslora=True, target_modules=PROJECTIONS)
    adapter: Any = get_peft_model(network, config).train()
    parameters = [parameter for parameter in adapter.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(parameters, 1e-5, fused=True)
    for step in chunks(rows, ROWS_PER_STEP):
        with torch.autocast("cuda", torch.bfloat16):
            for hidden in stock_slots(network, step, 4):
                labels = torch.full((len(hidden),), MARKER, device="cuda")
                cross_entropy(network.lm_head(hidden).float(), labels).backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimiser.step()
        optimiser.zero_grad()
    adapter.unload().eval()


@torch.no_grad()
def stock_score(network: Any, rows: Rows) -> None:
    for hidden in stock_slots(network, rows, 16):
        network.lm_head(hidden).float().log_softmax(-1)


@torch.no_grad()
def stock_capture(network: Any, rows: Rows) -> None:
    blocks, network.model.layers = network.model.layers, network.model.layers[: CAPTURED_BLOCK + 1]
    list(stock_slots(network, rows, 16))
    network.model.layers = blocks


def our_train(model: Model, rows: Rows) -> None:
    batches = chunks([Example([*row, MARKER], [len(row)]) for row in rows], ROWS_PER_STEP)
    with new_adapter(model, rank=32, alpha=64, dropout=0.05, rank_stabilised=True, seed=0):
        list(train(model, batches, learning_rate=1e-5, schedule="cosine", warmup=0.05))


def our_score(model: Model, rows: Rows) -> None:
    score_slots(model, rows, [MARKER])


def our_capture(model: Model, rows: Rows) -> None:
    capture_means(model, rows, [[slice(9, 10), slice(10, None)]] * len(rows), [CAPTURED_BLOCK])


PARTS = {
    "train": (stock_train, our_train),
    "score": (stock_score, our_score),
    "capture": (stock_capture, our_capture),
}


def tokens_per_second(work: Callable[[Any, Rows], None], model: Any, part: str) -> tuple[float, float]:
    """The rate on fresh rows, and the seconds that warming up on other rows took."""
    seconds = []
    for seed, count in enumerate((48, 480)):
        rows = random_rows(count, *LENGTHS[part], seed)
        started = time.perf_counter()
        work(model, rows)
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - started)
    torch.cuda.empty_cache()
    return sum(map(len, rows)) / seconds[1], seconds[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--json", type=Path)
    arguments = parser.parse_args()
    torch.backends.cuda.enable_cudnn_sdp(False)
    with torch.device("cuda"):
        network = AutoModelForCausalLM.from_config(Qwen2Config(**SHAPE), dtype=torch.bfloat16)
    model, results = Model(network), []
    print(torch.cuda.get_device_name(), "torch", torch.__version__)
    network.set_attn_implementation("sdpa")
    baselines = {part: tokens_per_second(PARTS[part][0], network, part)[0] for part in arguments.parts}
    network.set_attn_implementation(IMPLEMENTATION)
    for mode in ("eager", "compiled"):
        for part, baseline in baselines.items():
            if mode == "compiled":
                model.compile(training=part == "train")
            ours, warm_up = tokens_per_second(PARTS[part][1], model, part)
            ratio = ours / baseline
            results.append({"name": f"{part}, {mode}", "ours": ours, "baseline": baseline, "ratio": ratio})
            print(f"{part:8}{mode:9}{ours:7.0f} / {baseline:6.0f} = {ratio:.2f}, warm-up {warm_up:.0f} s")
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
