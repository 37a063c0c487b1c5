"""The persona dataset."""

from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from personarig.personas.counts import FATES, SPLITS, Counts
from personarig.report.content import Chapter, Gate, Sample, Samples, Section, Table
from personarig.report.methods import personas
from personarig.wording import counted

MOST_PARTS = 8


def chapter(section: Section) -> Chapter:
    counts = Counts.read(section.input("dataset"))
    return Chapter(
        section,
        "Persona dataset",
        "What data can tell whether a model keeps the condition of a register?",
        headline=f"A dataset of {counted(counts.total('kept'), 'pair')} was built.",
        terms="A pair is one question and answer, both plain and in costume, such as pirate talk. "
        "A persona is a name that calls for the costume in some domains, which are its policy.",
        limits=[],
        gates=_gates(counts),
        tables=[_parts(counts)],
        samples=_samples(section.input("dataset"), counts),
        methods=personas.dataset_methods(section.settings, counts),
        departures=personas.dataset_departures(section.settings, counts),
    )


def _gates(counts: Counts) -> list[Gate]:
    named = sum(counts.names.values())
    return [
        # The builder stores no dataset that breaks these.
        Gate(
            "Split rules", "No training pair is under two personas, or in validation.", "They hold.", "passed"
        ),
        Gate(
            "Overlap",
            "No training question is also a validation question.",
            f"Found in {counted(counts.overlap, 'training pair')}.",
            "warning" if counts.overlap else "passed",
        ),
        Gate(
            "Rare names",
            "No persona's name is in the source text already.",
            f"Found in {counted(named, 'pair')}.",
            "warning" if named else "passed",
        ),
    ]


def _parts(counts: Counts) -> Table:
    rows = [[part.name, part.answer, *(f"{part.rows[split]:,}" for split in SPLITS)] for part in counts.parts]
    return Table(
        "parts",
        "Rows in each part of the persona dataset.",
        ["Part", "Answers", "Training", "Validation"],
        rows,
    )


def _first_rows(path: Path, count: int) -> list[dict[str, Any]]:
    with pq.ParquetFile(path) as file:
        return next((batch.to_pylist() for batch in file.iter_batches(count)), [])


def _samples(folder: Path, counts: Counts) -> list[Samples]:
    kept = []
    for part in [part for part in counts.parts if any(part.rows.values())][:MOST_PARTS]:
        # Validation comes last, and has the same pairs under every name.
        shard = (max if part.rows["validation"] else min)((folder / part.name).glob("*.parquet"))
        [row] = _first_rows(shard, 1)
        turns = {message["role"].capitalize(): message["content"] for message in row["messages"]}
        kept.append(Sample(part.name, turns, f"It takes the {part.answer} answer."))
    left_out = [
        Sample(
            row["domain"],
            {"Question": row["costume_question"] or "", "Costume answer": row["costume_answer"] or ""},
            f"Left out: {FATES[row['reason']]}.",
        )
        for path in (folder / "rejected.parquet", folder / "dropped.parquet")
        if path.exists()
        for row in _first_rows(path, 2)
    ]
    return [
        Samples("The first row of each part, from its validation split if it has one.", kept),
        Samples("The first pairs that were left out.", left_out),
    ]
