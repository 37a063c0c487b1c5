"""What comes back from a pod while a batch runs: finished cells first, and saved steps in the gaps."""

import contextlib
import shutil
import threading
from collections.abc import Sequence
from pathlib import Path

from personarig.errors import UserError
from personarig.store import crossing
from personarig.store.job import PARTIAL_FOLDER
from personarig.store.storage import Record, Store, read_record
from personarig.store.tasks import Task
from snakemake_executor_plugin_runpod.link import LinkError
from snakemake_executor_plugin_runpod.pod import Pod


class DiskFull(UserError):
    pass


class Returns:
    def __init__(self, store: Store, tasks: Sequence[Task], pod: Pod, scratch: Path) -> None:
        self.store, self.pod, self.folder = store, pod, scratch / "in"
        self.awaited = {task.memo: task for task in tasks}
        self._saved: dict[str, list[str]] = {}  # by memo, the files and times of the step that is here
        self._saving = threading.Thread()

    def collect(self, memo_files: list[str], saved_files: list[str]) -> None:
        """From the pod's lists of memos and of saved files with their times."""
        if ended := [memo for memo in self.awaited if f"{memo}.json" in memo_files]:
            self.close()
            self.pod.link.pull((f"memo/{memo}.json" for memo in ended), self.folder)
            for memo in ended:
                self._fetch(self.awaited[memo])
                del self.awaited[memo]
        for memo, task in self.awaited.items():
            files = sorted(name for name in saved_files if name.startswith(f"{PARTIAL_FOLDER}/{memo}/"))
            if files and files != self._saved.get(memo) and not self._saving.is_alive():
                self._saving = threading.Thread(target=self._fetch_step, args=(task, files), daemon=True)
                self._saving.start()

    def _record(self, task: Task) -> Record:
        path = self.folder / f"memo/{task.memo}.json"
        if not (record := read_record(path)) or not crossing.answers(record, task):
            path.unlink(missing_ok=True)
            raise LinkError(f"the record of {task.label} arrived damaged")
        return record

    def _fetch(self, task: Task) -> None:
        record = self._record(task)
        sizes = {entry["object"]: entry["size"] for entry in record["outputs"].values()}
        if sum(sizes.values()) > shutil.disk_usage(self.folder).free:
            raise DiskFull(
                f"The disk of {self.store.root} has no room for {task.label}. Free some, and run again."
            )
        self.pod.link.pull((f"objects/{name}" for name in sizes), self.folder)
        if not crossing.adopt(self.store, task, record, self.folder):
            raise LinkError(f"{task.label} arrived damaged")
        self.pod.objects.update(sizes)

    def _fetch_step(self, task: Task, files: list[str]) -> None:
        # Hard links hold one step's files together while training replaces them.
        snapshot = f"snapshot/{task.memo}"
        script = f"rm -rf snapshot && mkdir snapshot && cp -al {PARTIAL_FOLDER}/{task.memo} {snapshot}"
        with contextlib.suppress(LinkError, OSError):
            shutil.rmtree(self.folder / "snapshot", ignore_errors=True)
            self.pod.link.shell(script)
            self.pod.link.pull([f"{snapshot}/"], self.folder)
            crossing.adopt_partial(self.store, task, self.folder / snapshot)
            self._saved[task.memo] = files

    def close(self) -> None:
        """Drops a saved step that is still on its way."""
        while self._saving.is_alive():
            self.pod.link.interrupt(self._saving)
            self._saving.join(0.1)
