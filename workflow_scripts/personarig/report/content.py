"""What the report says of one verdict, as plain text. The page and the paper each escape it."""

from __future__ import annotations

import functools
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from personarig.wording import counted

if TYPE_CHECKING:
    from personarig.store.job import Job

NO_VALUE = "–"
LONGEST_QUOTE = 700  # characters

Status = Literal["passed", "failed", "warning", "not_applicable"]


@dataclass(frozen=True)
class Section:
    """One verdict's share of the report's inputs."""

    job: Job
    key: str
    kind: str
    folder: str  # of the view
    figures: str

    def input(self, name: str) -> Path:
        return self.job.inputs[f"{self.key}/{name}"]

    def group(self, prefix: str) -> dict[str, Path]:
        return self.job.group(f"{self.key}/{prefix}")

    def json(self, name: str, file: str) -> Any:
        return json.loads((self.input(name) / file).read_bytes())

    @functools.cached_property
    def verdict(self) -> dict[str, Any]:
        return self.json("verdicts", "verdict.json")

    @functools.cached_property
    def statistics(self) -> dict[str, Any]:
        return self.json("verdicts", "statistics.json")

    @property
    def settings(self) -> Any:
        """As plain data: a source is a name."""
        return self.job.cell.settings


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    header: list[str]
    rows: list[list[str]]

    @property
    def numeric(self) -> list[bool]:
        """For each column, whether it is set flush right."""
        return [
            all(not row[column].lstrip("+−$<").strip(f"0123456789.,% {NO_VALUE}") for row in self.rows)
            for column in range(len(self.header))
        ]


@dataclass(frozen=True)
class Gate:
    name: str
    rule: str
    found: str
    status: Status


@dataclass(frozen=True)
class Sample:
    title: str
    parts: dict[str, str]  # who speaks -> their text
    remark: str = ""


@dataclass(frozen=True)
class Samples:
    caption: str
    samples: list[Sample]


@dataclass(frozen=True)
class Bill:
    purpose: str
    requests: int
    input_tokens: int
    output_tokens: int
    dollars: float


@dataclass(frozen=True)
class Chapter:
    section: Section
    title: str
    question: str
    headline: str  # the verdict in one sentence
    terms: str  # for a reader who does not know the study
    limits: list[str]  # that hold whatever the result
    gates: list[Gate]
    tables: list[Table]
    samples: list[Samples]
    methods: list[str]  # paragraphs
    departures: list[list[str]]  # what, as published, here
    bills: list[Bill] = field(default_factory=list)


def decimal(value: Any, places: int = 2, sign: str = "") -> str:
    if pd.isna(value):
        return NO_VALUE
    return f"{value:{sign if round(value, places) else ''}z,.{places}f}".replace("-", "−")


def between(low: Any, high: Any, places: int = 2) -> str:
    return NO_VALUE if pd.isna(low) else f"{decimal(low, places)} to {decimal(high, places)}"


def p_value(p: Any) -> str:
    return "<0.0001" if pd.notna(p) and p < 0.0001 else decimal(p, 4)


def quote(text: str) -> str:
    over = len(text) - LONGEST_QUOTE
    return text if over <= 0 else f"{text[:LONGEST_QUOTE]} [{counted(over, 'more character')}]"
