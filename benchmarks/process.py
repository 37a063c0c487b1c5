"""The time and peak memory of a command, as a user would start it."""

import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks import CHECKOUT

SECONDS_BETWEEN_LOOKS = 0.05


@dataclass(frozen=True)
class Usage:
    seconds: float
    gigabytes: float  # resident, summed over the command and its children


def _resident_bytes(process: psutil.Process) -> int:
    try:
        return sum(one.memory_info().rss for one in (process, *process.children(recursive=True)))
    except psutil.NoSuchProcess:
        return 0


def measure(command: Sequence[str | Path], folder: Path = CHECKOUT) -> Usage:
    path = os.pathsep.join(map(str, (CHECKOUT, CHECKOUT / "workflow_scripts")))
    with tempfile.TemporaryFile("w+") as output:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(
            command,
            cwd=folder,
            env=os.environ | {"PYTHONPATH": path},
            stdout=output,
            stderr=subprocess.STDOUT,
        )
        while process.poll() is None:
            peak = max(peak, _resident_bytes(process))
            time.sleep(SECONDS_BETWEEN_LOOKS)
        elapsed = time.perf_counter() - started
        if process.returncode:
            output.seek(0)
            raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{output.read()[-3000:]}")
    return Usage(elapsed, peak / 1e9)
