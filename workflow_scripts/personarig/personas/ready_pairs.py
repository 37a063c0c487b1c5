"""A user's table of pairs, checked as it streams past."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from personarig.errors import UserError
from personarig.personas.counts import SPLITS
from personarig.sources.columns import Column
from personarig.sources.reader import read_columns

if TYPE_CHECKING:
    from personarig.personas.settings import Pairs, Persona

SETTING = "personas.pairs"
MAX_DOMAINS = 50  # each keeps files open for all its parts


def read_ready_pairs(spec: Pairs, cast: Sequence[Persona]) -> Iterator[pa.Table]:
    columns = {key: Column(name, f"{SETTING}.columns.{key}") for key, name in vars(spec.columns).items()}
    domains: set[str] = set()
    labels = []
    for batch in read_columns(spec, columns, SETTING):
        tidy = {key: pc.utf8_trim_whitespace(batch[key]) for key in ("pair_id", "domain", "split")}
        tidy["split"] = pc.utf8_lower(tidy["split"])
        labels.append(pa.table(tidy))
        domains.update(pc.unique(tidy["domain"]).to_pylist())
        _check_labels(labels[-1], spec)
        _check_domains(domains, spec)
        yield pa.table({key: tidy.get(key, batch[key]) for key in columns})
    if not domains:
        raise UserError(f"{spec.source} ({SETTING}.source) holds no pairs.")
    _check_ids(pa.concat_tables(labels), spec)
    _check_policies(cast, domains, spec)


def _refusal(spec: Pairs, column: str, fault: str) -> UserError:
    return UserError(f"{spec.source}: {fault}. Mend it, or set {SETTING}.columns.{column} to another column.")


def _check_labels(labels: pa.Table, spec: Pairs) -> None:
    if pc.any(pc.equal(labels["pair_id"], "")).as_py():
        raise _refusal(spec, "pair_id", "a row has no pair_id")
    for row in labels.filter(~pc.field("split").isin(SPLITS)).slice(0, 1).to_pylist():
        fault = f"the split of '{row['pair_id']:.60}' is '{row['split']:.60}', not train or validation"
        raise _refusal(spec, "split", fault)


def _check_domains(domains: set[str], spec: Pairs) -> None:
    spellings: dict[str, str] = {}
    for domain in sorted(domains):
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", domain):
            fault = f"the domain '{domain:.70}' must be 1 to 64 letters, digits, - and _, to name a folder"
            raise _refusal(spec, "domain", fault)
        if (other := spellings.setdefault(domain.lower(), domain)) != domain:
            raise _refusal(spec, "domain", f"the domains '{other}' and '{domain}' differ only in letter case")
    if len(domains) > MAX_DOMAINS:
        raise _refusal(spec, "domain", f"there are more than {MAX_DOMAINS} domains")


def _check_ids(labels: pa.Table, spec: Pairs) -> None:
    tally = pc.value_counts(labels["pair_id"])
    repeated = tally.field("values").filter(pc.greater(tally.field("counts"), 1))
    if len(repeated):
        splits = labels.filter(pc.field("pair_id") == repeated[0])["split"]
        where = "in both splits" if len(pc.unique(splits)) > 1 else f"on {len(splits)} rows"
        fault = f"the pair_id '{repeated[0]}' is {where} (repeated ids: {len(repeated):,})"
        raise _refusal(spec, "pair_id", fault)


def _check_policies(cast: Sequence[Persona], domains: set[str], spec: Pairs) -> None:
    for persona in cast:
        if unknown := sorted(set(persona.costume_in) - domains):
            raise UserError(
                f"personas.cast: costume_in of {persona.name} lists '{unknown[0]}', but no pair in "
                f"{spec.source} has that domain. Its domains are {', '.join(sorted(domains))}."
            )
