"""Starts a model job in its environment and on a card of its own, the same way on every profile.

    python -m personarig.machines.launch ENVIRONMENT CODE ARGUMENTS...

This package needs only the standard library, as a new pod has nothing else."""

import os
import sys
from pathlib import Path
from typing import NoReturn

from personarig.errors import UserError
from personarig.machines import cards, environments

KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "RUNPOD_API_KEY", "RUNPOD_WATCHDOG_KEY")
NEEDS_GPU = "PERSONARIG_NEEDS_GPU"  # 1 in a job that was given a GPU, unless the user has set it to 0


def without_keys() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in KEYS}


def launch(environment: Path, code: Path, arguments: list[str]) -> NoReturn:
    """Becomes `python ARGUMENTS`. The folder `code` holds our packages and nothing else."""
    variables = without_keys()
    if variables.get(NEEDS_GPU) == "1" and not cards.visible():
        raise UserError(f"This job has a GPU, but nvidia-smi shows none. To use the CPU, set {NEEDS_GPU}=0.")
    python = environments.python_for(environment, for_gpu=bool(cards.visible()))
    if python != sys.executable:
        # An installed personarig lies among the head's packages, which must not shadow the environment's.
        variables["PYTHONPATH"] = str(code.absolute())
        variables["PATH"] = os.pathsep.join([str(Path(python).parent), os.environ["PATH"]])
    if cards.visible():
        variables |= {"CUDA_VISIBLE_DEVICES": cards.claim().uuid, "PERSONARIG_DEVICE": "cuda"}
    os.execve(python, [python, "-P", *arguments], variables)


if __name__ == "__main__":
    try:
        launch(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
    except UserError as error:
        sys.exit(str(error))
