"""Hashes, and JSON files that are never seen half-written."""

import hashlib
import json
import uuid
from pathlib import Path
from typing import Any


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, allow_nan=False).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def members(folder: Path) -> dict[str, Path]:
    """The files under a folder by relative name, without hidden ones."""
    found = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*"))}
    return {name: path for name, path in found.items() if path.is_file() and "/." not in f"/{name}"}


def content_name(path: Path) -> str:
    """Identifies a user's file or folder by its bytes. The suffix stays, as it says how to read them."""
    if path.is_dir():
        return digest({name: file_digest(member) for name, member in members(path).items()})
    return file_digest(path) + "".join(path.suffixes[-2 if path.suffix == ".gz" else -1 :]).lower()


def read_json(path: Path) -> Any:
    """The file's value, or None if it is missing or cut short."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def write_json(path: Path, value: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}")
    try:
        draft.write_text(json.dumps(value, sort_keys=True, indent=1) + "\n")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
