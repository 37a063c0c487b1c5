"""The processor that a model runs on."""

import os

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
