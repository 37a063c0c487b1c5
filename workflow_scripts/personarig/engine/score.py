"""What a model predicts at the slot: the position after a row's last token."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from personarig.engine.model import Model
from personarig.engine.packing import Row

RESULTS_VERSION = 1


@dataclass(frozen=True)
class Slots:
    logits: NDArray[np.float32]  # (rows, tokens asked for)
    log_normaliser: NDArray[np.float32]  # (rows,)
    is_top: NDArray[np.bool_]  # (rows, tokens asked for): no logit is larger

    @property
    def logprobs(self) -> NDArray[np.float32]:
        return self.logits - self.log_normaliser[:, None]


@torch.no_grad()
def score_slots(model: Model, rows: Sequence[Row], tokens: Sequence[int]) -> Slots:
    asked = torch.tensor(tokens, device=model.device)
    table = torch.empty(len(rows), len(tokens) + 2, device=model.device)
    for pack in model.packs(rows):
        logits = model.logits(pack, pack.last_tokens())
        columns = [logits[:, asked], logits.logsumexp(-1), logits.amax(-1)]
        table[pack.tensor(pack.rows)] = torch.column_stack(columns)
    values = table.cpu().numpy()
    return Slots(values[:, :-2], values[:, -2], values[:, :-2] >= values[:, -1:])
