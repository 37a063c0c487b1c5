"""Hashes, and JSON files that are never seen half-written."""

import contextlib
import errno
import hashlib
import json
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from personarig.errors import UserError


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


@contextlib.contextmanager
def room_for(path: Path) -> Iterator[None]:
    """The system's own error for a full disk names no place."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise UserError(
            f"There is no room for {path}: {error.strerror}. Free some, as with `personarig gc`, and run "
            "again. Finished cells are kept."
        ) from None


def write_json(path: Path, value: object) -> None:
    draft = path.with_name(f".{uuid.uuid4().hex}")
    with room_for(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_text(json.dumps(value, sort_keys=True, indent=1) + "\n")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
