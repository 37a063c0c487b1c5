"""The pods of one run as RunPod sees them: renting without ever renting twice, deleting, and the bill."""

import itertools
import math
import shutil
import time
from collections.abc import Callable, Sequence

from personarig.errors import UserError
from snakemake_executor_plugin_runpod.api import Api, NoAnswer, Refused
from snakemake_executor_plugin_runpod.pod import Gpu, Pod, request, watchdog_key
from snakemake_executor_plugin_runpod.runs import Run, pods_of
from snakemake_executor_plugin_runpod.settings import ExecutorSettings

LOOKS_AFTER_NO_ANSWER = 3
NO_STOCK_OR_ACCESS = (400, 403)  # 400 is also a broken rule, which only its text tells apart


class Rental:
    def __init__(self, api: Api, settings: ExecutorSettings, say: Callable[[str], None]) -> None:
        if lacking := [program for program in ("ssh", "ssh-keygen", "rsync") if not shutil.which(program)]:
            raise UserError(f"Pods are reached by SSH and rsync, and this machine has no `{lacking[0]}`.")
        watchdog_key()
        self.api, self.settings, self.say = api, settings, say
        self._data_center = api.data_center(settings.volume) if settings.volume else None
        self.run = Run.begin()
        self.pods: list[Pod] = []
        self.refusals: dict[str, str] = {}  # the last, by GPU type
        self._numbers = itertools.count()
        self._under_way: set[str] = set()  # names
        self._unconfirmed: dict[str, tuple[Gpu, float]] = {}  # asked for, and neither refused nor found

    @property
    def billing(self) -> list[Pod]:
        return [pod for pod in self.pods if pod.deleted_at == math.inf]

    @property
    def dollars(self) -> float:
        return sum(pod.price * pod.billed_hours for pod in self.pods)

    @property
    def is_asking(self) -> bool:
        return bool(self._under_way)

    def rent(self, gpus: Sequence[Gpu], wanted: Callable[[], bool] = lambda: True) -> Pod | None:
        """Asks once for each type, until one is free."""
        for gpu in itertools.takewhile(lambda _: wanted(), gpus):
            name = self.run.pod_name(next(self._numbers))
            self._under_way.add(name)
            self._unconfirmed[name] = (gpu, time.time())
            try:
                pod = self._confirm(
                    self.api.create(request(name, gpu, self.run, self.settings, self._data_center))
                )
                self.say(f"Rented {pod.name}: one {gpu.id} at ${pod.price:.2f} an hour.")
                return pod
            except Refused as refusal:
                del self._unconfirmed[name]
                if refusal.status not in NO_STOCK_OR_ACCESS:
                    raise
                self.refusals[gpu.id] = refusal.detail
            except NoAnswer as error:
                self.refusals[gpu.id] = str(error)
                return self._look_for(name)
            finally:
                self._under_way.discard(name)
        return None

    def _confirm(self, described: dict) -> Pod:
        self.pods.append(pod := Pod(described, *self._unconfirmed.pop(described["name"])))
        return pod

    def _look_for(self, name: str) -> Pod | None:
        for _ in range(LOOKS_AFTER_NO_ANSWER):
            time.sleep(self.settings.poll_seconds)
            try:
                found = [one for one in self.api.pods() if one["name"] == name]
            except NoAnswer:
                break
            if found:
                pod = self._confirm(found[0])
                self.say(f"RunPod's answer was lost, but it made {name}, at ${pod.price:.2f} an hour.")
                return pod
        return None

    def find_latecomers(self) -> None:
        """Gives up any pod that has appeared since the search for it ended."""
        if late := self._unconfirmed.keys() - self._under_way:
            for described in (one for one in pods_of([self.run], self.api) if one["name"] in late):
                self._confirm(described).give_up("it appeared after another was asked for")

    def delete(self, pod: Pod) -> None:
        was_there = self.api.delete(pod.id)
        pod.deleted_at = time.time() if was_there else min(time.time(), pod.lease_ends)

    def end(self) -> None:
        """Deletes whatever is left, and says what the run cost. It prints last, as printing can fail."""
        for pod in self.billing:
            pod.give_up("the run ended")
        problems = []
        try:
            self.find_latecomers()
        except UserError as error:
            problems.append(f"A pod that was asked for may exist. {error}")
        for pod in self.billing:
            try:
                self.delete(pod)
            except UserError as error:
                problems.append(
                    f"{pod.name} COULD NOT BE DELETED, and bills ${pod.price:.2f} an hour. {error}"
                )
        self.run.end(settled=not self.billing and not self._unconfirmed)
        hours = sum(pod.billed_hours for pod in self.pods)
        self.say(f"RunPod: {len(self.pods)} rented, {hours:.2f} GPU-hours, about ${self.dollars:.2f}.")
        if problems:
            self.say("\n".join([*problems, "Run `personarig pods clean` here, or use RunPod's console."]))
