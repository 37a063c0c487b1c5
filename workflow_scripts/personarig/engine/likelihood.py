"""Scores that need more of the logits than one slot's few: whole answers, and the full vocabulary."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import cross_entropy, kl_div

from personarig.engine.model import Model
from personarig.engine.packing import Row
from personarig.engine.train import Example, target_ids, target_logits

RESULTS_VERSION = 1


@torch.no_grad()
def mean_logprobs(model: Model, examples: Sequence[Example]) -> NDArray[np.float32]:
    """Each row's mean log-probability of its targets."""
    means = torch.empty(len(examples), device=model.device)
    for numbers, logits, _ in target_logits(model, examples):
        rows = [examples[number] for number in numbers]
        logprobs = -cross_entropy(logits, target_ids(rows, model.device), reduction="none")
        means[numbers] = torch.stack(
            [part.mean() for part in logprobs.split([len(row.targets) for row in rows])]
        )
    return means.cpu().numpy()


@torch.no_grad()
def slot_divergence(model: Model, adapter: Any, rows: Sequence[Row]) -> NDArray[np.float32]:
    """KL(with the adapter ‖ without it) of the token after each row."""
    divergences = torch.empty(len(rows), device=model.device)
    for pack in model.packs(rows, logits=len(rows)):
        trained = model.logits(pack, pack.last_tokens()).log_softmax(-1)
        with adapter.disable_adapter():
            base = model.logits(pack, pack.last_tokens()).log_softmax(-1)
        divergences[pack.tensor(pack.rows)] = kl_div(base, trained, reduction="none", log_target=True).sum(-1)
    return divergences.cpu().numpy()
