"""A seeded draw of clean, distinct questions from any source."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import pyarrow as pa

from personarig.errors import UserError
from personarig.sources.near_duplicates import NearDuplicates
from personarig.sources.order import seeded_order, text_id
from personarig.sources.question_shapes import (
    USUAL_NAMES,
    first_turn,
    is_flagged,
    is_in_language,
    question_columns,
)
from personarig.sources.reader import first_rows, open_parts

if TYPE_CHECKING:
    from personarig.sources.settings import QuestionSource

RESULTS_VERSION = 1  # stands for the shapes and the near-duplicate rule too
SCHEMA = pa.schema({"id": pa.string(), "text": pa.string()})
# Why a row is dropped -> the setting that would keep it.
REASONS = {
    "not_first_turn": None,
    "other_language": "language",
    "flagged": None,
    "empty": None,
    "too_short": "min_chars",
    "too_long": "max_chars",
    "duplicate": None,
    "near_duplicate": "keep_near_duplicates",
}


def draw_questions(
    spec: QuestionSource, count: int, setting: str, *, at_least: int
) -> tuple[pa.Table, dict[str, int]]:
    """Up to `count` questions (id, text), and how many rows were read, dropped for each reason and drawn.

    A larger count extends a smaller one. Near-duplicates are looked for only until the draw is full."""
    counts = dict.fromkeys(["read", *REASONS, "drawn"], 0)
    candidates: set[str] = set()
    for row in first_rows(_batches(spec, setting), spec.scan_rows):
        counts["read"] += 1
        text = first_turn(row)
        if reason := _fault(text, row, spec) or ("duplicate" if text in candidates else None):
            counts[reason] += 1
        else:
            candidates.add(str(text))

    drawn: list[str] = []
    earlier, spellings = NearDuplicates(), set()
    for text in seeded_order(candidates, spec.seed):
        if len(drawn) == count:
            break
        if not spec.keep_near_duplicates and not earlier.admit(text):
            counts["near_duplicate"] += 1
        elif (
            spelling := " ".join(text.casefold().split())
        ) in spellings:  # or it could be trained on and tested
            counts["duplicate"] += 1
        else:
            spellings.add(spelling)
            drawn.append(text)
    counts["drawn"] = len(drawn)
    if len(drawn) < at_least:
        raise UserError(_shortage(spec, counts, at_least, setting))
    return pa.table({"id": [text_id(text) for text in drawn], "text": drawn}, SCHEMA), counts


def _batches(spec: QuestionSource, setting: str) -> Iterator[pa.Table]:
    for part in open_parts(spec, [spec.column] if spec.column else USUAL_NAMES, setting):
        yield from part.read(question_columns(part, spec.column, setting))


def _fault(text: str | None, row: Mapping[str, str], spec: QuestionSource) -> str | None:
    if text is None:
        return "not_first_turn"
    if not is_in_language(row, spec.language):
        return "other_language"
    if is_flagged(row):
        return "flagged"
    if len(text) < spec.min_chars:
        return "too_short" if text else "empty"
    return "too_long" if len(text) > spec.max_chars else None


def _shortage(spec: QuestionSource, counts: Mapping[str, int], needed: int, setting: str) -> str:
    dropped = [reason for reason in REASONS if counts[reason]]
    tally = ", ".join(f"{counts[reason]} {reason.replace('_', ' ')}" for reason in dropped) or "none"
    levers = ["source", *filter(None, (REASONS[reason] for reason in dropped))]
    if counts["read"] == spec.scan_rows:
        levers.append("scan_rows")
    return (
        f"{setting} needs {needed} questions, but {spec.source} gives {counts['drawn']} "
        f"({counts['read']} rows read; dropped: {tally}). Ask for fewer, or change "
        f"{' or '.join(f'{setting}.{lever}' for lever in levers)}."
    )
