"""CSV in which no text is run as a formula when a spreadsheet opens it."""

import re
from pathlib import Path

import pandas as pd

# Where a cell starts, also for a spreadsheet that splits at semicolons or tabs, or that trims spaces.
CELL_START = r"(?:^|(?<=[;\t\r\n]))"
# Text with an apostrophe of its own gets another, or it would lose that one when it is read back.
FORMULA_AHEAD = r"(?=['\s]*[=+\-@])"
FORMULA, ESCAPED = re.compile(CELL_START + FORMULA_AHEAD), re.compile(f"{CELL_START}'{FORMULA_AHEAD}")


def _as_text(value: object) -> object:
    return FORMULA.sub("'", value) if isinstance(value, str) else value


def unescaped(text: str) -> str:
    """A cell's text as `write_csv` was given it."""
    return ESCAPED.sub("", text)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that could be a formula gets an apostrophe before it. Numbers stay as they are."""
    text = table.select_dtypes(exclude=["number", "bool"])
    safe = table.assign(**{column: text[column].astype(object).map(_as_text) for column in text})
    safe.rename(columns=_as_text).to_csv(path, index=False, lineterminator="\n")
