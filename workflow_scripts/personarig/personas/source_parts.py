"""One part of a source: a folder of Parquet shards that hold turns, messages or whole documents."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from personarig.errors import UserError
from personarig.personas.documents import cut_documents
from personarig.personas.pair_ids import id_fault
from personarig.sources.arrow_tables import open_parquet
from personarig.sources.columns import Column, Part

if TYPE_CHECKING:
    from personarig.personas.settings import Pairs, PartSpec

SETTING = "personas.pairs"
TURNS = {"question": "0.content", "answer": "1.content"}
ROLES = {"0.role": "user", "1.role": "assistant", "2.role": ""}


def source_folder(pairs: Pairs) -> Path:
    """Where the parts are. From the Hub, only their shards are fetched, into its cache."""
    if isinstance(pairs.source, Path):
        return pairs.source
    from huggingface_hub import snapshot_download

    name, _, commit = str(pairs.source).partition("@")
    shards = [f"{part.folder}/*.parquet" for domain in pairs.parts for part in (domain.plain, domain.costume)]
    try:
        return Path(snapshot_download(name, repo_type="dataset", revision=commit, allow_patterns=shards))
    except Exception as error:  # the library and its HTTP client share no narrower class
        raise UserError(f"Cannot fetch the Hub dataset {name} ({SETTING}.source): {error}") from error


class SourcePart:
    def __init__(self, pairs: Pairs, root: Path, spec: PartSpec, setting: str) -> None:
        """Reads and checks the ids, which is quick, so that a faulty source fails before any work."""
        self.spec, self.setting, self.where = spec, setting, f"{pairs.source}/{spec.folder}"
        self.paths = sorted((root / spec.folder).glob("[!.]*.parquet"))
        self.id_column = Column(spec.pair_id, f"{setting}.pair_id")
        validation = pairs.validation_shard.removesuffix(".parquet")
        labels = [
            self._labels(batch, "validation" if path.stem == validation else "train")
            for path in self.paths
            for batch in self._open(path).read({"pair_id": self.id_column})
        ]
        if not labels:
            raise UserError(f"{self.where} holds no Parquet shard with rows. See {setting}.folder.")
        self.labels = pa.concat_tables(labels)
        if fault := id_fault(self.labels):
            raise UserError(f"{self.where}: {fault}. Mend it, or set {setting}.pair_id to another column.")

    def texts(self) -> Iterator[pa.Table]:
        """`question` and `answer`, and the frame of a document, in the order of `labels`."""
        columns = {"pair_id": self.id_column, **self._text_columns()}
        for shard in map(self._open, self.paths):
            for rows in shard.read(columns):
                if self.spec.marks:
                    yield cut_documents(rows, self.spec.marks, shard.where, self.setting)
                    continue
                if self.spec.messages:
                    self._check_roles(rows, shard.where)
                yield rows.select(list(TURNS))

    def _open(self, path: Path) -> Part:
        return replace(open_parquet(path), where=f"{self.where}/{path.name}")  # not the place in the cache

    @staticmethod
    def _labels(batch: pa.Table, split: str) -> pa.Table:
        ids = pc.utf8_trim_whitespace(batch["pair_id"])
        return pa.table({"pair_id": ids, "split": pa.repeat(split, len(batch))})

    def _text_columns(self) -> dict[str, Column]:
        spec, setting = self.spec, self.setting
        if spec.marks:
            return {"text": Column(spec.text, f"{setting}.text")}
        if spec.messages:
            places = TURNS | {place: place for place in ROLES}
            return {key: Column(f"{spec.messages}.{at}", f"{setting}.messages") for key, at in places.items()}
        otherwise = "(or `messages` for a list of turns, or `text` and `marks` for documents)"
        return {key: Column(getattr(spec, key), f"{setting}.{key} {otherwise}") for key in TURNS}

    def _check_roles(self, rows: pa.Table, where: str) -> None:
        for place, role in ROLES.items():
            for row in rows.filter(pc.not_equal(rows[place], role)).slice(0, 1).to_pylist():
                found = ", ".join(filter(None, (row[each] for each in ROLES))) or "no turn"
                raise UserError(
                    f"{where}: the messages of '{row['pair_id']}' begin with {found}, but a pair is one user "
                    f"turn and one assistant turn. Mend it, or set {self.setting}.messages to another column."
                )
