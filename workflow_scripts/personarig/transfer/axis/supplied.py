"""A user's own axis: a table with a name and a number for each character."""

import math
import unicodedata
from collections.abc import Sequence
from typing import Any

import pandas as pd

from personarig.errors import UserError
from personarig.sources.columns import Column
from personarig.sources.numbers import has_decimal_commas, parse_numbers
from personarig.sources.reader import first_rows, read_columns

SETTING = "transfer.axis.table"
MAX_ROWS = 100_000


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def read_axis(table: Any, names: Sequence[str]) -> dict[str, float]:
    """Names match whatever their case, and rows of other names are passed over."""
    columns = {
        key: Column(getattr(table, key), f"{SETTING}.{key}") for key in ("name_column", "score_column")
    }
    rows = list(first_rows(read_columns(table, columns, SETTING), MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise UserError(f"{table.source} has over {MAX_ROWS:,} rows. {SETTING} takes one for each character.")
    cells = pd.Series([row["score_column"] for row in rows], dtype=str)
    numbers = parse_numbers(cells, decimal_comma=has_decimal_commas([cells]))
    panel = {_plain(name): name for name in names}
    scores: dict[str, float] = {}
    for row, cell, score in zip(rows, cells, numbers.tolist(), strict=True):
        if name := panel.get(_plain(row["name_column"])):
            if not math.isfinite(score):
                hint = " A comma may part thousands or decimals, so write as in -1234.5." * ("," in cell)
                raise UserError(
                    f"{table.source}: the score of {name} must be a plain number, not {cell!r}.{hint}"
                )
            if scores.setdefault(name, score) != score:
                raise UserError(f"{table.source} gives {name} two scores, {scores[name]:g} and {score:g}.")
    if missing := [name for name in names if name not in scores]:
        raise UserError(f"{table.source} ({SETTING}) has no row for {', '.join(missing)}.")
    return scores
