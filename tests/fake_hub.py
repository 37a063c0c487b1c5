"""A Hub dataset repository that answers from a folder, inside the process."""

import hashlib
import re
from contextlib import contextmanager
from urllib.parse import parse_qs

import datasets
import httpx2
import huggingface_hub
import pytest
from huggingface_hub.utils._http import default_client_factory

NAME, COMMIT = "someone/pairs", "c0ffee" + "0" * 34


@contextmanager
def fake_hub(folder, cache):
    """Serves `folder` as NAME, at COMMIT only. Yields the set of files that were fetched."""
    paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    fetched = set()

    def entry(name):
        kind = "file" if paths[name].is_file() else "directory"
        return {"type": kind, "path": name, "size": paths[name].stat().st_size, "oid": _oid(name)}

    def content(request, name):
        body = paths[name].read_bytes()
        fetched.add(name)
        headers = {"X-Repo-Commit": COMMIT, "ETag": _oid(name)}
        if span := re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("Range", "")):
            return httpx2.Response(206, headers=headers, content=body[int(span[1]) : int(span[2]) + 1])
        return httpx2.Response(200, headers=headers, content=body)

    def answer(request):
        route = re.fullmatch(rf"(?:/api)?/datasets/{NAME}/([\w-]+)/{COMMIT}/?(.*)", request.url.path)
        if not route:
            return httpx2.Response(404, headers={"X-Error-Code": "RevisionNotFound"})
        action, name = route.groups()
        if action == "revision":
            return httpx2.Response(200, json={"id": NAME, "sha": COMMIT})
        if action == "paths-info":
            asked = parse_qs(request.read().decode())["paths"]
            return httpx2.Response(200, json=[entry(each) for each in asked if each in paths])
        if action == "resolve" and name in paths:
            return content(request, name)
        if action == "tree" and (not name or name in paths):
            deep = request.url.params.get("recursive", "").lower() == "true"
            below = [each for each in paths if folder / name in paths[each].parents]
            listed = [each for each in below if deep or paths[each].parent == folder / name]
            return httpx2.Response(200, json=list(map(entry, listed)))
        return httpx2.Response(404, headers={"X-Error-Code": "EntryNotFound", "X-Repo-Commit": COMMIT})

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(cache))
        patch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        patch.setattr(datasets.config, "HF_DATASETS_CACHE", cache)
        patch.setattr(datasets.config, "HF_HUB_OFFLINE", False)
        patch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
        huggingface_hub.set_client_factory(lambda: httpx2.Client(transport=httpx2.MockTransport(answer)))
        try:
            yield fetched
        finally:
            huggingface_hub.set_client_factory(default_client_factory)
            huggingface_hub.HfFileSystem.clear_instance_cache()


def _oid(name):
    return hashlib.sha1(name.encode()).hexdigest()
