"""The profile's `runpod-` settings."""

from dataclasses import dataclass, field, fields
from typing import Any

from snakemake_interface_executor_plugins.settings import ExecutorSettingsBase


def _setting(default: Any, text: str) -> Any:
    return field(default=default, metadata={"help": text})


@dataclass
class ExecutorSettings(ExecutorSettingsBase):
    gpu_types: str = _setting("", "GPU types in order of preference, between commas")
    image: str = _setting("", "needs bash, curl, sshd, rsync, uv and Python 3.11 or later")
    volume: str = _setting("", "the id of a network volume, to keep downloaded models")
    disk_gb: int = _setting(150, "of each pod, for environments, the model and results")
    min_cuda: str = _setting("13.0", "the oldest driver that runs the torch of envs/")
    spending_cap: float = _setting(50.0, "US dollars for one run; at the cap every pod is deleted")
    max_age_hours: float = _setting(12.0, "a pod is deleted at this age, and its job goes on in a new one")
    idle_minutes: float = _setting(3.0, "a pod with no job is deleted after this long")
    lease_minutes: float = _setting(
        10.0, "a pod that has not heard from the head for this long deletes itself"
    )
    boot_minutes: float = _setting(15.0, "a pod whose SSH has not answered by then is replaced")
    capacity_minutes: float = _setting(30.0, "how long to keep asking when no GPU is free")
    poll_seconds: float = _setting(5.0, "between looks at a pod")
    api_url: str = _setting("https://api.runpod.io/v2", "of RunPod's REST API")

    def check(self) -> None:
        from personarig.errors import UserError

        for one in fields(self):
            name, value = f"runpod-{one.name.replace('_', '-')}", getattr(self, one.name)
            if one.type in (int, float) and not 0 < value < float("inf"):
                raise UserError(f"{name} must be a number above 0, not {value}.")
            if one.name in ("gpu_types", "image") and not value:
                raise UserError(f"{name} is not set. Use `--profile runpod`, which sets it.")
