"""The leakage study's tidy tables, whose rows fill a grid of cells, seeds, personas and questions."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from personarig.errors import UserError
from personarig.sources.text_files import lines
from personarig.sources.tidy_tables import Names, TidyTable, describe_row


class Table(TidyTable):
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
                f"the first being {describe_row(keys, first)}."
            )
        return labels, positions


def read_table(path: Path, labels: Sequence[str]) -> Table:
    """`labels` are columns that every row must fill."""
    table = Table.read(path, labels, verbatim="marker")  # a leading space is part of its token
    table.require_filled(labels)
    return table


def read_optional(path: Path, labels: Sequence[str]) -> Table | None:
    """None for a table that is absent or has no rows."""
    if not path.is_file() or not any(line.strip() for line in lines(path)):
        return None
    table = read_table(path, labels)
    return None if table.rows.empty else table
