"""Numbers in a table's cells, as people and spreadsheets write them."""

from collections.abc import Iterable

import pandas as pd
import pyarrow as pa

NO_VALUE = ["", "nan", "na", "n/a", "#n/a", "null"]
NUMBER = r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)"
DECIMAL_COMMA = r"[+-]?(0,\d+|\d+,(\d{1,2}|\d{4,}))(e[+-]?\d+)?"  # 1,028 could also be a thousand and 28
DECIMAL_POINT = r"[+-]?\d*\.\d+(e[+-]?\d+)?"
HOW_TO_WRITE = "Write it as in -1234.5, with no unit or thousands separator"


def _plain(cells: pd.Series) -> pd.Series:
    return cells.str.strip().str.lower().str.replace("−", "-")


def is_blank(cells: pd.Series) -> pd.Series:
    return _plain(cells).isin(NO_VALUE)


def has_decimal_commas(columns: Iterable[pd.Series]) -> bool:
    """Whether some comma can only be a decimal one, and no number has a decimal point."""
    plain = [_plain(cells) for cells in columns]

    def anywhere(pattern: str) -> bool:
        return any(cells.str.fullmatch(pattern).any() for cells in plain)

    return anywhere(DECIMAL_COMMA) and not anywhere(DECIMAL_POINT)


def parse_numbers(cells: pd.Series, *, decimal_comma: bool) -> pd.Series:
    """NaN wherever a cell holds no number."""
    text = _plain(cells).str.replace(",", ".") if decimal_comma else _plain(cells)
    numbers = pa.array(text.where(text.str.fullmatch(NUMBER))).cast(pa.float64())
    return pd.Series(numbers.to_numpy(zero_copy_only=False), text.index)
