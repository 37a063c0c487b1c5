"""A user's own axis: a table with a name and a number for each character."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from personarig.errors import UserError
from personarig.sources.columns import Column
from personarig.sources.reader import first_rows, read_columns

SETTING = "transfer.axis.table"
MAX_ROWS = 100_000


def _number(text: str, where: str) -> float:
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", text):
        raise UserError(f"{where} is {text}, where the comma may part thousands or decimals. Use a point.")
    try:
        number = float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise UserError(f"{where} must be a plain number, not {text!r}.")
    return number


def _plain(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().casefold()


def read_axis(table: Any, names: Sequence[str]) -> dict[str, float]:
    """Names match whatever their case, and rows of other names are passed over."""
    columns = {
        key: Column(getattr(table, key), f"{SETTING}.{key}") for key in ("name_column", "score_column")
    }
    panel = {_plain(name): name for name in names}
    scores: dict[str, float] = {}
    for number, row in enumerate(first_rows(read_columns(table, columns, SETTING), MAX_ROWS + 1)):
        if number == MAX_ROWS:
            raise UserError(
                f"{table.source} has over {MAX_ROWS:,} rows. {SETTING} takes one for each character."
            )
        if name := panel.get(_plain(row["name_column"])):
            score = _number(row["score_column"].strip(), f"{table.source}: the score of {name}")
            if scores.setdefault(name, score) != score:
                raise UserError(f"{table.source} gives {name} two scores, {scores[name]:g} and {score:g}.")
    if missing := [name for name in names if name not in scores]:
        raise UserError(f"{table.source} ({SETTING}) has no row for {', '.join(missing)}.")
    return scores
