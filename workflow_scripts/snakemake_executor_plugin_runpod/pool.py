"""Warm pods for jobs to take and give back, and a keeper that deletes each as soon as it should go."""

import atexit
import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Collection, Iterator

from wakepy import keep

from personarig.errors import UserError
from personarig.schema import nearest
from snakemake_executor_plugin_runpod import runs
from snakemake_executor_plugin_runpod.api import Api, Refused
from snakemake_executor_plugin_runpod.link import LinkError
from snakemake_executor_plugin_runpod.pod import Gpu, Pod, catalogue
from snakemake_executor_plugin_runpod.rental import Rental
from snakemake_executor_plugin_runpod.settings import ExecutorSettings

GRACE_SECONDS = 60  # after a stop, for finished cells to come back
POLLS_BETWEEN_ASKING = 6
MAX_REJECTED = 3  # in a row; or a wrong image would be paid for again and again
TICK_SECONDS = 0.2


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    earlier = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, earlier)


class Pool:
    """Snakemake's `gpu` resource limits the jobs, and so the pods."""

    def __init__(self, settings: ExecutorSettings, say: Callable[[str], None]) -> None:
        self.settings, self.say = settings, say
        self.stopped, self.cause, self._stopped_at = threading.Event(), "", math.inf
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._rejected_in_a_row = 0
        self.rental: Rental

    def sweep(self) -> None:
        if earlier := runs.abandoned():
            runs.clean(earlier, Api(self.settings.api_url), self.say)

    def open(self, gpu_gb: int) -> None:
        """Checks the settings and the key, and states the prices. Rents nothing."""
        self.settings.check()
        api = Api(self.settings.api_url)
        self.gpus = self._suitable(catalogue(api), gpu_gb)
        self.rental = Rental(api, self.settings, self.say)
        atexit.register(self.close)
        self._keeper = threading.Thread(target=self._keep, daemon=True)
        self._keeper.start()
        prices = ", or else ".join(f"{gpu.id} at ${gpu.price:.2f}" for gpu in self.gpus)
        self.say(f"RunPod, per hour: {prices}. This run stops at ${self.settings.spending_cap:g}.")

    def _suitable(self, offered: dict[str, Gpu], gpu_gb: int) -> list[Gpu]:
        names = [name.strip() for name in self.settings.gpu_types.split(",") if name.strip()]
        for name in (name for name in names if name not in offered):
            self.say(f"runpod-gpu-types: RunPod's secure cloud has no '{name}'; {nearest(name, offered)}.")
        if gpus := [offered[name] for name in names if name in offered and offered[name].memory >= gpu_gb]:
            return gpus
        raise UserError(
            f"The model needs {gpu_gb} GB, and RunPod offers none of runpod-gpu-types with that much."
        )

    def stop(self, cause: str) -> UserError:
        """Nothing more is rented in this run, and its jobs end. Returns the error to raise."""
        with self._lock:
            self.cause, self._stopped_at = self.cause or cause, min(self._stopped_at, time.time())
        self.stopped.set()
        return UserError(self.cause)

    def take(self, objects: Collection[str]) -> Pod:
        """An idle pod, or else a new one. `objects` are those that the job will send."""
        patience, next_ask, told = time.time() + self.settings.capacity_minutes * 60, 0.0, False
        while not self.stopped.is_set():
            if pod := self._idle_pod(objects):
                return pod
            if time.time() > next_ask:
                if pod := self._rent():
                    if self._boots(pod):
                        return pod
                    patience = time.time() + self.settings.capacity_minutes * 60
                    continue
                refusals = "; ".join(f"{gpu}: {why}" for gpu, why in self.rental.refusals.items())
                busy = any(not pod.cause for pod in self.rental.billing)  # and so will come free
                if time.time() > patience and not busy:
                    raise self.stop(f"RunPod had no GPU within runpod-capacity-minutes. {refusals}")
                if not told and refusals:
                    self.say(f"No GPU is free, so this keeps asking. {refusals}")
                next_ask, told = time.time() + POLLS_BETWEEN_ASKING * self.settings.poll_seconds, True
            self.stopped.wait(TICK_SECONDS)
        raise UserError(self.cause)

    def _idle_pod(self, objects: Collection[str]) -> Pod | None:
        while True:
            with self._lock:
                idle = [pod for pod in self.rental.billing if pod.idle_since < math.inf and not pod.cause]
                if not idle:
                    return None
                pod = max(idle, key=lambda one: len(one.objects.intersection(objects)))
                pod.idle_since = math.inf
            try:
                pod.link.shell("true")
                return pod
            except LinkError as error:
                pod.give_up(f"it stopped answering ({error})")

    def _rent(self) -> Pod | None:
        try:
            return self.rental.rent(self.gpus, wanted=lambda: not self.stopped.is_set())
        except Refused as refusal:
            raise self.stop(str(refusal)) from None

    def _boots(self, pod: Pod) -> bool:
        try:
            pod.connect(self.rental.api, self.rental.run, self.settings)
        except UserError as error:
            self.reject(pod, str(error))
            return False
        pod.keep_lease(self.settings)
        return True

    def give_back(self, pod: Pod) -> None:
        pod.idle_since, self._rejected_in_a_row = time.time(), 0

    def reject(self, pod: Pod, cause: str) -> None:
        pod.give_up(cause)
        self._rejected_in_a_row += 1
        if self._rejected_in_a_row >= MAX_REJECTED:
            self.stop(f"{MAX_REJECTED} pods in a row were of no use, the last because {cause}.")

    def _overdue(self, pod: Pod) -> str | None:
        now, settings = time.time(), self.settings
        if now - pod.idle_since > settings.idle_minutes * 60:
            return "it was idle"
        if pod.age_hours > settings.max_age_hours:
            return "it reached runpod-max-age-hours"
        if self.stopped.is_set() and (not pod.has_job or now - self._stopped_at > GRACE_SECONDS):
            return "the run ended"
        return None

    def _tend(self, ask_for_latecomers: bool) -> None:
        if self.rental.dollars >= (cap := self.settings.spending_cap):
            self.stop(f"Pods have cost the ${cap:g} of runpod-spending-cap. Run again to go on from here.")
        with self._lock:
            for pod in self.rental.billing:
                if cause := self._overdue(pod):
                    pod.give_up(cause)
        for pod in (pod for pod in self.rental.billing if pod.cause):
            with self._trying_again():
                self.rental.delete(pod)
                self.say(f"Deleted {pod.name} after {pod.billed_hours * 60:.0f} minutes: {pod.cause}.")
        if ask_for_latecomers:
            self.rental.find_latecomers()

    @contextlib.contextmanager
    def _trying_again(self) -> Iterator[None]:
        """The keeper must outlive any fault, as it ends the billing."""
        try:
            yield
        except Exception as error:
            self.say(f"{error} This is tried again.")
            self._closed.wait(self.settings.poll_seconds)

    def _keep(self) -> None:
        awake, is_awake, next_look = contextlib.ExitStack(), False, 0.0
        with awake:
            while not self._closed.wait(TICK_SECONDS):
                with self._trying_again():
                    if due := time.time() > next_look:
                        next_look = time.time() + POLLS_BETWEEN_ASKING * self.settings.poll_seconds
                    self._tend(ask_for_latecomers=due)
                    if is_awake != bool(self.rental.billing):
                        awake.close()
                        if is_awake := not is_awake:
                            awake.enter_context(keep.running(on_fail="pass"))  # a server has no such switch

    def close(self) -> None:
        """A second Ctrl-C cuts short the wait for finished cells, and nothing interrupts the deleting."""
        if not hasattr(self, "rental") or self._closed.is_set():
            return
        self.stop("The run was stopped.")
        with contextlib.suppress(KeyboardInterrupt):
            while (
                self.rental.billing or self.rental.is_asking
            ) and time.time() - self._stopped_at < GRACE_SECONDS:
                time.sleep(TICK_SECONDS)
        with _uninterrupted():
            self._closed.set()
            self._keeper.join(GRACE_SECONDS)
            self.rental.end()
