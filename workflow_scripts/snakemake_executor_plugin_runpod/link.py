"""SSH and rsync to one pod. It uses none of the user's SSH settings, keys or known hosts.

The rsync options are ones that macOS's old rsync has too."""

import contextlib
import os
import shlex
import signal
import subprocess
import threading
from collections.abc import Iterable
from pathlib import Path

from personarig.machines.launch import without_keys

HOME = "/var/tmp/personarig"  # on the pod; it is a store too
COMMAND_SECONDS = STALL_SECONDS = 120


class LinkError(Exception):
    pass


class Link:
    def __init__(self, address: dict[str, str], key: Path, known_hosts: Path) -> None:
        options = {
            "BatchMode": "yes",
            "IdentitiesOnly": "yes",
            "IdentityAgent": "none",
            "StrictHostKeyChecking": "accept-new",
            "UserKnownHostsFile": f'"{known_hosts}"',
            "GlobalKnownHostsFile": "/dev/null",
            "ConnectTimeout": "15",
            "ServerAliveInterval": "10",
            "LogLevel": "ERROR",
        }
        self._ssh = ["ssh", "-F", "/dev/null", "-i", str(key), "-p", str(address["port"])]
        self._ssh += ["-l", address["username"], *(f"-o{name}={value}" for name, value in options.items())]
        self._host = address["host"]
        self._running: dict[int, subprocess.Popen[bytes]] = {}  # by thread

    def _run(self, command: list[str], feed: str = "", timeout: float | None = None) -> bytes:
        pipe = subprocess.PIPE
        # In a session of its own, so that Ctrl-C lets the last finished cells come back.
        with subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=without_keys(), start_new_session=True
        ) as process:
            self._running[threading.get_ident()] = process
            try:
                output, errors = process.communicate(feed.encode(), timeout)
            except subprocess.TimeoutExpired:
                process.kill()
                raise LinkError(f"{command[0]} gave no answer in {timeout:g} seconds") from None
            finally:
                del self._running[threading.get_ident()]
        if process.returncode:
            cause = errors.decode(errors="replace").strip().partition("\n")[0]
            raise LinkError(cause or f"{command[0]} ended with status {process.returncode}")
        return output

    def shell(self, script: str, feed: str = "") -> bytes:
        """Runs in HOME. A secret goes in `feed`, which is the standard input, and never in the script."""
        command = f"cd {HOME} && bash -c {shlex.quote(script)}"
        return self._run([*self._ssh, "--", self._host, command], feed, COMMAND_SECONDS)

    def _rsync(self, *arguments: str, feed: str = "") -> None:
        self._run(
            ["rsync", "-rt", f"--timeout={STALL_SECONDS}", "-e", shlex.join(self._ssh), *arguments], feed
        )

    def push(self, folder: Path) -> None:
        """What its links point to. Names stand for content, so a file that the pod has is not sent."""
        self._rsync("--copy-links", "--ignore-existing", f"{folder.absolute()}/", f"{self._host}:{HOME}/")

    def pull(self, names: Iterable[str], folder: Path) -> None:
        listed = "".join(f"{name}\n" for name in names)
        self._rsync("--files-from=-", f"{self._host}:{HOME}/", f"{folder.absolute()}/", feed=listed)

    def interrupt(self, thread: threading.Thread | None = None) -> None:
        """Ends what that thread is waiting for, or what all are."""
        for owner, process in list(self._running.items()):
            if thread is None or owner == thread.ident:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGTERM)
