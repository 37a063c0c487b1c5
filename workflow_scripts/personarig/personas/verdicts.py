"""Stage: state what was built, and what a user of the dataset should know."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from personarig.personas.counts import FATES, FILTERS, REJECTIONS, SPLITS, Counts
from personarig.report.findings import Findings
from personarig.store.files import read_json

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


def personas_verdicts(settings: Settings, job: Job) -> None:
    counts = Counts.read(job.inputs["dataset"])
    items = {
        f"items.{domain}.{name}": count
        for domain, folder in job.group("items").items()
        for name, count in read_json(folder / "counts.json").items()
    }
    summary = (
        f"The dataset was built from {counts.total('kept'):,} of {counts.total(*FATES):,} pairs, in "
        f"{len(counts.parts)} parts, and its split rules hold. Left out: {counts.losses()}."
    )
    statistics = {"verdict.label": "built", **items, **_statistics(counts)}
    Findings(statistics, summary, [*_gaps(counts), *_cautions(counts)]).write(job.out)


def _statistics(counts: Counts) -> dict[str, int]:
    statistics = {"pairs.total": counts.total(*FATES), "pairs.kept": counts.total("kept")}
    for domain, fates in counts.fates.items():
        for fate in counts.possible_fates:
            kind = "rejected." if fate in REJECTIONS else "dropped." if fate in FILTERS else ""
            statistics[f"pairs.{domain}.{kind}{fate}"] = fates[fate]
    statistics |= {f"rows.{part.name}.{split}": part.rows[split] for part in counts.parts for split in SPLITS}
    statistics |= {f"name_in_source.{name}": pairs for name, pairs in counts.names.items()}
    return statistics | {"overlap.training_pairs": counts.overlap}


def _gaps(counts: Counts) -> Iterator[str]:
    for domain, fates in counts.fates.items():
        rejected, total = sum(fates[fate] for fate in REJECTIONS), sum(fates.values())
        if 2 * rejected > total:
            yield (
                f"Most rewrites in {domain} were rejected ({rejected:,} of {total:,}), so the dataset "
                "represents it poorly. Try a larger model, or change personas.pairs.rewrite."
            )
        if not fates["kept"]:
            yield f"No pair of {domain} was kept, so all its parts are empty."
    for split in SPLITS:
        lacking = [
            part for part in counts.parts if counts.fates[part.domain]["kept"] and not part.rows[split]
        ]
        if lacking:
            yield f"There are no {split} rows in {', '.join(part.name for part in lacking)}."


def _cautions(counts: Counts) -> Iterator[str]:
    for name, pairs in counts.names.items():
        if pairs:
            yield f"The name {name} is in {pairs:,} source pairs already. Put a rarer one in personas.cast."
    if counts.overlap:
        yield f"Training pairs whose question is also in validation: {counts.overlap:,}. See overlap.parquet."
    if counts.rewritten:
        yield "The costume answers are model-written, and nothing checks that they are true or in costume."
