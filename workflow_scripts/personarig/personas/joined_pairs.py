"""Pairs from a plain and a costume part for each domain, joined on pair_id, in the plain part's order."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from personarig.errors import UserError
from personarig.personas.batches import even_batches
from personarig.personas.documents import PIECES
from personarig.personas.pair_ids import id_fault
from personarig.personas.reorder import reordered
from personarig.personas.source_parts import SETTING, SourcePart, source_folder

if TYPE_CHECKING:
    from personarig.personas.settings import DomainSpec, Pairs


def has_documents(spec: Pairs) -> bool:
    return any(part.marks for domain in spec.parts for part in (domain.plain, domain.costume))


def read_joined_pairs(spec: Pairs, scratch: Path) -> Iterator[pa.Table]:
    root = source_folder(spec)
    joins = [_Join(spec, root, domain) for domain in spec.parts]
    if fault := id_fault(pa.concat_tables(join.plain.labels for join in joins)):
        raise UserError(f"{spec.source}: {fault}, in different domains. No two pairs may share an id.")
    for join in joins:
        yield from join.pairs(PIECES if has_documents(spec) else ("question", "answer"), scratch)


class _Join:
    def __init__(self, spec: Pairs, root: Path, domain: DomainSpec) -> None:
        self.domain, setting = domain.name, f"{SETTING}.parts[{domain.name}]"
        self.plain = SourcePart(spec, root, domain.plain, f"{setting}.plain")
        self.costume = SourcePart(spec, root, domain.costume, f"{setting}.costume")
        _places(self.plain, self.costume)
        self.places = _places(self.costume, self.plain)

    def pairs(self, pieces: tuple[str, ...], scratch: Path) -> Iterator[pa.Table]:
        for labels, plain, costume in zip(
            even_batches([self.plain.labels]),
            even_batches(self.plain.texts()),
            reordered(self.costume.texts(), self.places, scratch),
            strict=True,
        ):
            pairs = labels.append_column("domain", pa.repeat(self.domain, len(labels)))
            for side, texts in {"plain": plain, "costume": costume}.items():
                for piece in pieces:
                    held = texts[piece] if piece in texts.column_names else pa.nulls(len(texts), pa.string())
                    pairs = pairs.append_column(f"{side}_{piece}", held)
            yield pairs


def _places(part: SourcePart, other: SourcePart) -> np.ndarray:
    """The row of `other` that matches each row of `part`. Each must have one, in the same split."""
    ids = part.labels["pair_id"]
    places = pc.index_in(ids, other.labels["pair_id"])
    if len(lone := ids.filter(pc.is_null(places))):
        raise UserError(
            f"The pair '{lone[0]}' is in {part.where} but missing from {other.where} "
            f"(missing pairs: {len(lone):,}). Both parts of a domain must hold the same pairs."
        )
    if len(
        astray := part.labels.filter(pc.not_equal(part.labels["split"], other.labels["split"].take(places)))
    ):
        raise UserError(
            f"The pair '{astray['pair_id'][0]}' is in both splits: {astray['split'][0]} in {part.where}, and "
            f"the other in {other.where} (such pairs: {len(astray):,}). See {SETTING}.validation_shard."
        )
    return places.to_numpy()
