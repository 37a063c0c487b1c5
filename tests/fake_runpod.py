"""RunPod's REST API on loopback, as awkward as the real one.

A pod runs the request's own boot command, and so a real sshd, in namespaces that hide the project and end
all its processes when it is deleted."""

import itertools
import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import threading
from collections import defaultdict, deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from projects import ROOT

KEY, WATCHDOG_KEY = "rpa_account_secret", "rpa_watchdog_secret"
H100, NVL, SMALL = "NVIDIA H100 80GB HBM3", "NVIDIA H100 NVL", "NVIDIA RTX A4000"
GPUS = {
    H100: (80, 2.99),
    NVL: (94, 3.07),
    "NVIDIA H100 PCIe": (80, 2.39),
    "NVIDIA H200": (141, 3.59),
    SMALL: (16, 0.25),
}
FIELDS = {
    "name",
    "image",
    "cloud",
    "gpu",
    "disk",
    "ports",
    "startSsh",
    "env",
    "args",
    "dataCenterIds",
    "mounts",
}
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
PAGE = 2


def require_root_and(*programs):
    if os.geteuid():
        pytest.skip("needs root, for namespaces")
    for program in (name for name in programs if not shutil.which(name, path=SYSTEM_PATH)):
        assert not os.environ.get("CI"), f".ci/run must install {program}"
        pytest.skip(f"{program} is not installed; .ci/run lists the packages")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Refusal(Exception):
    def __init__(self, status, detail):
        self.status, self.detail = status, detail


class FakePod:
    def __init__(self, pod_id, body, folder, hidden, variables):
        self.id, self.body, self.folder, self.home = pod_id, body, folder, folder / "personarig"
        self.key, self.port, self.status, self.looks = f"rpa_only_{pod_id}", free_port(), "RUNNING", 0
        self.has_ssh, self.ended_by = not variables.pop("NO_SSH", None), None
        (folder / "python").mkdir(parents=True)
        (folder / "empty").touch()
        (folder / "driver").mkdir()
        (folder / "driver/nvidia-smi").write_text(
            '#!/bin/sh\n[ -z "$NO_GPU" ] && echo "0, GPU-0, 81559, 1"\n'
        )
        (folder / "driver/nvidia-smi").chmod(0o755)
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nPidFile none\n" if self.has_ssh else "Nonsense\n"
        )
        mounts = [
            ["--bind", sys.prefix, folder / "python"],  # stands for an image that has the pinned packages
            ["--bind", folder / "sshd_config", "/etc/ssh/sshd_config"],
            *(["--bind", folder / "empty", path] for path in Path.home().glob(".bashrc")),
            ["--rbind", folder, "/var/tmp"],
            *(["-t", "tmpfs", "none", path] for path in sorted({*hidden, Path("/tmp")}, reverse=True)),
        ]
        steps = [shlex.join(["mount", *map(str, arguments)]) for arguments in mounts]
        self._command = [
            *("unshare", "--mount", "--pid", "--kill-child", "--mount-proc", "sh", "-ec"),
            "; ".join([*steps, 'exec "$@"']),
            *("sh", *shlex.split(body["args"])),
        ]
        self._env = {
            "PATH": f"/var/tmp/python/bin:/var/tmp/driver:{SYSTEM_PATH}",
            "HOME": str(Path.home()),
            "HF_HUB_OFFLINE": "1",
            **{name: value for name, value in os.environ.items() if name in ("HF_HOME", "OMP_WAIT_POLICY")},
            **body["env"],
            "RUNPOD_POD_ID": pod_id,
            "RUNPOD_API_KEY": self.key,
            **variables,
        }
        self.starts = 0
        self._start()

    def _start(self):
        self.starts += 1
        with (self.folder / "container.log").open("a") as log:
            self._process = subprocess.Popen(self._command, env=self._env, cwd="/", stdout=log, stderr=log)

    def end(self, status, by):
        self.status, self.ended_by = status, by
        self._process.kill()
        self._process.wait()

    def described(self):
        if self.status == "RUNNING" and self._process.poll() is not None:
            self._start()  # and it bills on
        self.looks += 1
        direct = {"host": "127.0.0.1", "port": self.port, "username": "root"} if self.looks > 2 else None
        return {
            "id": self.id,
            "name": self.body["name"],
            "status": self.status if direct or self.status != "RUNNING" else "PROVISIONING",
            "cost": GPUS[self.body["gpu"]["id"]][1] * (self.status == "RUNNING"),
            "createdAt": "2027-01-01T00:00:00Z",
            "env": self.body["env"],
            "ssh": {"direct": direct},
        }

    def calls(self):
        log = self.home / "calls.log"
        return [line.split()[0] for line in log.read_text().splitlines()] if log.exists() else []


class FakeRunPod:
    """`faults[call]` lists what the next such calls get: a status or, for a creation, "lost" or "late"."""

    def __init__(self, folder, hidden=()):
        require_root_and("sshd", "rsync", "curl", "unshare")
        editable = (
            Path(line)
            for pth in Path(sys.prefix).glob("lib/*/site-packages/*personarig*.pth")
            for line in pth.read_text().split()
        )
        self.folder, self.hidden = folder, [path for path in (ROOT, *editable, *hidden) if path.is_dir()]
        self.made, self.bodies, self.requests = [], [], []
        self.faults, self.sold_out, self.pod_variables = defaultdict(deque), set(), defaultdict(dict)
        self.pod_key_may = {"DELETE", "POST"}
        self.unlisted, self.undeletable = set(), set()
        self.others = [
            {
                "id": f"other{number}",
                "name": name,
                "status": "RUNNING",
                "cost": 1.0,
                "createdAt": "2026-12-31T00:00:00Z",
            }
            for number, name in enumerate(["my-notebook", "personarig-0123456789ab-0", "personarig-by-hand"])
        ]
        self._lock, self._ids = threading.RLock(), itertools.count()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.url = f"http://127.0.0.1:{self._server.server_port}/v2"

    def __enter__(self):
        threading.Thread(
            target=self._server.serve_forever, kwargs={"poll_interval": 0.05}, daemon=True
        ).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        for pod in self.live:
            pod.end("TERMINATED", "the test")

    @property
    def live(self):
        return [pod for pod in self.made if pod.status != "TERMINATED"]

    def _create(self, body, fault):
        self.bodies.append(body)
        if body.keys() - FIELDS or body["gpu"].keys() - {"id", "count", "minCudaVersion"}:
            raise Refusal(422, "Request validation failed.")
        assert body["env"]["PERSONARIG_API_URL"] == self.url
        if body["gpu"]["id"] in self.sold_out:
            raise Refusal(400, "There are no instances currently available")
        number = next(self._ids)
        variables = self.pod_variables["all"] | self.pod_variables[number]
        self.made.append(
            pod := FakePod(f"pod{number}", body, self.folder / f"pod{number}", self.hidden, variables)
        )
        if fault == "late":
            self.unlisted.add(pod.id)
        if fault:
            raise Refusal(500, "internal error")
        return 201, pod.described()

    def _list(self, query):
        pods = [*self.others, *(pod.described() for pod in self.live if pod.id not in self.unlisted)]
        start = int(query.get("cursor", ["0"])[0])
        paging = {"hasNextPage": start + PAGE < len(pods), "nextCursor": str(start + PAGE)}
        return 200, {"pods": pods[start : start + PAGE], "pagination": paging}

    def _answer(self, method, address, key, body):
        _, _, kind, *rest = address.path.split("/")
        pod = next((one for one in self.live if rest[:1] == [one.id]), None)
        caller = "head" if key == KEY else "pod"
        if key not in (KEY, WATCHDOG_KEY):
            if not key.startswith("rpa_only_"):
                raise Refusal(401, "invalid key")
            if not pod or key != pod.key or method not in self.pod_key_may:
                raise Refusal(403, "access denied")
        call = {"POST": "action" if rest else "create", "DELETE": "delete", "GET": "get" if rest else "list"}[
            method
        ]
        call = call if kind == "pods" else kind
        self.requests.append(call)
        fault = self.faults[call].popleft() if self.faults[call] and caller == "head" else None
        if isinstance(fault, int):
            raise Refusal(
                fault, {402: "insufficient balance", 429: "rate limit exceeded"}.get(fault, "trouble")
            )
        if call == "catalog":
            return 200, {
                "gpus": [
                    {"id": name, "memory": memory, "secure": True, "price": {"secure": price, "community": 0}}
                    for name, (memory, price) in GPUS.items()
                ]
            }
        if call == "network-volumes" and rest == ["vol1"]:
            return 200, {"id": "vol1", "dataCenter": "EU-RO-1"}
        if call in ("create", "list"):
            return self._create(body, fault) if call == "create" else self._list(parse_qs(address.query))
        if call == "delete":
            self.others = [one for one in self.others if one["id"] != rest[0]]
        if not pod:
            raise Refusal(404, "resource not found")
        if call == "delete" and caller == "head" and pod.id in self.undeletable:
            raise Refusal(403, "access denied")
        if call == "get":
            return 200, pod.described()
        assert call == "delete" or body == {"action": "stop"}
        pod.end("TERMINATED" if call == "delete" else "EXITED", caller)
        return 204, None

    def _handler(fake):
        class Handler(BaseHTTPRequestHandler):
            def respond(self):
                body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
                key = self.headers.get("Authorization", "").removeprefix("Bearer ")
                try:
                    with fake._lock:
                        status, answer = fake._answer(self.command, urlsplit(self.path), key, body)
                except Refusal as refusal:
                    status, answer = (
                        refusal.status,
                        {"title": "Error", "status": refusal.status, "detail": refusal.detail},
                    )
                content = json.dumps(answer).encode() if answer else b""
                try:
                    self.send_response(status)
                    self.send_header(
                        "Content-Type", "application/problem+json" if status >= 400 else "application/json"
                    )
                    self.send_header("Content-Length", str(len(content)))
                    if status == 429:
                        self.send_header("Retry-After", "1")
                    self.end_headers()
                    self.wfile.write(content)
                except ConnectionError:  # a pod has deleted itself
                    pass

            do_GET = do_POST = do_DELETE = respond

            def log_message(self, *_):
                pass

        return Handler
