"""The repository on the Hub: what it holds now, and the one commit that brings it up to date."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi
from huggingface_hub.errors import RepositoryNotFoundError

from personarig.errors import UserError
from personarig.store.files import read_json

INDEX = "personarig.json"  # what an upload holds; the next one removes nothing that it does not list


@dataclass(frozen=True)
class State:
    commit: str | None = None  # None if there is no such repository
    files: frozenset[str] = frozenset()
    ours: frozenset[str] = frozenset()  # of those, the ones that the last upload put there
    rows_in_history: bool = False


class Remote:
    def __init__(self, name: str, repo_type: str, public: bool) -> None:
        self.api, self.name, self.public = HfApi(), name, public
        self.where: dict[str, Any] = {"repo_id": name, "repo_type": repo_type}

    def inspect(self) -> State:
        try:
            info = self.api.repo_info(**self.where, timeout=20)
        except RepositoryNotFoundError:
            return State()
        if not (info.private or self.public):
            raise UserError(f"{self.name} exists and is public. Add --public, or name another repository.")
        if info.private and self.public:
            raise UserError(
                f"{self.name} exists and is private, and to open it would open its history too. "
                "Leave out --public, or name another repository."
            )
        files = frozenset(self.api.list_repo_files(**self.where, revision=info.sha)) - {".gitattributes"}
        if not files:
            return State(info.sha)
        index = self._index(info.sha) if INDEX in files else None
        if not isinstance(index, dict) or not index.keys() >= {"files", "source_rows_in_history"}:
            raise UserError(
                f"{self.name} holds files that `publish` did not put there, such as {min(files)}. "
                "Name a new or empty repository."
            )
        return State(info.sha, files, files & {INDEX, *index["files"]}, index["source_rows_in_history"])

    def _index(self, commit: str | None) -> Any:
        with tempfile.TemporaryDirectory() as cache:
            path = self.api.hf_hub_download(**self.where, filename=INDEX, revision=commit, cache_dir=cache)
            return read_json(Path(path))

    def upload(self, files: Mapping[str, Path | bytes], seen: State, message: str) -> str:
        """Only onto the state that the user agreed to. Returns the commit's address."""
        if self.inspect() != seen:
            raise UserError(f"{self.name} has changed since its files were listed. Publish again.")
        if seen.commit is None:
            self.api.create_repo(**self.where, private=not self.public)
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            *(CommitOperationAdd(name, content) for name, content in files.items()),
            *map(CommitOperationDelete, sorted(seen.ours - files.keys())),
        ]
        commit = self.api.create_commit(
            **self.where, operations=operations, commit_message=message, parent_commit=seen.commit
        )
        return commit.commit_url
