"""A stateful stand-in for the Hub's upload API on loopback, for the real huggingface_hub to talk to."""

import base64
import hashlib
import json
import os
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import httpx2
import huggingface_hub
import yaml

TOKEN = "hf_fake0token0for0tests"
LARGE = (".parquet", ".png", ".safetensors")  # these go through LFS, as on the Hub
NAME = r"([\w.-]+/[\w.-]+?)"


def talk_only_to_the_fake():
    """From now on a request to any address but a loopback HF_ENDPOINT fails before it is sent."""
    port = urlsplit(os.environ["HF_ENDPOINT"]).port

    def check(request):
        assert (request.url.host, request.url.port) == ("127.0.0.1", port), request.url

    hooks = {"request": [check]}
    huggingface_hub.set_client_factory(lambda: httpx2.Client(event_hooks=hooks, trust_env=False))


@dataclass
class Repository:
    private: bool
    history: list = field(default_factory=lambda: [{".gitattributes": b"*.png filter=lfs\n"}])

    @property
    def files(self):
        return self.history[-1]

    @property
    def commit(self):
        return f"{len(self.history):040x}"

    def put(self, name, content):
        self.history.append({**self.files, name: content})


class RefusalError(Exception):
    """A status, a message and perhaps the Hub's error code."""


class FakeHubServer:
    def __init__(self):
        self.repositories = {}  # by (type, name)
        self.large = {}  # by SHA-256
        self.requests = []  # (method, path, body)
        self.refuse_commits = False
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.hub = self
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.server.shutdown()
        self.server.server_close()

    @property
    def writes(self):
        return [path for method, path, _ in self.requests if method in ("POST", "PUT")]

    def answer(self, method, path, body, authorization):
        self.requests.append((method, path, body))
        if method == "PUT":
            assert path == f"/large/{hashlib.sha256(body).hexdigest()}"
            self.large[path.removeprefix("/large/")] = body
            return {}, {}
        if authorization != f"Bearer {TOKEN}":
            raise RefusalError(401, "Invalid credentials in Authorization header")
        for pattern, action in {
            "POST /api/repos/create": self._create,
            "POST /api/validate-yaml": self._validate,
            rf"POST /(?:datasets/)?{NAME}\.git/info/lfs/objects/batch": self._batch,
            rf"(?:GET|HEAD) /(?:(dataset)s/)?{NAME}/resolve/\w+/(.+)": self._download,
            rf"GET /api/(\w+)s/{NAME}": self._info,
            rf"GET /api/(\w+)s/{NAME}/revision/main": self._info,
            rf"GET /api/(\w+)s/{NAME}/tree/\w+": self._tree,
            rf"POST /api/(\w+)s/{NAME}/preupload/main": self._preupload,
            rf"POST /api/(\w+)s/{NAME}/commit/main": self._commit,
        }.items():
            if route := re.fullmatch(pattern, f"{method} {path}"):
                answer = action(body, *route.groups())
                return answer if isinstance(answer, tuple) else (answer, {})
        raise RefusalError(400, f"The fake does not know {method} {path}")

    def _find(self, kind, name):
        if (kind or "model", name) not in self.repositories:
            raise RefusalError(404, "Repository not found", "RepoNotFound")
        return self.repositories[kind or "model", name]

    def _create(self, body):
        asked = json.loads(body)
        key = asked.get("type", "model"), f"{asked['organization']}/{asked['name']}"
        if key in self.repositories:
            raise RefusalError(409, "You already created this repo")
        self.repositories[key] = Repository(asked.get("visibility") == "private")
        return {"url": f"{self.url}/{'datasets/' * (key[0] == 'dataset')}{key[1]}"}

    def _validate(self, body):
        header = yaml.safe_load(json.loads(body)["content"].split("---\n")[1])
        if " " in header.get("license", ""):
            raise RefusalError(400, '"license" must be one of the known ids')
        return {}

    def _info(self, body, kind, name):
        repository = self._find(kind, name)
        return {"id": name, "sha": repository.commit, "private": repository.private}

    def _tree(self, body, kind, name):
        files = self._find(kind, name).files
        return [{"type": "file", "path": path, "size": len(files[path]), "oid": "0"} for path in files]

    def _download(self, body, kind, name, path):
        repository = self._find(kind, name)
        content = repository.files[path]
        return content, {"X-Repo-Commit": repository.commit, "ETag": _oid(path, content)}

    def _preupload(self, body, kind, name):
        files = self._find(kind, name).files
        return {
            "files": [
                {
                    "path": path,
                    "uploadMode": "lfs" if path.endswith(LARGE) else "regular",
                    "shouldIgnore": False,
                }
                | ({"oid": _oid(path, files[path])} if path in files else {})
                for path in (file["path"] for file in json.loads(body)["files"])
            ]
        }

    def _batch(self, body, name):
        objects = json.loads(body)["objects"]
        for one in (one for one in objects if one["oid"] not in self.large):
            one["actions"] = {"upload": {"href": f"{self.url}/large/{one['oid']}"}}
        return {"objects": objects}

    def _commit(self, body, kind, name):
        repository = self._find(kind, name)
        if self.refuse_commits:
            raise RefusalError(403, "Private repository storage limit reached")
        files = dict(repository.files)
        for line in map(json.loads, body.splitlines()):
            match line["key"], line["value"]:
                case "header", {"parentCommit": parent} if parent != repository.commit:
                    raise RefusalError(412, "A commit has happened since")
                case "file", file:
                    files[file["path"]] = base64.b64decode(file["content"])
                case "lfsFile", file:
                    files[file["path"]] = self.large[file["oid"]]
                case "deletedFile", file:
                    del files[file["path"]]
        repository.history.append(files)
        address = f"{self.url}/{'datasets/' * (kind == 'dataset')}{name}/commit/{repository.commit}"
        return {"commitUrl": address, "commitOid": repository.commit}


def _oid(path, content):
    if path.endswith(LARGE):
        return hashlib.sha256(content).hexdigest()
    return hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def serve(self):
        body, status = self.rfile.read(int(self.headers.get("Content-Length", 0))), 200
        path = unquote(urlsplit(self.path).path)
        try:
            answer, headers = self.server.hub.answer(self.command, path, body, self.headers["Authorization"])
        except RefusalError as refusal:
            status, message, *code = refusal.args
            answer = {"error": message, "errors": [{"message": message}]}
            headers = {"X-Error-Message": message, "X-Error-Code": "".join(code)}
        content = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(content)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST = do_PUT = serve

    def log_message(self, *arguments):
        pass
