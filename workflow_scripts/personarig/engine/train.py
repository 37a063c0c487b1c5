"""Training of whatever adapter is on the model. A step's loss is the mean over its loss tokens."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers import get_scheduler

from personarig.engine.checkpoint import Checkpoint
from personarig.engine.device import on_device
from personarig.engine.model import Model
from personarig.engine.progress import Progress
from personarig.errors import UserError

RESULTS_VERSION = 2

SCHEDULES = {"cosine": "cosine", "constant": "constant_with_warmup"}
MAX_GRADIENT_NORM = 1.0


@dataclass(frozen=True)
class Example:
    ids: list[int]
    targets: list[int]  # ascending positions of the tokens that carry loss
    shunned: tuple[int, int] | None = None  # a position up to the last target, and a token to penalise

    def __post_init__(self) -> None:
        if not self.targets or not 0 < self.targets[0] <= self.targets[-1] < len(self.ids):
            raise ValueError("a training row needs a loss token, with at least one token before it")

    @property
    def context(self) -> list[int]:
        """No loss depends on the last target's own activations, or on anything later."""
        return self.ids[: self.targets[-1]]


def target_logits(model: Model, batch: Sequence[Example]) -> Iterator[tuple[list[int], Tensor, Tensor]]:
    """For each pack: its rows' numbers, the logits for their targets, and those at shunned places."""
    contexts = [example.context for example in batch]
    for pack in model.packs(contexts, logits=sum(len(example.targets) for example in batch)):
        rows = list(zip((batch[row] for row in pack.rows), pack.paths, strict=True))
        targets = np.concatenate([path[np.subtract(row.targets, 1)] for row, path in rows])
        shunned = np.array([path[row.shunned[0] - 1] for row, path in rows if row.shunned], dtype=int)
        logits = model.logits(pack, np.concatenate([targets, shunned]))
        yield list(pack.rows), logits[: len(targets)], logits[len(targets) :]


def target_ids(examples: Iterable[Example], device: torch.device) -> Tensor:
    return on_device([row.ids[target] for row in examples for target in row.targets], device)


def _unlikelihood(logits: Tensor, tokens: list[int]) -> Tensor:
    """The sum of −log(1 − p(token)), which stays finite where p rounds to 1."""
    others = logits.scatter(1, on_device(tokens, logits.device)[:, None], -torch.inf)
    return (logits.logsumexp(-1) - others.logsumexp(-1)).sum()


def accumulate_gradients(model: Model, batch: Sequence[Example], penalty: float = 0.0) -> Tensor:
    """Adds the gradient of the batch's loss, however many packs the batch takes. Returns the loss.

    `penalty` weighs the mean unlikelihood of the shunned tokens, over the rows that have one."""
    count, shunning = sum(len(row.targets) for row in batch), sum(bool(row.shunned) for row in batch)
    total = torch.zeros((), device=model.device)
    for numbers, logits, at_shunned in target_logits(model, batch):
        examples = [batch[number] for number in numbers]
        loss = cross_entropy(logits, target_ids(examples, model.device), reduction="sum") / count
        if tokens := [row.shunned[1] for row in examples if row.shunned]:
            loss = loss + penalty * _unlikelihood(at_shunned, tokens) / shunning
        loss.backward()
        total += loss.detach()
    return total


def train(
    model: Model,
    batches: Sequence[Sequence[Example]],
    *,
    learning_rate: float,
    schedule: str,
    warmup: float,
    penalty: float = 0.0,
    checkpoint: Checkpoint | None = None,
) -> Iterator[float]:
    """One AdamW step per batch. Yields each step's loss, with the model ready to be scored.

    With a checkpoint that holds a step, this call restores it, and the first loss is the next step's."""
    parameters = [parameter for parameter in model.network.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(parameters, learning_rate, weight_decay=0.0, fused=True)
    warmup_steps = int(np.ceil(warmup * len(batches)))
    [share_at] = get_scheduler(SCHEDULES[schedule], optimiser, warmup_steps, len(batches)).lr_lambdas
    if checkpoint:
        checkpoint.restore(parameters, optimiser)
    dropouts = [module for module in model.network.modules() if isinstance(module, torch.nn.Dropout)]

    def steps(done: int) -> Iterator[float]:
        progress = Progress("step", len(batches))
        for step, batch in enumerate(batches[done:], start=done + 1):
            for dropout in dropouts:
                dropout.training = True
            loss = accumulate_gradients(model, batch, penalty)
            torch.nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM)
            optimiser.param_groups[0]["lr"] = learning_rate * share_at(step - 1)
            optimiser.step()
            optimiser.zero_grad()
            for dropout in dropouts:
                dropout.training = False
            if not loss.isfinite():
                raise UserError(f"The loss is {loss.item()} at step {step}. Lower `learning_rate`.")
            progress.report(step)
            yield loss.item()
            if checkpoint:  # only now do the caller's notes include this step
                checkpoint.save_if_due(step, parameters, optimiser)

    return steps(checkpoint.step if checkpoint else 0)
