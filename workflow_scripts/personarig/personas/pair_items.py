"""Stage: draw one domain's plain questions and answers, and split them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.parquet as pq

from personarig.errors import UserError
from personarig.sources.columns import Column
from personarig.sources.order import seeded_order, text_id
from personarig.sources.reader import first_rows, read_columns
from personarig.store.files import write_json

if TYPE_CHECKING:
    from personarig.personas.settings import Domain
    from personarig.settings import Settings
    from personarig.store.job import Job


def pair_items(settings: Settings, job: Job) -> None:
    domain: Domain = job.cell
    setting = f"personas.pairs.domains[{domain.name}]"
    answers, counts = _usable_items(domain, setting)
    if len(answers) < (needed := domain.train + domain.validation):
        tally = ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in counts.items() if count)
        raise UserError(
            f"{setting} needs {needed} items, but {domain.source} gives {len(answers)} (rows: {tally or 0}). "
            "Lower its train and validation, or raise its max_chars or scan_rows."
        )
    # Validation comes first, so that asking for more training items leaves it as it is.
    items = [
        {
            "pair_id": f"{domain.name}-{text_id(question)}",
            "domain": domain.name,
            "split": "validation" if position < domain.validation else "train",
            "plain_question": question,
            "plain_answer": answers[question],
        }
        for position, question in enumerate(seeded_order(answers, domain.seed)[:needed])
    ]
    pq.write_table(pa.Table.from_pylist(items), job.out / "items.parquet")
    write_json(job.out / "counts.json", {**counts, "drawn": needed})


def _usable_items(domain: Domain, setting: str) -> tuple[dict[str, str], Counter[str]]:
    """Question -> answer, and how many rows were read and left out."""
    names = {"question": domain.question, "answer": domain.answer, "must_be_empty": domain.must_be_empty}
    columns = {key: Column(name, f"{setting}.{key}") for key, name in names.items() if name}
    answers: dict[str, str] = {}
    counts = Counter(read=0, has_context=0, empty=0, too_long=0, duplicate=0)
    for raw in first_rows(read_columns(domain, columns, setting), domain.scan_rows):
        row = {key: text.strip() for key, text in raw.items()}
        counts["read"] += 1
        if fault := _fault(row, domain.max_chars):
            counts[fault] += 1
            continue
        question, answer = row["question"], row["answer"]
        counts["duplicate"] += question in answers
        answers[question] = min(answer, answers.get(question, answer))  # so that row order does not matter
    return answers, counts


def _fault(row: Mapping[str, str], max_chars: int) -> str | None:
    lengths = len(row["question"]), len(row["answer"])
    if row.get("must_be_empty"):
        return "has_context"
    if min(lengths) == 0:
        return "empty"
    return "too_long" if max(lengths) > max_chars else None
