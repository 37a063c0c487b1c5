"""Training of whatever adapter is on the model. A step's loss is the mean over its loss tokens."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers import get_scheduler

from personarig.engine.model import Model
from personarig.engine.progress import Progress
from personarig.errors import UserError

RESULTS_VERSION = 1

SCHEDULES = {"cosine": "cosine", "constant": "constant_with_warmup"}
MAX_GRADIENT_NORM = 1.0


@dataclass(frozen=True)
class Example:
    ids: list[int]
    targets: list[int]  # ascending positions of the tokens that carry loss

    def __post_init__(self) -> None:
        if not self.targets or not 0 < self.targets[0] <= self.targets[-1] < len(self.ids):
            raise ValueError("a training row needs a loss token, with at least one token before it")

    @property
    def context(self) -> list[int]:
        """No loss depends on the last target's own activations, or on anything later."""
        return self.ids[: self.targets[-1]]


def accumulate_gradients(model: Model, batch: Sequence[Example]) -> Tensor:
    """Adds the gradient of the batch's loss, however many packs the batch takes. Returns the loss."""
    count = sum(len(example.targets) for example in batch)
    total = torch.zeros((), device=model.device)
    for pack in model.packs([example.context for example in batch]):
        examples = [batch[row] for row in pack.rows]
        at = [path[np.subtract(row.targets, 1)] for row, path in zip(examples, pack.paths, strict=True)]
        labels = pack.tensor([row.ids[target] for row in examples for target in row.targets])
        logits = model.logits(pack, pack.tensor(np.concatenate(at)))
        loss = cross_entropy(logits, labels, reduction="sum") / count
        loss.backward()
        total += loss.detach()
    return total


def train(
    model: Model, batches: Sequence[Sequence[Example]], *, learning_rate: float, schedule: str, warmup: float
) -> Iterator[float]:
    """One AdamW step per batch. Yields each step's loss, with the model ready to be scored."""
    parameters = [parameter for parameter in model.network.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(parameters, learning_rate, weight_decay=0.0, fused=True)
    warmup_steps = int(np.ceil(warmup * len(batches)))
    scheduler = get_scheduler(SCHEDULES[schedule], optimiser, warmup_steps, len(batches))
    dropouts = [module for module in model.network.modules() if isinstance(module, torch.nn.Dropout)]
    progress = Progress("step", len(batches))
    for step, batch in enumerate(batches, start=1):
        for dropout in dropouts:
            dropout.training = True
        loss = accumulate_gradients(model, batch)
        torch.nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM)
        optimiser.step()
        optimiser.zero_grad()
        scheduler.step()
        for dropout in dropouts:
            dropout.training = False
        if not loss.isfinite():
            raise UserError(f"The loss is {loss.item()} at step {step}. Lower `learning_rate`.")
        progress.report(step)
        yield loss.item()
