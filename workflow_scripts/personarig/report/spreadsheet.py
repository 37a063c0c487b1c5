"""CSV in which no text is run as a formula when a spreadsheet opens it."""

import re
from pathlib import Path

import pandas as pd

# Where a cell starts, also for a spreadsheet that splits at semicolons or tabs, or that trims spaces.
FORMULA = re.compile(r"(?:^|(?<=[;\t\r\n]))(?=\s*[=+\-@])")


def _as_text(value: object) -> object:
    return FORMULA.sub("'", value) if isinstance(value, str) else value


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Text that could be a formula gets an apostrophe before it. Numbers stay as they are."""
    text = table.select_dtypes(exclude=["number", "bool"])
    safe = table.assign(**{column: text[column].astype(object).map(_as_text) for column in text})
    safe.rename(columns=_as_text).to_csv(path, index=False, lineterminator="\n")
