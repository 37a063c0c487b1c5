"""What the tests of both remote profiles share."""

import json
import shutil
import zipfile
from pathlib import Path

import filelock
import yaml

from fake_runpod import KEY, WATCHDOG_KEY
from personarig.store.files import members
from projects import ROOT

SECRETS = {"RUNPOD_API_KEY": KEY, "ANTHROPIC_API_KEY": "sk-ant-judge-secret", "HF_TOKEN": "hf_hub_secret"}


def set_profile(project, name, **settings):
    """The shipped profile, with these settings changed."""
    if not (project / name).exists():
        shutil.copytree(ROOT / "profiles" / name, project / name)
    path = project / name / "config.yaml"
    changes = {key.replace("_", "-"): value for key, value in settings.items()}
    path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | changes))


def use_fake(project, runpod, **settings):
    assert runpod.url.startswith("http://127.0.0.1:")
    quick = {"api_url": runpod.url, "poll_seconds": 0.2} | settings
    set_profile(project, "runpod", **{f"runpod_{name}": value for name, value in quick.items()})
    project.env |= SECRETS | {"XDG_STATE_HOME": str(runpod.folder / "state")}


def small_environment(toy, wheels, seen_as=None):
    """Gives the toy an environment that no Python has. Returns the variables for uv to build it offline."""
    wheels.mkdir(parents=True)
    with zipfile.ZipFile(wheels / "toy_tools-1.0-py3-none-any.whl", "w") as wheel:
        for path in Path(filelock.__file__).parent.rglob("*.py"):  # all that the store needs
            wheel.write(path, path.relative_to(Path(filelock.__file__).parents[1]))
        wheel.writestr("toy_tools.py", "")
        wheel.writestr(
            "toy_tools-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: toy-tools\nVersion: 1.0\n"
        )
        wheel.writestr(
            "toy_tools-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr("toy_tools-1.0.dist-info/RECORD", "")
    for name in ("environment.txt", "environment.lock"):
        (toy / name).write_text("toy-tools==1.0\n")
    toy.edit("toy/train.py", "    called(", "    import toy_tools\n    called(")
    return {"UV_OFFLINE": "1", "UV_NO_CACHE": "1", "UV_FIND_LINKS": seen_as or str(wheels)}


def assert_no_secret_in(*texts_or_folders):
    secrets = [secret.encode() for secret in (*SECRETS.values(), WATCHDOG_KEY)]
    for place in texts_or_folders:
        files = [] if isinstance(place, str) else [path for path in place.rglob("*") if path.is_file()]
        for name, content in (
            [("output", place.encode())]
            if isinstance(place, str)
            else ((p, p.read_bytes()) for p in files if p.name != "watchdog_key")
        ):
            assert not any(secret in content for secret in secrets), name


def assert_same_results(project, local):
    """Every cell has the same key, and every one but the report, which states times, the same bytes."""
    stores = [one / "results/store" for one in (project, local)]
    ours, theirs = (json.loads((store / "views/tiny.json").read_text())["cells"] for store in stores)
    assert ours == theirs
    for label, address in ours.items():
        made = [json.loads((store / f"manifests/{address}.json").read_text())["outputs"] for store in stores]
        assert made[0] == made[1] or label.startswith("report/"), label
    assert members(project / "results/tiny").keys() == members(local.view).keys()
    assert "Nothing to be done" in project.run("all", "-n", HF_HUB_OFFLINE="1")
