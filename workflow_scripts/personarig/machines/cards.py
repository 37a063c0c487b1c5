"""This machine's GPUs, and a claim on one that every run on the machine respects."""

import fcntl
import functools
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

LOCKS = Path("/tmp")  # not TMPDIR, which differs between users
QUERY = ["nvidia-smi", "--query-gpu=index,uuid,memory.total,memory.used", "--format=csv,noheader,nounits"]


@dataclass(frozen=True)
class Card:
    uuid: str
    memory: int = 0  # bytes, or 0 where the driver does not say
    used: int = 0


def _bytes(mebibytes: str) -> int:
    return int(mebibytes) * 2**20 if mebibytes.isdigit() else 0


@functools.cache
def visible() -> list[Card]:
    """Those that CUDA_VISIBLE_DEVICES names, or all."""
    named = os.environ.get("CUDA_VISIBLE_DEVICES")
    if named == "" or not shutil.which(QUERY[0]):
        return []
    lines = subprocess.run(QUERY, capture_output=True, text=True, timeout=60).stdout.splitlines()
    rows = [row for line in lines if len(row := line.split(", ")) == 4]
    cards = {index: Card(uuid, _bytes(total), _bytes(used)) for index, uuid, total, used in rows}
    if named is None:
        return list(cards.values())
    found: list[Card] = []
    for name in map(str.strip, named.split(",")):
        matches = [
            card for index, card in cards.items() if name == index or card.uuid.startswith(name or "-")
        ]
        if not matches and not name.startswith("MIG-"):
            break  # as CUDA does
        found.append(matches[0] if matches else Card(name))
    return found


def _try_to_lock(card: Card) -> bool:
    path = LOCKS / f"personarig-{card.uuid.replace('/', '-')}.lock"
    # Linux refuses O_CREAT on another user's file in /tmp.
    descriptor = os.open(path, os.O_RDONLY | (0 if path.exists() else os.O_CREAT))
    if os.fstat(descriptor).st_uid == os.getuid():
        os.fchmod(descriptor, 0o444)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return False
    os.set_inheritable(descriptor, True)
    return True


def claim() -> Card:
    """The emptiest card that no other job holds. It is held until this process ends, even through exec."""
    waiting = False
    while not (card := next(filter(_try_to_lock, sorted(visible(), key=lambda one: one.used)), None)):
        if not waiting:
            print("  Every GPU is held by another job. Waiting for one.", file=sys.stderr, flush=True)
        waiting = True
        time.sleep(1)
    return card
