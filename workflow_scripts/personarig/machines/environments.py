"""A Python that has an environment's packages. It is built once per machine, by uv, under a lock.

An environment is a file of `name==version` lines. The `.lock` beside it pins all that those need."""

import fcntl
import hashlib
import importlib.metadata
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

from personarig.errors import UserError

CACHE_VARIABLE = "PERSONARIG_CACHE"


def files_of(environment: Path) -> list[Path]:
    return [environment, environment.with_suffix(".lock")]


def pins(path: Path) -> dict[str, str]:
    return dict(re.findall(r"^([\w.-]+)==(\S+)", path.read_text(), re.M))


def own_python(name: str) -> str | None:
    """The user's replacement for an environment, such as a site's own build of vLLM."""
    return os.environ.get(f"PERSONARIG_{name.upper()}_PYTHON")


def _installed_here(name: str, version: str, for_gpu: bool) -> bool:
    try:
        release, _, build = importlib.metadata.version(name).partition("+")
    except importlib.metadata.PackageNotFoundError:
        return False
    return release == version and not (for_gpu and build == "cpu")


def _build(environment: Path, folder: Path) -> None:
    if not (uv := shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv")):
        raise UserError(f"The environment '{environment.stem}' is built by uv, which this machine lacks.")
    print(f"  Building the environment '{environment.stem}' in {folder}", file=sys.stderr, flush=True)
    shutil.rmtree(folder, ignore_errors=True)  # what a killed build left
    requirements, lock = (path.name for path in files_of(environment))  # uv splits these options at spaces
    for arguments in (
        ["venv", "--no-project", "--python", sys.executable, str(folder)],
        ["pip", "install", "--python", str(folder), "--compile-bytecode", "-r", requirements, "-c", lock],
    ):
        if subprocess.run([uv, "--quiet", *arguments], cwd=environment.parent).returncode:
            raise UserError(
                f"uv could not build the environment '{environment.stem}'; its message is above. If this "
                "machine has no network, run `personarig prepare` on one that has and shares its home folder."
            )


def python_for(environment: Path, *, for_gpu: bool) -> str:
    """The running Python, if it has every package at its version. Otherwise one that is built for them."""
    if own := own_python(environment.stem):
        return own
    if all(_installed_here(name, version, for_gpu) for name, version in pins(environment).items()):
        return sys.executable
    parts = [platform.python_version(), platform.machine(), *map(Path.read_text, files_of(environment))]
    cache = Path(os.environ.get(CACHE_VARIABLE) or Path.home() / ".cache/personarig").absolute()
    folder = cache / "envs" / f"{environment.stem}-{hashlib.sha256(repr(parts).encode()).hexdigest()[:16]}"
    python, ready = folder / "bin/python", folder / "ready"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (ready.exists() and python.exists()):
            _build(environment, folder)
            ready.touch()
    return str(python)
