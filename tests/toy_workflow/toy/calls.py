"""Records every real computation, and stages the faults that tests ask for."""

import os
import signal
import time
from pathlib import Path


def called(stage):
    with Path("calls.log").open("a") as log:
        log.write(f"{stage} {os.getpid()}\n")


def maybe_fail(rate):
    fault, _, rates = os.environ.get("TOY_FAULT", "").partition(":")
    if str(rate) not in rates.split(","):
        return
    if fault == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if fault == "full":
        Path("/dev/full").write_text("more")
    Path("waiting").touch()
    for _ in range(1200):
        if Path("release").exists():
            return
        time.sleep(0.05)
