"""Time, cost and origin, from the records of the results that the report shows."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from personarig.report.content import Chapter, Section, Table, decimal
from personarig.store.recipes import FILE, leaves
from personarig.store.storage import memo_name
from personarig.store.summary import Step, ancestry
from personarig.wording import counted

SHORT = 12  # hex digits of a hash, where it is one of many
MOST_KEYS = 3
AT_COMMIT = re.compile(r"(\w[\w.-]*/[\w.-]+)@([0-9a-f]{40})")


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.1f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def _by_stage(steps: Iterable[Step]) -> dict[str, list[Step]]:
    stages = defaultdict(list)
    for step in steps:
        stages[step.stage].append(step)
    return stages


def _seconds(steps: Iterable[Step]) -> float:
    """Cells with equal recipes and inputs share one computation."""
    records = {memo_name(step.record["recipe"], step.record["inputs"]): step.record for step in steps}
    return sum(record["provenance"]["seconds"] for record in records.values())


def _machine(step: Step) -> str:
    provenance = step.record["provenance"]
    return provenance["gpu"] or f"CPU ({provenance['processor']})"


def time_table(steps: Sequence[Step]) -> Table:
    rows = [
        [stage, f"{len(own):,}", duration(_seconds(own)), "; ".join(sorted(set(map(_machine, own))))]
        for stage, own in _by_stage(steps).items()
    ]
    caption = (
        "The time that each result took when it was computed, in this run or an earlier one. It leaves out "
        "waiting for a paid judge, starting jobs, and work before an interruption."
    )
    return Table("time", caption, ["Stage", "Cells", "Time", "Machine"], rows)


def cost_table(chapters: Sequence[Chapter]) -> Table:
    rows = [
        [
            f"{chapter.title}: {bill.purpose}",
            *(decimal(count, 0) for count in (bill.requests, bill.input_tokens, bill.output_tokens)),
            f"${bill.dollars:,.2f}",
        ]
        for chapter in chapters
        for bill in chapter.bills
    ]
    caption = "The paid answers behind these results, at the config's prices when they were bought."
    return Table("cost", caption, ["Judged", "Requests", "Tokens in", "Tokens out", "Cost"], rows)


def totals(steps: Sequence[Step], chapters: Sequence[Chapter]) -> str:
    on_gpu = [step for step in steps if step.record["provenance"]["gpu"]]
    where = (
        f"{duration(_seconds(on_gpu))} of it on a GPU, which is not priced here" if on_gpu else "all on a CPU"
    )
    bills = [bill for chapter in chapters for bill in chapter.bills]
    requests, dollars = sum(bill.requests for bill in bills), sum(bill.dollars for bill in bills)
    paid = (
        f"Paid judges cost ${dollars:,.2f} for {counted(requests, 'request')}"
        if bills
        else "No judge was paid"
    )
    return f"These results took {duration(_seconds(steps))} to compute, {where}. {paid}."


def _origins(part: dict[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for name, value in leaves(part, prefix):
        if isinstance(value, dict):
            yield name, f"file {value[FILE].partition('.')[0]}"
        elif name.endswith(("model", "source")) and AT_COMMIT.fullmatch(str(value)):
            yield name, value


def origins(steps: Iterable[Step]) -> list[tuple[str, str]]:
    """Each setting that names a file or a Hub repository, with the hash or commit that was read."""
    found = set()
    for step in steps:
        recipe = step.record["recipe"]
        found |= {*_origins(recipe["settings"], ""), *_origins(recipe["cell"], step.stage)}
    return sorted(found)


def origin_table(steps: Iterable[Step]) -> Table:
    caption = "The models and texts that were read: a Hub repository at its commit, or a file by its SHA-256."
    return Table("sources", caption, ["Setting", "Read"], [list(row) for row in origins(steps)])


def software(steps: Iterable[Step]) -> str:
    versions = defaultdict(set)
    for provenance in (step.record["provenance"] for step in steps):
        for name, version in {"Python": provenance["python"], **provenance["libraries"]}.items():
            versions[name].add(version)
    return ", ".join(f"{name} {' and '.join(sorted(versions[name]))}" for name in sorted(versions))


def file_hashes(step: Step) -> dict[str, str]:
    return {name: entry["object"][:SHORT] for name, entry in step.record["outputs"].items()}


def chain(section: Section) -> list[Table]:
    """What a section's figures were drawn from, and every stage above that."""
    figures = section.job.lineage[f"{section.key}/figures"]
    drawn_from = sorted({row for step in figures.needs for row in file_hashes(step).items()})
    stages = []
    for stage, own in _by_stage(ancestry([figures])).items():
        keys = [step.address.partition("/")[2] for step in own]
        more = f" and {len(keys) - MOST_KEYS:,} more" * (len(keys) > MOST_KEYS)
        stages.append([stage, f"{len(own):,}", ", ".join(keys[:MOST_KEYS]) + more])
    return [
        Table(
            "inputs",
            "The files that the figures' stage was given.",
            ["File", "SHA-256"],
            [*map(list, drawn_from)],
        ),
        Table("stages", "The stages behind the figures, in order.", ["Stage", "Cells", "Keys"], stages),
    ]
