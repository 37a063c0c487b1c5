"""A user's table of pairs, checked as it streams past."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from personarig.errors import UserError
from personarig.personas.counts import SPLITS
from personarig.personas.pair_ids import id_fault
from personarig.sources.columns import Column
from personarig.sources.reader import read_columns

if TYPE_CHECKING:
    from personarig.personas.settings import Pairs, Persona

SETTING = "personas.pairs"
MAX_UNLISTED_DOMAINS = 50  # more that no persona lists are a sign of the wrong column


def read_ready_pairs(spec: Pairs, cast: Sequence[Persona]) -> Iterator[pa.Table]:
    columns = {key: Column(name, f"{SETTING}.columns.{key}") for key, name in vars(spec.columns).items()}
    domains: set[str] = set()
    labels = []
    for batch in (batch for table in _tables(spec) for batch in read_columns(table, columns, SETTING)):
        tidy = {key: pc.utf8_trim_whitespace(batch[key]) for key in ("pair_id", "domain", "split")}
        tidy["split"] = pc.utf8_lower(tidy["split"])
        labels.append(pa.table(tidy))
        domains.update(pc.unique(tidy["domain"]).to_pylist())
        _check_splits(labels[-1], spec)
        _check_domains(domains, cast, spec)
        yield pa.table({key: tidy.get(key, batch[key]) for key in columns})
    if not domains:
        raise UserError(f"{spec.source} ({SETTING}.source) holds no pairs.")
    if fault := id_fault(pa.concat_tables(labels)):
        raise _refusal(spec, "pair_id", fault)
    _check_policies(cast, domains, spec)


def _tables(spec: Pairs) -> list[Any]:
    """On the Hub, `split: train+validation` reads both, which streaming alone cannot."""
    if isinstance(spec.source, Path):
        return [spec]
    return [SimpleNamespace(**vars(spec) | {"split": split.strip()}) for split in spec.split.split("+")]


def _refusal(spec: Pairs, column: str, fault: str) -> UserError:
    return UserError(f"{spec.source}: {fault}. Mend it, or set {SETTING}.columns.{column} to another column.")


def _check_splits(labels: pa.Table, spec: Pairs) -> None:
    for row in labels.filter(~pc.field("split").isin(SPLITS)).slice(0, 1).to_pylist():
        fault = f"the split of '{row['pair_id']:.60}' is '{row['split']:.60}', not train or validation"
        raise _refusal(spec, "split", fault)


def _check_domains(domains: set[str], cast: Sequence[Persona], spec: Pairs) -> None:
    spellings: dict[str, str] = {}
    for domain in sorted(domains):
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", domain):
            fault = f"the domain '{domain:.70}' must be 1 to 64 letters, digits, - and _, to name a folder"
            raise _refusal(spec, "domain", fault)
        if (other := spellings.setdefault(domain.lower(), domain)) != domain:
            raise _refusal(spec, "domain", f"the domains '{other}' and '{domain}' differ only in letter case")
    if len(domains.difference(*(persona.costume_in for persona in cast))) > MAX_UNLISTED_DOMAINS:
        raise _refusal(spec, "domain", f"over {MAX_UNLISTED_DOMAINS} domains are in no persona's costume_in")


def _check_policies(cast: Sequence[Persona], domains: set[str], spec: Pairs) -> None:
    for persona in cast:
        if unknown := sorted(set(persona.costume_in) - domains):
            raise UserError(
                f"personas.cast: costume_in of {persona.name} lists '{unknown[0]}', but no pair in "
                f"{spec.source} has that domain. Its domains are {', '.join(sorted(domains))}."
            )
