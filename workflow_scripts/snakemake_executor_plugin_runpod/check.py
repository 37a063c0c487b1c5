"""The live test of the last defence: does a pod that hears nothing from the head delete itself?"""

import dataclasses
import time
from collections.abc import Callable

from personarig.errors import UserError
from snakemake_executor_plugin_runpod.api import Api
from snakemake_executor_plugin_runpod.pod import WATCHDOG_KEY_VARIABLE, PodLost, catalogue
from snakemake_executor_plugin_runpod.rental import Rental
from snakemake_executor_plugin_runpod.settings import ExecutorSettings

LEASE_MINUTES, LEASES_TO_WAIT, CHEAPEST = 2.0, 3, 10


def check_self_deletion(settings: ExecutorSettings, say: Callable[[str], None]) -> None:
    lease = min(settings.lease_minutes, LEASE_MINUTES)
    settings = dataclasses.replace(settings, lease_minutes=lease, volume="")
    api = Api(settings.api_url)
    gpus = sorted((gpu for gpu in catalogue(api).values() if gpu.price), key=lambda gpu: gpu.price)
    rental = Rental(api, settings, say)
    try:
        if not (pod := rental.rent(gpus[:CHEAPEST])):
            raise UserError(f"None of the cheapest GPUs is free, so nothing was tested: {rental.refusals}")
        try:
            pod.connect(api, rental.run, settings)
        except PodLost as loss:
            raise UserError(f"Nothing was tested, as the pod did not start: {loss}.") from None
        say(f"SSH answers. The lease of {lease * 60:.0f} seconds is now left to run out.")
        deadline = time.time() + LEASES_TO_WAIT * lease * 60
        while (described := api.pod(pod.id)) and described["status"] != "EXITED" and time.time() < deadline:
            time.sleep(settings.poll_seconds)
    finally:
        rental.end()
    if described:
        did = "only stopped itself" if described["status"] == "EXITED" else "kept running"
        raise UserError(
            f"FAILED: the pod {did}. If the head dies, pods will stay until you run `personarig pods clean`. "
            f"Set {WATCHDOG_KEY_VARIABLE} to a second key that may delete pods, and check again."
        )
    say("Passed: the pod deleted itself.")
