"""The transfer study's tidy tables, in which any number and most columns may be missing."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from personarig.errors import UserError
from personarig.sources.tidy_tables import TidyTable

WHOLE_NUMBERS = ("k", "fold_seed", "block")


def read_table(
    path: Path,
    key: Sequence[str],
    numbers: Sequence[str],
    *,
    text: Sequence[str] = (),
    required: Sequence[str] = (),
    unique: bool = True,
) -> pd.DataFrame:
    """The named columns, with NaN for a blank or infinite number. Keys, but for ids, are in lower case.

    A column that is neither a key nor required may be absent, and is then blank. So may the whole table,
    if no column is required.
    """
    columns = [*key, *text, *numbers]
    table = TidyTable.read(path, columns) if required or path.is_file() else TidyTable(path, pd.DataFrame())
    if required or len(table.rows.columns):
        table.require(required)
        table.require_filled(key)
    cells = table.rows.reindex(columns=columns, fill_value="").astype(str)
    lower = {column: cells[column].map(str.lower) for column in key if column != "conversation"}
    table = TidyTable(path, cells.assign(**lower), table.decimal_comma)
    table = table.assign(**{column: _whole(table, column) for column in key if column in WHOLE_NUMBERS})
    if unique:
        table.require_unique(list(key))
    return table.rows.assign(**{column: _finite(table, column) for column in numbers}).reset_index(drop=True)


def require_known(values: pd.Series, known: Collection[str], path: Path) -> None:
    if len(unknown := values[~values.isin(list(known))]):
        choices = ", ".join(filter(None, known)) or "none"
        raise UserError(f"{path} has the unknown {values.name} {unknown.iloc[0]!r}. Known: {choices}.")


def _whole(table: TidyTable, column: str) -> pd.Series:
    values = table.numbers(column)
    if len(broken := values[values % 1 != 0]):
        raise table.fault(broken, f"{column} must hold whole numbers")
    return values.astype(int)


def _finite(table: TidyTable, column: str) -> pd.Series:
    bounded = table.where(~np.isinf(table.parse(column)))
    return bounded.numbers(column, may_be_blank=True).reindex(table.rows.index)
