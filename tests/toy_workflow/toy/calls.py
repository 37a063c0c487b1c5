"""Records every real computation, and stages the faults that tests ask for."""

import os
import signal
import time
from pathlib import Path


def called(stage):
    with Path("calls.log").open("a") as log:
        log.write(f"{stage} {os.getpid()}\n")


def maybe_fail(rate, partial):
    if (partial / "state.safetensors").exists():
        called("resumed")
        return
    fault, _, rates = os.environ.get("TOY_FAULT", "").partition(":")
    if str(rate) not in rates.split(","):
        return
    if fault == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if fault == "crash_job":
        os.killpg(0, signal.SIGKILL)
    if fault == "save":
        partial.mkdir(parents=True)
        (partial / "state.safetensors").write_text("step 7")
    if fault == "full":
        Path("/dev/full").write_text("more")
    Path("waiting").write_text(f"{dict(os.environ)}")
    for _ in range(2400):
        if Path("release").exists():
            return
        time.sleep(0.05)
