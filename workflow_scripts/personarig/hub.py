"""Hub models and datasets, each resolved to a commit once so that a moving branch mixes nothing."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from filelock import FileLock

from personarig.errors import UserError
from personarig.store.files import read_json, write_json

Kind = Literal["model", "dataset"]
UNRESOLVED = "unresolved"


@dataclass(frozen=True)
class Repository:
    kind: Kind
    name: str
    revision: str

    def __str__(self) -> str:
        return f"{self.name}@{self.revision}"


class Revisions:
    """The commits on record beside the results."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.commits: dict[str, str] = read_json(path) or {}

    def commit(self, repository: Repository) -> str:
        if re.fullmatch("[0-9a-f]{40}", repository.revision):
            return repository.revision
        return self.commits.get(f"{repository.kind} {repository}", UNRESOLVED)

    def resolve(self, repository: Repository) -> None:
        from huggingface_hub import HfApi

        try:
            info = HfApi().repo_info(
                repository.name, repo_type=repository.kind, revision=repository.revision, timeout=20
            )
        except Exception as error:
            raise UserError(
                f"Cannot look up the {repository.kind} {repository} on the Hugging Face Hub, and no file or "
                f"folder has that name: {str(error).splitlines()[0]}"
            ) from error
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.path.with_suffix(".lock")):
            # An entry that another run wrote meanwhile wins.
            self.commits = {f"{repository.kind} {repository}": str(info.sha), **(read_json(self.path) or {})}
            write_json(self.path, self.commits)
