"""List personarig's pods, delete those that dead runs left behind, or test that a pod deletes itself.

`check` rents the cheapest GPU for a few minutes."""

import argparse
from dataclasses import fields
from pathlib import Path
from typing import Any

import yaml

from personarig.errors import UserError
from personarig.locations import WORKFLOW
from snakemake_executor_plugin_runpod import runs
from snakemake_executor_plugin_runpod.api import Api
from snakemake_executor_plugin_runpod.check import check_self_deletion
from snakemake_executor_plugin_runpod.settings import ExecutorSettings


def _settings(profile: Path) -> ExecutorSettings:
    path = (profile if profile.is_dir() else WORKFLOW / "profiles" / profile) / "config.yaml"
    try:
        written = yaml.safe_load(path.read_bytes()) or {}
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}") from None
    given = {one: written.get(f"runpod-{one.name.replace('_', '-')}") for one in fields(ExecutorSettings)}
    values: dict[str, Any] = {
        one.name: float(v) if one.type is float else v for one, v in given.items() if v is not None
    }
    (settings := ExecutorSettings(**values)).check()
    return settings


def _owner(run: runs.Run) -> str:
    if run.project is None:
        return "started from another machine"
    return f"{'a live run' if run.is_live else 'LEFT BEHIND by a run'} in {run.project}"


def _list(api: Api) -> None:
    pods = api.pods()
    ours = [(pod, run) for pod in pods if (run := runs.Run.of(pod))]
    for pod, run in ours:
        bill = f"${pod['cost']:.2f} an hour since {pod['createdAt']}"
        print(pod["name"], pod["status"], bill, _owner(run), sep="  ")
    print(f"personarig made {len(ours)} of the account's {len(pods)} pods.")


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    parser.add_argument("action", choices=["list", "clean", "check"])
    parser.add_argument(
        "--everywhere", action="store_true", help="clean up after runs in any folder, not just this"
    )
    parser.add_argument("--profile", type=Path, default=Path("runpod"), help="whose settings to use")
    arguments = parser.parse_args(words)
    settings = _settings(arguments.profile)
    if arguments.action == "check":
        return check_self_deletion(settings, lambda line: print(line, flush=True))
    api = Api(settings.api_url)
    if arguments.action == "clean" and not runs.clean(
        runs.abandoned(everywhere=arguments.everywhere), api, print
    ):
        print("There was nothing to delete.")
    return _list(api)
