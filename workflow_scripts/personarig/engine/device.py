"""The processor that a model runs on."""

import os
from typing import Any

import torch

from personarig.errors import UserError


def choose_device() -> torch.device:
    """A GPU if one is visible. A job that was given one never falls back on the CPU."""
    if torch.cuda.is_available():
        return torch.device("cuda")
    if os.environ.get("PERSONARIG_DEVICE") == "cuda":
        built = f"CUDA {torch.version.cuda}" if torch.version.cuda else "no CUDA"
        raise UserError(
            f"This job was given a GPU, but PyTorch {torch.__version__} (built with {built}) cannot use it. "
            "Check that `nvidia-smi` on that machine shows a card, and a driver for that CUDA version."
        )
    return torch.device("cpu")


def free_bytes(card: torch.device) -> int:
    """What this process can still allocate, within any cap that was set on it."""
    free, total = torch.cuda.mem_get_info(card)
    cap = int(torch.cuda.get_per_process_memory_fraction(card) * total)
    return min(free + torch.cuda.memory_reserved(card), cap) - torch.cuda.memory_allocated(card)


def on_device(values: Any, device: torch.device) -> torch.Tensor:
    """Without waiting for a GPU to finish its queue."""
    return torch.as_tensor(values).to(device, non_blocking=True)
