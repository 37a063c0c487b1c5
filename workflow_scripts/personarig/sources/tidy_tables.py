"""A study's tidy table of results, also after a spreadsheet has saved it again.

Labels stay text, so a cell named "01" keeps its name."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from personarig.errors import UserError
from personarig.sources.columns import plain_name
from personarig.sources.delimited import Header, find_header, table_rows
from personarig.sources.numbers import HOW_TO_WRITE, has_decimal_commas, is_blank, parse_numbers

Names = Mapping[str, Sequence[str]]  # a column -> the labels that it may hold


@dataclass(frozen=True)
class TidyTable:
    path: Path
    rows: pd.DataFrame  # text, indexed by line
    decimal_comma: bool = False

    @classmethod
    def read(cls, path: Path, expected: Collection[str], verbatim: str | None = None) -> Self:
        """`expected` columns tell the header from a title. The `verbatim` one keeps its outer spaces."""
        if not path.is_file():
            raise UserError(f"The table {path.name} is missing from {path.parent}.")
        header = find_header(path, set(expected))
        rows = _rows(path, header, verbatim) if header.names else pd.DataFrame()
        return cls(path, rows, has_decimal_commas(rows[column] for column in rows))

    def where(self, chosen: pd.Series) -> Self:
        return replace(self, rows=self.rows[chosen])

    def assign(self, **columns: str | pd.Series) -> Self:
        return replace(self, rows=self.rows.assign(**columns))

    def has_values(self, column: str) -> bool:
        return column in self.rows and not is_blank(self.rows[column]).all()

    def parse(self, column: str) -> pd.Series:
        """NaN wherever the column holds no number."""
        return parse_numbers(self.rows[column], decimal_comma=self.decimal_comma)

    def numbers(self, column: str, *, may_be_blank: bool = False) -> pd.Series:
        self.require([column])
        values = self.parse(column)
        bad = ~np.isfinite(values)
        if may_be_blank:
            bad &= ~is_blank(self.rows[column])
        if len(faults := self.rows.loc[bad, column]):
            raise self.fault(
                faults, f"{column} must be a finite number, not {faults.iloc[0]!r}. {HOW_TO_WRITE}"
            )
        return values

    def fault(self, rows: pd.Series | pd.DataFrame, cause: str) -> UserError:
        """Names the line of the first of those rows."""
        return UserError(f"{self.path}, line {rows.index[0]}: {cause}.")

    def require(self, columns: Collection[str]) -> None:
        if missing := [column for column in columns if column not in self.rows]:
            found = f"Its columns are {', '.join(self.rows)}." if len(self.rows.columns) else "It is empty."
            raise UserError(f"{self.path} lacks the column {', '.join(missing)}. {found}")

    def require_filled(self, columns: Collection[str]) -> None:
        self.require(columns)
        for column in columns:
            if len(blank := self.rows[self.rows[column] == ""]):
                raise self.fault(blank, f"the row has no {column}. Remove it if it is a note")

    def require_unique(self, keys: list[str]) -> None:
        if len(repeated := self.rows.loc[self.rows.duplicated(keys), keys]):
            raise self.fault(repeated, f"more than one row for {describe_row(keys, list(repeated.iloc[0]))}")

    def require_known(self, names: Names) -> None:
        for key, known in names.items():
            if key in self.rows and len(unknown := self.rows.loc[~self.rows[key].isin(known), key]):
                raise self.fault(unknown, f"unknown {key} {unknown.iloc[0]!r}. Known: {', '.join(known)}")


def describe_row(keys: Sequence[str], values: Sequence[str]) -> str:
    return ", ".join(f"{key} {value}" for key, value in zip(keys, values, strict=True))


def _rows(path: Path, header: Header, verbatim: str | None) -> pd.DataFrame:
    names = [plain_name(name) for name in header.names]
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise UserError(f"{path} has more than one column named {name}.")
    by_line = dict(table_rows(path, header, keep_spaces=verbatim in names))
    heading = by_line.pop(header.line)
    columns = {}
    for position, name in enumerate(names):
        if name:
            cells = pd.Series([row[position] for row in by_line.values()], dtype=str)
            padding = " " * heading[position].startswith(" ")  # the header shows a padded separator
            columns[name] = cells.str.removeprefix(padding) if name == verbatim else cells.str.strip()
    return pd.DataFrame(columns).set_axis(list(by_line))
