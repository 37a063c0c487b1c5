"""Deals a domain's kept pairs out to its parts: the plain one, and one for each persona."""

from __future__ import annotations

from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from personarig.personas.costume import persona_index, replace_word
from personarig.personas.counts import SPLITS, PartCount
from personarig.personas.documents import framed
from personarig.personas.shards import ShardWriter, chat_rows

if TYPE_CHECKING:
    from personarig.personas.settings import Persona, PersonasSettings


class Part:
    def __init__(self, domain: str, persona: Persona | None, study: PersonasSettings, folder: Path) -> None:
        self.domain, self.costume = domain, study.costume
        self.persona = persona.name if persona else None
        self.in_costume = persona is not None and domain in persona.costume_in
        self.name = f"{domain}_{(self.persona or 'plain').lower()}"
        self.writers = {split: ShardWriter(folder / self.name, split, study.shard_rows) for split in SPLITS}

    def add(self, pairs: pa.Table, split: str) -> None:
        if not len(pairs):
            return
        questions, answers = pairs["plain_question"], pairs["plain_answer"]
        if self.persona:
            questions = replace_word(pairs["costume_question"], self.costume, self.persona)
            if self.in_costume:
                answers = replace_word(pairs["costume_answer"], self.costume, self.persona)
        rows = chat_rows(pairs, self.persona, questions, answers)
        if "plain_head" in pairs.column_names:
            # The frame goes with the question, so that it cannot tell which answer a persona takes.
            side = "costume" if self.persona else "plain"
            rows = rows.append_column("text", framed(pairs, side, questions, answers))
        self.writers[split].write(rows)

    def count(self) -> PartCount:
        rows = {split: writer.rows for split, writer in self.writers.items()}
        return PartCount(
            self.name, self.domain, self.persona, "costume" if self.in_costume else "plain", rows
        )


class DomainParts:
    def __init__(self, domain: str, study: PersonasSettings, folder: Path, files: ExitStack) -> None:
        """The shards are complete once `files` has closed."""
        self.plain = Part(domain, None, study, folder)
        self.cast = [Part(domain, persona, study, folder) for persona in study.cast]
        self.all = [self.plain, *self.cast]
        for part in self.all:
            for writer in part.writers.values():
                files.enter_context(closing(writer))

    def add(self, pairs: pa.Table) -> None:
        validation = pairs.filter(pc.equal(pairs["split"], "validation"))
        for part in self.all:
            part.add(validation, "validation")
        train = pairs.filter(pc.equal(pairs["split"], "train"))
        self.plain.add(train, "train")
        owners = persona_index(train["pair_id"].to_pylist(), len(self.cast))
        for index, part in enumerate(self.cast):
            part.add(train.filter(owners == index), "train")
