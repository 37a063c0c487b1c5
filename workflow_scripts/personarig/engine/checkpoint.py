"""A training run's state, saved now and then so that a killed run goes on where it was."""

import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

RESULTS_VERSION = 1

SECONDS_BETWEEN_SAVES = 120


class Checkpoint:
    """`notes` is the caller's own JSON. It is saved with each step, and comes back as it was at that step."""

    def __init__(self, folder: Path) -> None:
        self._path, self._saved_at = folder / "state.safetensors", time.monotonic()
        self.step, self.notes = 0, dict[str, Any]()
        if self._path.exists():
            with safe_open(self._path, "pt") as file:
                self.step, self.notes = json.loads(file.metadata()["progress"])

    def restore(self, parameters: Sequence[Tensor], optimiser: torch.optim.Optimizer) -> None:
        if not self.step:
            return
        saved, state = load_file(self._path), optimiser.state_dict()
        for number, parameter in enumerate(parameters):
            parameter.data.copy_(saved[f"weight.{number}"])
            state["state"][number] = {
                name: saved[f"{name}.{number}"] for name in ("step", "exp_avg", "exp_avg_sq")
            }
        optimiser.load_state_dict(state)
        torch.set_rng_state(saved["random.cpu"])
        if "random.cuda" in saved and parameters[0].is_cuda:
            torch.cuda.set_rng_state(saved["random.cuda"])

    def save_if_due(self, step: int, parameters: Sequence[Tensor], optimiser: torch.optim.Optimizer) -> None:
        if time.monotonic() - self._saved_at < SECONDS_BETWEEN_SAVES:
            return
        tensors = {"random.cpu": torch.get_rng_state()}  # which decides the dropout
        if parameters[0].is_cuda:
            tensors["random.cuda"] = torch.cuda.get_rng_state()
        for number, parameter in enumerate(parameters):
            own = {"weight": parameter.data, **optimiser.state[parameter]}
            tensors |= {f"{name}.{number}": tensor for name, tensor in own.items()}
        self._path.parent.mkdir(parents=True, exist_ok=True)
        save_file(
            tensors, draft := self._path.with_suffix(".draft"), {"progress": json.dumps([step, self.notes])}
        )
        draft.replace(self._path)
        self._saved_at = time.monotonic()
