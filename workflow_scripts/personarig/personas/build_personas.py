"""Stage: filter the pairs and write the dataset. Only ids stay in memory; the text streams through."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from personarig.errors import UserError
from personarig.personas.batches import BATCH_ROWS, even_batches, one_ahead
from personarig.personas.card import write_card
from personarig.personas.checks import broken_rules, write_overlap
from personarig.personas.costume import TEXTS, first_filter, pairs_naming
from personarig.personas.counts import FATES, FILTERS, REJECTIONS, Counts
from personarig.personas.joined_pairs import read_joined_pairs
from personarig.personas.parts import DomainParts
from personarig.personas.ready_pairs import read_ready_pairs

if TYPE_CHECKING:
    from personarig.personas.settings import PersonasSettings
    from personarig.settings import Settings
    from personarig.store.job import Job

PAIR_COLUMNS = ["pair_id", "domain", "split", *TEXTS]
SCHEMA = pa.schema(dict.fromkeys([*PAIR_COLUMNS, "reason"], pa.string()))


def build_personas(settings: Settings, job: Job) -> None:
    study = settings.personas
    rewritten = study.pairs.source is None
    counts = _write_pairs(even_batches(_pairs(study, job)), study, rewritten, job.out)
    if not counts.total("kept"):
        levers = "model or personas.pairs.rewrite" if counts.total(*REJECTIONS) else "personas.costume"
        raise UserError(f"No pair is left for the persona dataset ({counts.losses()}). See {levers}.")
    if broken := list(broken_rules(job.out, counts.parts)):
        raise RuntimeError(f"The written shards break the split rules: {'; '.join(broken)}")
    counts.overlap = write_overlap(job.out, counts.parts)
    counts.write(job.out)
    write_card(settings, counts, job.out)


def _pairs(study: PersonasSettings, job: Job) -> Iterator[pa.Table]:
    if study.pairs.source is None:
        return _made_pairs(job)
    if study.pairs.parts:
        return read_joined_pairs(study.pairs, scratch=job.out)
    return read_ready_pairs(study.pairs, study.cast)


def _made_pairs(job: Job) -> Iterator[pa.Table]:
    for folder in job.group("pairs").values():
        with pq.ParquetFile(folder / "pairs.parquet") as file:
            yield from map(pa.table, file.iter_batches(BATCH_ROWS))


def _with_reason(batch: pa.Table, costume: str) -> pa.Table:
    """The pairs, each with the rejection or filter that takes it out, or null."""
    reason = first_filter(batch, costume)
    if "rejection" in batch.column_names:
        reason = pc.coalesce(batch["rejection"], reason)
    return batch.append_column("reason", reason)


def _write_pairs(batches: Iterable[pa.Table], study: PersonasSettings, rewritten: bool, out: Path) -> Counts:
    set_aside = {"dropped": FILTERS, "rejected": REJECTIONS} if rewritten else {"dropped": FILTERS}
    domains: dict[str, DomainParts] = {}
    fates: Counter[tuple[str, str]] = Counter()
    names: Counter[str] = Counter()
    cast = [persona.name for persona in study.cast]
    with ExitStack() as files:
        tables = {
            name: files.enter_context(pq.ParquetWriter(out / f"{name}.parquet", SCHEMA)) for name in set_aside
        }
        searched = ((_with_reason(batch, study.costume), pairs_naming(batch, cast)) for batch in batches)
        for pairs, naming in files.enter_context(closing(one_ahead(searched))):
            fates.update(_fates(pairs))
            names.update(naming)
            for name, reasons in set_aside.items():
                caught = pc.is_in(pairs["reason"], pa.array(list(reasons)))
                tables[name].write_table(pairs.select(SCHEMA.names).filter(caught))
            for domain in pc.unique(pairs["domain"]).to_pylist():
                if domain not in domains:
                    domains[domain] = DomainParts(domain, study, out, files)
                kept = pc.and_(pc.equal(pairs["domain"], domain), pc.is_null(pairs["reason"]))
                domains[domain].add(pairs.filter(kept))
    return Counts(
        rewritten,
        fates={domain: {fate: fates[domain, fate] for fate in FATES} for domain in sorted(domains)},
        names=dict(names),
        parts=[part.count() for domain in sorted(domains) for part in domains[domain].all],
    )


def _fates(pairs: pa.Table) -> dict[tuple[str, str], int]:
    groups = pairs.group_by(["domain", "reason"]).aggregate([([], "count_all")]).to_pylist()
    return {(group["domain"], group["reason"] or "kept"): group["count_all"] for group in groups}
