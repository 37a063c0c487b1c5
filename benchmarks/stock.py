"""The baselines' tokens a second: transformers and PEFT as the published studies ran them, and at their best.

At its best, stock sorts rows by length, takes logits at the slot alone and skips unused blocks. It pads on
the right, where a causal model needs no mask. On a CPU it takes one row at a time, and so pads nothing."""

import contextlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.nn.utils.rnn import pad_sequence

from benchmarks.rows import LORA, MARKER, ROWS_PER_STEP, Rows, Trial, chunks
from personarig.engine.adapters import PROJECTIONS

ROWS_PER_TRAINING_BATCH, PUBLISHED_BATCH, BEST_BATCH = 4, 8, 16


def _padded(network: Any, rows: Rows, side: str = "right") -> dict[str, Tensor]:
    ids = pad_sequence([torch.tensor(row) for row in rows], True, -1, side).to(network.device)
    return {"input_ids": ids.clamp(min=0), "attention_mask": (ids >= 0).long()}


def _at_slots(outputs: Tensor, rows: Rows) -> Tensor:
    return outputs[range(len(rows)), [len(row) - 1 for row in rows]]


def _sorted_slots(network: Any, rows: Rows, size: int) -> Iterator[Tensor]:
    for batch in chunks(sorted(rows, key=len), 1 if network.device.type == "cpu" else size):
        ids = _padded(network, batch)["input_ids"]
        yield _at_slots(network.model(ids, use_cache=False).last_hidden_state, batch)


@contextlib.contextmanager
def adapter_on(network: Any) -> Iterator[Any]:
    config = LoraConfig(
        r=LORA["rank"],
        lora_alpha=LORA["alpha"],
        lora_dropout=LORA["dropout"],
        use_rslora=LORA["rank_stabilised"],
        target_modules=PROJECTIONS,
    )
    adapter: Any = get_peft_model(network, config).eval()
    yield adapter
    adapter.unload().eval()


def _train(network: Any, trial: Trial, losses: Callable[[Rows], Iterator[Tensor]]) -> float:
    def work(rows: Rows) -> None:
        parameters = [parameter for parameter in network.train().parameters() if parameter.requires_grad]
        optimiser = torch.optim.AdamW(parameters, 1e-5, fused=True)
        for step in chunks(rows, ROWS_PER_STEP):
            with torch.autocast(network.device.type, network.dtype, enabled=network.dtype != torch.float32):
                for loss in losses(step):
                    loss.backward()
            torch.nn.utils.clip_grad_norm_(parameters, 1.0)
            optimiser.step()
            optimiser.zero_grad()

    with adapter_on(network):
        return trial.rate(work)


def best_train(network: Any, trial: Trial) -> float:
    def losses(step: Rows) -> Iterator[Tensor]:
        for hidden in _sorted_slots(network, step, ROWS_PER_TRAINING_BATCH):
            labels = torch.full((len(hidden),), MARKER, device=network.device)
            yield cross_entropy(network.lm_head(hidden).float(), labels)

    return _train(network, trial, losses)


def published_train(network: Any, trial: Trial) -> float:
    """Unsorted rows, logits at every token, and every block recomputed."""

    def losses(step: Rows) -> Iterator[Tensor]:
        for batch in chunks(step, ROWS_PER_TRAINING_BATCH):
            inputs = _padded(network, [[*row, MARKER] for row in batch])
            labels = torch.full_like(inputs["input_ids"], -100)
            labels[range(len(batch)), list(map(len, batch))] = MARKER
            yield network(**inputs, labels=labels, use_cache=False).loss

    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # 5.17 has only these names
        network.gradient_checkpointing_enable({"use_reentrant": False})
        rate = _train(network, trial, losses)
        network.gradient_checkpointing_disable()
    network.disable_input_require_grads()
    return rate


@torch.no_grad()
def best_score(network: Any, trial: Trial) -> float:
    def work(rows: Rows) -> None:
        for hidden in _sorted_slots(network, rows, BEST_BATCH):
            network.lm_head(hidden).float().log_softmax(-1)

    return trial.rate(work)


@torch.no_grad()
def published_score(network: Any, trial: Trial) -> float:
    def work(rows: Rows) -> None:
        for batch in chunks(rows, PUBLISHED_BATCH):
            logits = network(**_padded(network, batch), use_cache=False).logits
            _at_slots(logits.float().log_softmax(-1), batch)

    return trial.rate(work)


@torch.no_grad()
def best_capture(network: Any, trial: Trial, block: int) -> float:
    blocks, network.model.layers = network.model.layers, network.model.layers[: block + 1]
    rate = trial.rate(lambda rows: list(_sorted_slots(network, rows, BEST_BATCH)))
    network.model.layers = blocks
    return rate


def generate_in_batches(network: Any, prompts: Rows, size: int, **sampling: Any) -> Sequence[list[int]]:
    """The new tokens of each prompt, with whatever pads a row that ended early."""
    answers = []
    for batch in chunks(prompts, size):
        inputs = _padded(network, batch, "left")
        answers += network.generate(**inputs, **sampling)[:, inputs["input_ids"].shape[1] :].tolist()
    return answers
