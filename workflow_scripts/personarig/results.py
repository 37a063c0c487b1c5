"""An experiment's results for a notebook, from its folder alone. See docs/notebooks.md."""

from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from personarig.artifacts import Artifact, current_artifacts
from personarig.engine.origin import ADAPTER_FILES
from personarig.errors import UserError
from personarig.personas.shards import VALIDATION_SHARD, shard_name
from personarig.schema import nearest
from personarig.store.inventory import is_sound
from personarig.store.storage import STORE_FOLDER, Store
from personarig.store.view import View


class Results:
    """What was current when the experiment's latest run began or ended. Nothing here writes."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).expanduser().resolve()
        self._store = Store(self.folder.parent / STORE_FOLDER)
        self._index: object = None
        self._artifacts: dict[str, Artifact] = {}
        if self.folder.name not in self._store.experiments():
            tops = (Path(folder), Path(folder).parent)
            near = [str(top / name) for top in tops for name in Store(top / STORE_FOLDER).experiments()]
            raise UserError(
                f"{folder} is not an experiment's folder with `{STORE_FOLDER}` beside it, "
                f"such as {' or '.join(near) or 'results/demo'}."
            )

    def artifacts(self) -> dict[str, Artifact]:
        """By name. The index is read at every call, as a notebook may outlive a run."""
        if not is_sound(view := View(self.folder, self._store)):
            raise UserError(f"{view.index} is missing or damaged. Run again to rebuild it.")
        if (index := (view.cells, view.files)) != self._index:
            self._artifacts, self._index = current_artifacts(view), index
        return dict(self._artifacts)

    def files(self) -> pd.DataFrame:
        columns = ["name", "shown", "cell", "size", "sha256"]
        rows = [[getattr(one, column) for column in columns] for one in self.artifacts().values()]
        return pd.DataFrame(rows, columns=columns)

    def artifact(self, name: str) -> Artifact:
        return _named(self.artifacts(), name)

    def load(self, name: str) -> Any:
        """A file, or all the shards under a folder as one table."""
        artifacts, folder = self.artifacts(), PurePosixPath(name)
        paths = {PurePosixPath(each): artifact for each, artifact in artifacts.items()}
        shards = [
            artifact.load().assign(part=path.parent.name, split=_split(path))
            for path, artifact in paths.items()
            if folder in path.parents and path.match("shard_*.parquet")
        ]
        return pd.concat(shards, ignore_index=True) if shards else _named(artifacts, name).load()

    def adapters(self) -> list[str]:
        ending = f"/{ADAPTER_FILES[0]}"
        return [name.removesuffix(ending) for name in self.artifacts() if name.endswith(ending)]

    def adapter(self, name: str) -> Path:
        """Its folder in the view, for PEFT or vLLM, with both files rehashed."""
        if (name := name.rstrip("/")) not in (adapters := self.adapters()):
            raise UserError(f"There is no current adapter '{name}'; {nearest(name, adapters)}.")
        for file in (f"{name}/{file}" for file in ADAPTER_FILES):
            if not self.artifact(file).is_at(self.folder / file):
                raise UserError(f"{self.folder / file} was changed or removed. Run again to put it back.")
        return self.folder / name


def _named(artifacts: dict[str, Artifact], name: str) -> Artifact:
    if name not in artifacts:
        raise UserError(
            f"There is no current file '{name}'; {nearest(name, artifacts)}. "
            "If it is stale or was never built, `personarig status` says why."
        )
    return artifacts[name]


def _split(shard: PurePosixPath) -> str:
    return "validation" if shard.name == shard_name(VALIDATION_SHARD) else "train"
