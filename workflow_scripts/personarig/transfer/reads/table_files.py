"""Read one tidy table, also after a spreadsheet has saved it again."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from personarig.errors import UserError
from personarig.sources.columns import plain_name
from personarig.sources.delimited import open_delimited

NO_VALUE = ("", "nan", "na", "n/a", "#n/a", "null")
WHOLE_NUMBERS = ("k", "fold_seed", "block")
DECIMAL_COMMA = r"[+-]?(0,\d+|\d+,(\d{1,2}|\d{4,}))"  # 1,028 could also be a thousand and 28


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
    if required and not path.is_file():
        raise UserError(f"The table {path} is missing.")
    table = _cells(path, [*key, *text, *numbers], [*key, *required], may_be_empty=not required)
    table = table.assign(
        **{column: table[column].map(str.lower) for column in key if column != "conversation"}
    )
    for column in key:
        if (table[column] == "").any():
            raise UserError(f"{path} has a row with no {column}.")
    whole = [column for column in key if column in WHOLE_NUMBERS]
    table = table.assign(**_numbers(table[[*whole, *numbers]], path))
    for column in whole:
        if (table[column] % 1 != 0).any():
            raise UserError(f"{path}: the column {column} must hold whole numbers.")
    table = table.astype(dict.fromkeys(whole, int))
    if unique and len(repeated := table.loc[table.duplicated(list(key)), list(key)]):
        raise UserError(f"{path} has more than one row for {', '.join(map(str, repeated.iloc[0]))}.")
    return table


def require_known(values: pd.Series, known: Collection[str], path: Path) -> None:
    if len(unknown := values[~values.isin(list(known))]):
        choices = ", ".join(filter(None, known)) or "none"
        raise UserError(f"{path} has the unknown {values.name} {unknown.iloc[0]!r}. Known: {choices}.")


def _cells(path: Path, columns: list[str], required: list[str], *, may_be_empty: bool) -> pd.DataFrame:
    part = open_delimited(path, columns) if path.is_file() else None
    if part is None or (may_be_empty and not part.routes):
        return pd.DataFrame(columns=columns, dtype=str)
    header = [str(route[0]) for route in part.routes]
    plain = [plain_name(name) for name in header]
    if missing := [column for column in required if column not in plain]:
        found = part.describe_columns() if header else "It is empty."
        raise UserError(f"{path} lacks the column{'s' * (len(missing) > 1)} {', '.join(missing)}. {found}")
    if repeated := [column for column in columns if plain.count(column) > 1]:
        raise UserError(f"{path} has more than one column named {repeated[0]}.")
    names = {column: header[plain.index(column)] for column in columns if column in plain}
    batches = list(part.batches(list(names.values())))
    cells = {
        column: [cell.strip() for batch in batches for cell in batch[name]] for column, name in names.items()
    }
    return pd.DataFrame(cells, dtype=str).reindex(columns=columns, fill_value="").astype(str)


def _numbers(cells: pd.DataFrame, path: Path) -> dict[str, pd.Series]:
    flat = pd.Series(cells.to_numpy().ravel(), dtype=str)
    if not flat.str.contains(".", regex=False).any() and flat.str.fullmatch(DECIMAL_COMMA).any():
        cells = cells.replace(",", ".", regex=True)
    return {
        column: pd.Series([_number(cell, column, path) for cell in cells[column].tolist()], dtype=float)
        for column in cells
    }


def _number(cell: str, column: str, path: Path) -> float:
    try:
        value = np.nan if cell.lower() in NO_VALUE else float(cell.replace("−", "-"))
    except ValueError as error:
        raise UserError(
            f"{path}: the column {column} must hold numbers, not {cell!r}. Write them as in -1234.5, with "
            "no unit or thousands separator, or leave the cell empty."
        ) from error
    return value if abs(value) < np.inf else np.nan
