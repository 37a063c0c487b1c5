"""Read one tidy table, also after a spreadsheet has saved it again.

Arrow parses it, since slots.csv is long. Labels stay text, so a cell named "01" keeps its name."""

import io
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from personarig.errors import UserError
from personarig.sources.columns import plain_name
from personarig.sources.delimited import Header, find_header
from personarig.sources.text_files import lines

VERBATIM = "marker"  # a leading space is part of its token
NO_VALUE = ["", "nan", "na", "n/a", "#n/a", "null"]
NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
DECIMAL_COMMA = r"[+-]?(0,\d+|\d+,(\d{1,2}|\d{4,}))([eE][+-]?\d+)?"  # 1,028 could also be a thousand and 28

Names = Mapping[str, Sequence[str]]  # a column -> the labels that it may hold


@dataclass(frozen=True)
class Table:
    path: Path
    rows: pd.DataFrame  # text, indexed by line
    decimal_comma: bool = False

    def where(self, chosen: pd.Series) -> "Table":
        return replace(self, rows=self.rows[chosen])

    def assign(self, **columns: str | pd.Series) -> "Table":
        return replace(self, rows=self.rows.assign(**columns))

    def require(self, columns: Collection[str]) -> None:
        if missing := [column for column in columns if column not in self.rows]:
            found = f"Its columns are {', '.join(self.rows)}." if len(self.rows.columns) else "It is empty."
            raise UserError(f"{self.path} lacks the column {', '.join(missing)}. {found}")

    def has_values(self, column: str) -> bool:
        return column in self.rows and not self._blank(column).all()

    def _blank(self, column: str) -> pd.Series:
        return self.rows[column].str.lower().isin(NO_VALUE)

    def parse(self, column: str) -> pd.Series:
        """NaN wherever the column holds no number."""
        text = self.rows[column].str.replace("−", "-")
        if self.decimal_comma:
            text = text.str.replace(",", ".")
        numbers = pa.array(text.where(text.str.fullmatch(NUMBER))).cast(pa.float64())
        return pd.Series(numbers.to_numpy(zero_copy_only=False), text.index)

    def numbers(self, column: str, *, may_be_blank: bool = False) -> pd.Series:
        self.require([column])
        values = self.parse(column)
        bad = ~np.isfinite(values)
        if may_be_blank:
            bad &= ~self._blank(column)
        if len(faults := self.rows.loc[bad, column]):
            raise UserError(
                f"{self.path}, line {faults.index[0]}: {column} must be a finite number, not "
                f"{faults.iloc[0]!r}. Write it as in -1234.5, with no unit or thousands separator."
            )
        return values

    def require_unique(self, keys: list[str]) -> None:
        if len(repeated := self.rows.loc[self.rows.duplicated(keys), keys]):
            raise UserError(
                f"{self.path} has more than one row for {_describe(keys, list(repeated.iloc[0]))} "
                f"(line {repeated.index[0]})."
            )

    def require_known(self, names: Names) -> None:
        for key, known in names.items():
            if key in self.rows and len(unknown := self.rows.loc[~self.rows[key].isin(known), key]):
                raise UserError(
                    f"{self.path}, line {unknown.index[0]}: unknown {key} {unknown.iloc[0]!r}. "
                    f"Known: {', '.join(known)}."
                )

    def grid(self, keys: list[str], names: Names, part: str = "") -> tuple[dict[str, list[str]], np.ndarray]:
        """The labels of each key, and the rows' positions in an array with one dimension per key.

        A key that is not in names takes its labels from the table."""
        self.require_known(names)
        labels = {key: list(names.get(key) or self.rows[key].unique()) for key in keys}
        positions = np.full([len(labels[key]) for key in keys], -1)
        codes = tuple(pd.Index(labels[key]).get_indexer(self.rows[key]) for key in keys)
        positions[codes] = np.arange(len(self.rows))
        if (positions >= 0).sum() < len(self.rows):
            self.require_unique(keys)
        if len(missing := np.argwhere(positions < 0)):
            first = [labels[key][code] for key, code in zip(keys, missing[0], strict=True)]
            raise UserError(
                f"{self.path} is incomplete: it lacks {len(missing)} of {positions.size} rows{part}, "
                f"the first being {_describe(keys, first)}."
            )
        return labels, positions


def read_table(path: Path, labels: Sequence[str]) -> Table:
    """`labels` are columns that every row must fill."""
    if not path.is_file():
        raise UserError(f"The table {path.name} is missing from {path.parent}.")
    header = find_header(path, set(labels))
    rows = _rows(path, header) if header.names else pd.DataFrame()
    table = Table(path, rows, header.separator != "," and _has_decimal_commas(rows))
    table.require(labels)
    for label in labels:
        if len(blank := rows.index[rows[label] == ""]):
            raise UserError(f"{path}, line {blank[0]}: the row has no {label}. Remove it if it is a note.")
    return table


def read_optional(path: Path, labels: Sequence[str]) -> Table | None:
    """None for a table that is absent or has no rows."""
    if not path.is_file() or not any(line.strip() for line in lines(path)):
        return None
    table = read_table(path, labels)
    return None if table.rows.empty else table


def _describe(keys: Sequence[str], values: Sequence[str]) -> str:
    return ", ".join(f"{key} {value}" for key, value in zip(keys, values, strict=True))


def _has_decimal_commas(rows: pd.DataFrame) -> bool:
    def anywhere(pattern: str) -> bool:
        return any(rows[column].str.replace("−", "-").str.fullmatch(pattern).any() for column in rows)

    return anywhere(DECIMAL_COMMA) and not anywhere(r"[+-]?\d*\.\d+")


def _rows(path: Path, header: Header) -> pd.DataFrame:
    names = [plain_name(name) for name in header.names]
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise UserError(f"{path} has more than one column named {repeated[0]}.")
    cells = _parse(path, header)
    rows = pd.DataFrame({name: cells[index].to_pandas() for index, name in enumerate(names) if name})
    rows = rows.assign(**{name: rows[name].str.strip() for name in rows if name != VERBATIM})
    if VERBATIM in rows and rows[VERBATIM].iloc[0].startswith(" "):  # the header shows a padded separator
        rows[VERBATIM] = rows[VERBATIM].str.removeprefix(" ")
    rows.index += header.line
    is_header = (rows == rows.iloc[0]).all(axis=1)  # joined exports repeat it
    return rows[~is_header & (rows != "").any(axis=1)]


def _parse(path: Path, header: Header) -> pa.Table:
    """A row for each line from the header on, so that a fault can be given its line."""
    blank = f" \t\n{header.separator}"
    text = "".join(line if line.strip(blank) else "\n" for line in islice(lines(path), header.line - 1, None))
    names = [str(index) for index in range(len(header.names))]
    try:
        return csv.read_csv(
            io.BytesIO(f"{text}\n".encode()),
            csv.ReadOptions(column_names=names, use_threads=False),
            csv.ParseOptions(delimiter=header.separator, newlines_in_values=True, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if not (fault := re.search(r"Row #(\d+): Expected \d+ columns, got (\d+)", str(error))):
            raise UserError(f"{path} is not a CSV table: {error}") from error
        raise UserError(
            f"{path}, line {header.line - 1 + int(fault[1])}: {fault[2]} cells, but the header has "
            f"{len(names)}. Remove the line if it is a note, and put a cell that holds "
            f"{header.separator!r} in quotes."
        ) from error
