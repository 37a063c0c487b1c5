"""One Snakemake job on a pod: send what its missing cells read, start them, and fetch each as it ends."""

import contextlib
import shlex
import sys
import threading
import time
import uuid
from pathlib import Path
from typing import Any

from personarig.errors import UserError
from personarig.machines.environments import CACHE_VARIABLE, files_of
from personarig.machines.launch import NEEDS_GPU
from personarig.store import crossing
from personarig.store.batch import PinnedBatch, describe_failure, pinned
from personarig.store.files import read_json, write_json
from personarig.store.storage import Store
from personarig.store.tasks import Task
from snakemake_executor_plugin_runpod.link import HOME, LinkError
from snakemake_executor_plugin_runpod.pod import RENEWALS_PER_LEASE, Pod, PodLost
from snakemake_executor_plugin_runpod.pool import Pool
from snakemake_executor_plugin_runpod.returns import DiskFull, Returns

# The thread count is set because a container sees all of its host's cores.
RUN = """
source ./variables
export {needs_gpu}=${{{needs_gpu}:-1}}
export PYTHONPATH={home}/{job}/code HF_TOKEN_PATH={home}/hub_token {cache}={home}/cache
unset OMP_NUM_THREADS && cores=$(nproc) && export OMP_NUM_THREADS=$((cores < {threads} ? cores : {threads}))
python3 -m personarig.machines.launch {job}/{environment} {job}/code -m personarig.store . serve {job}/{tasks}
echo $? > {job}/exit
"""
# Detached, so that a broken connection ends nothing. A second try starts nothing.
START = """
umask 077 && cat > hub_token
[ -e {job}/pid ] || {{ setsid bash {job}/run.sh > {job}/log 2>&1 < /dev/null & echo $! > {job}/pid; }}
"""
# The state comes first, so that the lists after an end are complete.
LOOK = """
kill -0 $(cat {job}/pid) 2>/dev/null && [ ! -s {job}/exit ] && echo running || echo $(cat {job}/exit)
echo $(ls memo 2>/dev/null)
echo $(find partial -type f -name '*.safetensors' -printf '%p:%T@ ' 2>/dev/null)
tail -c +{offset} {job}/log
"""


def _hub_token(repositories: list[str]) -> str:
    """The user's token leaves this machine only for a model that cannot be read without it."""
    import huggingface_hub

    if token := repositories and huggingface_hub.get_token():
        try:
            for repository in repositories:
                huggingface_hub.auth_check(repository.partition("@")[0], token=False)
        except huggingface_hub.errors.RepositoryNotFoundError:  # gated ones too
            return token
    return ""


class RemoteBatch(threading.Thread):
    def __init__(self, job: Any, pool: Pool) -> None:
        super().__init__(daemon=True)
        self.pool, self.settings, self.failure = pool, pool.settings, ""
        self.rule, self.job_file = job.name, Path(job.params.get("job") or "")
        self.threads, self.minutes = job.threads, job.resources.get("runtime", float("inf"))
        self.is_first_try = job.attempt == 1
        self.logs = [Path(log) for log in job.log]
        self.folder = f"jobs/{uuid.uuid4().hex}"  # on the pod

    def run(self) -> None:
        try:
            self._run()
        except Exception as error:
            self.failure = describe_failure(error)
            self._log(f"{self.failure}\n".encode())

    def _log(self, text: bytes) -> None:
        for log in self.logs:
            log.parent.mkdir(parents=True, exist_ok=True)
            with log.open("ab") as file:
                file.write(text)
        sys.stderr.buffer.write(text)
        sys.stderr.flush()

    def _run(self) -> None:
        if not self.job_file.name.endswith(".model.json"):
            raise UserError(f"Only `_batch` rules can run on a pod. Give {self.rule} `localrule: True`.")
        store, batch = Store(self.job_file.parents[2]), PinnedBatch(**pinned(self.job_file))
        if not (tasks := batch.missing(store)):
            return
        with store.scratch(f"pod-{Path(self.folder).name}") as scratch:
            self._stage(store, tasks, Path(batch.environment), scratch / "out")
            token = _hub_token(list(batch.repositories))
            objects = {path.name for path in scratch.glob("out/objects/*")}
            pod = self.pool.take(objects)
            try:
                with contextlib.closing(Returns(store, tasks, pod, scratch)) as returns:
                    self._serve(pod, returns, scratch, token)
            except DiskFull as full:
                raise self.pool.stop(str(full)) from None
            except PodLost as loss:
                pod.give_up(str(loss))
                raise UserError(self.pool.cause or f"{pod.name} was given up: {loss}.") from None
            except Exception:
                self.pool.reject(pod, "its job failed")  # the next try gets a sound machine
                raise
            finally:
                pod.has_job = False
            pod.objects |= objects
            self.pool.give_back(pod)

    def _stage(self, store: Store, tasks: list[Task], environment: Path, folder: Path) -> None:
        crossing.outgoing(store, tasks, folder, self.folder)
        crossing.link_all({path.name: path for path in files_of(environment)}, folder / self.folder)
        names = {"environment": shlex.quote(environment.name), "tasks": crossing.TASKS_FILE}
        names |= {"cache": CACHE_VARIABLE, "needs_gpu": NEEDS_GPU}
        script = RUN.format(job=self.folder, home=HOME, threads=self.threads, **names)
        (folder / self.folder / "run.sh").write_text(script)

    def _serve(self, pod: Pod, returns: Returns, scratch: Path, token: str) -> None:
        """Each step is tried again after a broken connection, until a lease's worth of tries has failed."""
        started, state, offset = 0.0, "", 1
        failures: set[tuple[int, float]] = (
            set()
        )  # one for each renewal of the lease, by the cells still awaited
        while True:
            ending = self.pool.stopped.is_set()
            try:
                if not started and not ending:
                    pod.link.push(scratch / "out")
                    pod.link.shell(START.format(job=self.folder), token)
                    started, pod.has_job = time.time(), True
                if started:
                    *lines, log = pod.link.shell(LOOK.format(job=self.folder, offset=offset)).split(b"\n", 3)
                    state, memos, saved = (line.decode() for line in lines)
                    self._log(log)
                    offset += len(log)
                    returns.collect(memos.split(), saved.split())
                    if state != "running":
                        return self._conclude(pod, state, returns, scratch)
                failures.clear()
            except LinkError as error:
                pod.check(self.pool.rental.api)
                failures.add((left := len(returns.awaited), pod.renewed_at))
                if (
                    time.time() > pod.lease_ends
                    or sum(one == left for one, _ in failures) > RENEWALS_PER_LEASE
                ):
                    raise PodLost(f"it could not be reached ({error})") from None
            if ending:
                raise PodLost("the run ended")
            if started and time.time() - started > self.minutes * 60 and state == "running":
                raise PodLost(f"its job passed the limit of {self.minutes} minutes")
            self.pool.stopped.wait(self.settings.poll_seconds)

    def _conclude(self, pod: Pod, state: str, returns: Returns, scratch: Path) -> None:
        if state != "0":
            raise UserError(f"The job on {pod.name} ended with status {state or 'unknown'}; see its log.")
        if failures := [f"{self.folder}/{memo}.failure" for memo in returns.awaited]:
            pod.link.pull(failures, scratch)
        for name in failures:  # each cell's own rule reports its cause
            write_json(self.job_file.with_name(Path(name).name), read_json(scratch / name))
        if failures and self.is_first_try:
            raise PodLost("a cell failed on it, and a broken card or a full disk would look the same")
