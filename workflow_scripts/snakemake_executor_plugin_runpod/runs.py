"""Which pods are ours. A pod's name holds its run's id, and the run has a record on this machine.

A live run holds its record's lock. Records are kept outside the project, so that a copy of the project
on another machine can never take a live run's pods for abandoned ones."""

import contextlib
import os
import re
import shutil
import subprocess
import time
import uuid
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from snakemake_executor_plugin_runpod.api import Api

KEEP_SECONDS = 3600  # a pod that was asked for just before a crash may be listed late


def _records() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "personarig/runs"


class Run:
    def __init__(self, run_id: str) -> None:
        self.id, self.folder = run_id, _records() / run_id
        self.key, self._project = self.folder / "key", self.folder / "project"
        self._lock = FileLock(self.folder / "lock", thread_local=False)

    @classmethod
    def begin(cls) -> Self:
        run = cls(uuid.uuid4().hex[:12])
        run.folder.mkdir(mode=0o700, parents=True)
        run._lock.acquire()
        keygen = ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "personarig", "-f", str(run.key)]
        subprocess.run(keygen, check=True)
        run._project.write_text(str(Path.cwd()))
        return run

    @classmethod
    def of(cls, pod: dict[str, Any]) -> Self | None:
        """None for a pod that personarig did not make."""
        match = re.fullmatch(r"personarig-([0-9a-f]{12})-\d+", pod["name"])
        return cls(match[1]) if match else None

    def pod_name(self, number: int) -> str:
        self._project.touch()
        return f"personarig-{self.id}-{number}"

    @property
    def project(self) -> Path | None:
        """None if the run was on another machine or another user's."""
        return Path(self._project.read_text()) if self._project.exists() else None

    @property
    def is_live(self) -> bool:
        with contextlib.suppress(Timeout), self._lock.acquire(blocking=False):
            return False
        return True

    def end(self, *, settled: bool) -> None:
        """The record stays unless no pod of the run can still exist."""
        self.key.unlink(missing_ok=True)
        self._lock.release()
        if settled:
            shutil.rmtree(self.folder, ignore_errors=True)

    def is_old(self) -> bool:
        return time.time() - self._project.stat().st_mtime > KEEP_SECONDS


def abandoned(*, everywhere: bool = False) -> list[Run]:
    """The runs of this folder, or of any, that ended without making sure of their pods."""
    runs = [Run(folder.name) for folder in _records().glob("*")]
    return [
        run for run in runs if run.project and (everywhere or run.project == Path.cwd()) and not run.is_live
    ]


def pods_of(runs: Iterable[Run], api: Api) -> list[dict[str, Any]]:
    ids = {run.id for run in runs}
    return [pod for pod in api.pods() if (run := Run.of(pod)) and run.id in ids]


def clean(runs: list[Run], api: Api, say: Callable[[str], None]) -> int:
    pods = pods_of(runs, api)
    for pod in pods:
        api.delete(pod["id"])
        say(f"Deleted {pod['name']}, which an earlier run left behind.")
    for run in runs:
        run.end(settled=run.is_old())
    return len(pods)
