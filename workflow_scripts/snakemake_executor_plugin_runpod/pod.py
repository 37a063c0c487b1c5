"""One rented pod: asking for it, reaching it, and keeping its lease."""

import base64
import contextlib
import math
import threading
import time
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from personarig.errors import UserError
from snakemake_executor_plugin_runpod.api import KEY_VARIABLE, Api, NoAnswer, key_in
from snakemake_executor_plugin_runpod.link import HOME, Link, LinkError
from snakemake_executor_plugin_runpod.runs import Run
from snakemake_executor_plugin_runpod.settings import ExecutorSettings

WATCHDOG_KEY_VARIABLE = "RUNPOD_WATCHDOG_KEY"
RENEWALS_PER_LEASE = 20
VOLUME = "/workspace"


class PodLost(UserError):
    pass


@dataclass(frozen=True)
class Gpu:
    id: str
    memory: int  # GB
    price: float  # dollars an hour


def catalogue(api: Api) -> dict[str, Gpu]:
    return {
        one["id"]: Gpu(one["id"], one["memory"], one["price"]["secure"])
        for one in api.gpus()
        if one["secure"]
    }


def watchdog_key() -> str:
    if (key := key_in(WATCHDOG_KEY_VARIABLE)) and key == key_in(KEY_VARIABLE):
        raise UserError(f"{WATCHDOG_KEY_VARIABLE} is sent to pods, so it must not be your {KEY_VARIABLE}.")
    return key


def request(
    name: str, gpu: Gpu, run: Run, settings: ExecutorSettings, data_center: str | None
) -> dict[str, Any]:
    """RunPod shows `env` and `args` in clear, so neither holds a secret."""
    script = base64.b64encode(files(__package__).joinpath("boot.sh").read_bytes()).decode()
    public_key = run.key.with_suffix(".pub").read_text().strip()
    body: dict[str, Any] = {
        "name": name,
        "image": settings.image,
        "cloud": "SECURE",
        "gpu": {"id": gpu.id, "count": 1, "minCudaVersion": settings.min_cuda},
        "disk": settings.disk_gb,
        "ports": ["22/tcp"],
        "startSsh": True,
        "args": f"bash -c 'echo {script} | base64 -d > /tmp/boot.sh && exec bash /tmp/boot.sh'",
        "env": {
            "PUBLIC_KEY": public_key,
            "PERSONARIG_PUBLIC_KEY": public_key,  # RunPod may put the account's keys in the one above
            "PERSONARIG_HOME": HOME,
            "PERSONARIG_API_URL": settings.api_url.rstrip("/"),
            "PERSONARIG_LEASE_SECONDS": str(math.ceil(settings.lease_minutes * 60)),
            "PERSONARIG_DEADLINE": str(math.ceil(time.time() + settings.max_age_hours * 3600)),
        },
    }
    if settings.volume:
        body["env"]["HF_HOME"] = f"{VOLUME}/.cache/huggingface"
        body["mounts"] = {"network": [{"volumeId": settings.volume, "path": VOLUME}]}
        body["dataCenterIds"] = [data_center]
    return body


class Pod:
    """Times are the wall clock's, which goes on while a laptop sleeps, as the bill does."""

    def __init__(self, described: dict[str, Any], gpu: Gpu, asked_at: float) -> None:
        self.id, self.name, self.gpu = described["id"], described["name"], gpu
        self.price: float = described.get("cost") or gpu.price
        self.rented_at, self.deleted_at = asked_at, math.inf
        self.renewed_at = self.lease_ends = math.inf
        self.idle_since, self.has_job = math.inf, False
        self.objects: set[str] = set()  # that it is known to hold
        self.cause = ""  # why it was given up
        self.given_up = threading.Event()
        self.link: Link

    @property
    def age_hours(self) -> float:
        return (time.time() - self.rented_at) / 3600

    @property
    def billed_hours(self) -> float:
        """Past its lease, a pod is taken to have deleted itself until RunPod says otherwise."""
        end = self.deleted_at if self.deleted_at < math.inf else min(time.time(), self.lease_ends)
        return (end - self.rented_at) / 3600

    def give_up(self, cause: str) -> None:
        """Its lease is renewed no more, so it ends even if the head cannot delete it."""
        self.cause = self.cause or cause
        self.given_up.set()
        if hasattr(self, "link"):
            self.link.interrupt()

    def check(self, api: Api) -> dict[str, Any]:
        """RunPod's description of it, or an empty one if RunPod does not answer."""
        if self.given_up.is_set():
            raise PodLost(self.cause)
        try:
            described = api.pod(self.id)
        except NoAnswer:
            return {}
        if not described or described["status"] in ("EXITED", "ERROR"):
            raise PodLost(f"RunPod says that it is {described['status'] if described else 'gone'}")
        self.price = described.get("cost") or self.price
        return described

    def connect(self, api: Api, run: Run, settings: ExecutorSettings) -> None:
        trouble = "it got no address"
        while self.age_hours * 60 < settings.boot_minutes:
            if address := (self.check(api).get("ssh") or {}).get("direct"):
                self.link = Link(address, run.key, run.folder / f"{self.name}.hosts")
                try:
                    self.link.shell("touch lease && umask 077 && cat > watchdog_key", watchdog_key())
                    return
                except LinkError as error:
                    trouble = str(error)
            self.given_up.wait(settings.poll_seconds)
        raise PodLost(f"its SSH did not answer within runpod-boot-minutes ({trouble})")

    def keep_lease(self, settings: ExecutorSettings) -> None:
        def note_renewal() -> None:
            self.renewed_at = time.time()
            self.lease_ends = self.renewed_at + settings.lease_minutes * 60

        def renew() -> None:
            while not self.given_up.wait(settings.lease_minutes * 60 / RENEWALS_PER_LEASE):
                with contextlib.suppress(LinkError):
                    self.link.shell("touch lease")
                    note_renewal()

        note_renewal()
        threading.Thread(target=renew, daemon=True).start()
