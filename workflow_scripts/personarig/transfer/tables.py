"""Read and check a folder of the transfer study's tidy tables.

Recovery is a held-out R² divided by the ceiling. It is NaN wherever that ceiling is below the eligibility
floor, so no statistic or figure can divide by a ceiling that is only noise.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import pandas as pd

from personarig.errors import UserError
from personarig.transfer.rungs import RUNGS

TIER_CODES = {"A": 3, "B": 2, "C": 1, "D": 0}
CAP = "cap"
DRAW_OUTCOMES = ("scored", "refused", "unusable")

_FIT = ("ceiling_r2", "transfer_r2")
_CHARACTER_NUMBERS = (
    "axis_score",
    *(f"draws_{outcome}" for outcome in DRAW_OUTCOMES),
    "fit_rows",
    *_FIT,
    "identity_bias_r2",
    "random_operator_r2",
    "context_closeness",
    "answer_closeness",
)


@dataclass(frozen=True)
class Rules:
    """What analysis.json holds. The defaults are the published study's."""

    rung: str = "bias_refit"
    eligible_ceiling: float = 0.05
    min_panel: int = 12
    alpha: float = 0.05
    tier_rho: float = 0.5
    axis_range: float = 8
    freeze: str | None = None
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Tables:
    """Every table but `gates` has one row per character, in the order of their lower-case names."""

    rules: Rules
    # characters.csv, with `eligible`, `tier_code` and three recoveries: `recovery` itself,
    # `identity_bias_recovery` and `random_operator_recovery`
    characters: pd.DataFrame
    by_rung: pd.DataFrame  # recovery, a column per rung
    by_k: pd.DataFrame  # recovery, a column per k that all characters share, then "cap" for their largest
    by_fold_seed: pd.DataFrame  # recovery, a column per seed
    inserted: pd.Series | None  # recovery in inserted mode, if that was run
    gates: pd.DataFrame  # gates.csv, empty without that file


def read_tables(folder: Path) -> Tables:
    rules = _read_rules(folder / "analysis.json")
    floor = rules.eligible_ceiling
    characters = _read_characters(folder / "characters.csv", floor)
    panel = characters.index

    def read_recoveries(name: str, *keys: str) -> pd.DataFrame:
        table = _read(folder / name, ["character"], [*keys, *_FIT], key=["character", *keys], optional=True)
        _require_known(table["character"], panel, folder / name)
        return table.assign(recovery=_recovery(table["transfer_r2"], table["ceiling_r2"], floor))

    inserted = read_recoveries("inserted.csv").set_index("character")["recovery"]
    return Tables(
        rules,
        characters,
        _read_rungs(folder / "rungs.csv", characters, floor),
        _by_k(read_recoveries("across_k.csv", "k")).reindex(panel),
        _widen(read_recoveries("fold_seeds.csv", "fold_seed"), "fold_seed").reindex(panel),
        inserted.reindex(panel) if len(inserted) else None,
        _read_gates(folder / "gates.csv"),
    )


def _recovery(r2: pd.Series, ceiling: pd.Series, floor: float) -> pd.Series:
    return r2 / ceiling.where(_eligible(ceiling, floor))


def _eligible(ceiling: pd.Series, floor: float) -> pd.Series:
    return (ceiling >= floor) & (ceiling > 0)


def _read_rules(path: Path) -> Rules:
    if not path.exists():
        return Rules()
    try:
        values = json.loads(path.read_text("utf-8"))
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(values, dict):
        raise UserError(f"{path} must hold one JSON object.")
    _require_known(pd.Series(list(values), name="key"), [field.name for field in fields(Rules)], path)
    for name, value in values.items():
        if isinstance(getattr(Rules, name), int | float) and not isinstance(value, int | float):
            raise UserError(f"{path}: {name} must be a number, not {value!r}.")
    rules = Rules(**values)
    _require_known(pd.Series([rules.rung], name="rung"), RUNGS, path)
    return rules


def _read_characters(path: Path, floor: float) -> pd.DataFrame:
    table = _read(path, ["character", "name", "tier", "anchor"], _CHARACTER_NUMBERS, key=["character"])
    table = table.set_index("character").sort_values(
        "name", key=lambda names: names.str.lower(), kind="stable"
    )
    _require_known(table["tier"][table["tier"] != ""], list(TIER_CODES), path)
    _require_known(table["anchor"].str.lower(), ["0", "1", "false", "true", ""], path)
    ceiling = table["ceiling_r2"]
    return table.assign(
        anchor=table["anchor"].str.lower().isin(["1", "true"]),
        tier_code=table["tier"].map(TIER_CODES).astype(float),
        eligible=_eligible(ceiling, floor),
        recovery=_recovery(table["transfer_r2"], ceiling, floor),
        identity_bias_recovery=_recovery(table["identity_bias_r2"], ceiling, floor),
        random_operator_recovery=_recovery(table["random_operator_r2"], ceiling, floor),
    )


def _read_rungs(path: Path, characters: pd.DataFrame, floor: float) -> pd.DataFrame:
    table = _read(path, ["character", "rung_name"], ["r2"], key=["character", "rung_name"])
    _require_known(table["character"], characters.index, path)
    _require_known(table["rung_name"], RUNGS, path)
    r2 = table.pivot(index="character", columns="rung_name", values="r2").reindex(characters.index)
    r2 = r2.reindex(columns=RUNGS).astype(float)
    return pd.DataFrame({rung: _recovery(r2[rung], characters["ceiling_r2"], floor) for rung in RUNGS})


def _read_gates(path: Path) -> pd.DataFrame:
    numbers = ["mean_score", "unmasked_mean_score", "items_changed"]
    table = _read(path, ["gate", "character"], numbers, key=["gate", "character"], optional=True)
    _require_known(table["gate"], ["flatness", "name_mask"], path)
    return table


def _widen(table: pd.DataFrame, column: str) -> pd.DataFrame:
    wide = table.pivot(index="character", columns=column, values="recovery")
    return wide.rename(columns=lambda number: str(int(number)))


def _by_k(table: pd.DataFrame) -> pd.DataFrame:
    """The cap on k follows each character's row count, so the caps are compared with each other."""
    if table.empty:
        return pd.DataFrame()
    caps = table.loc[table.groupby("character")["k"].idxmax()].set_index("character")
    shared = table.groupby("k")["character"].transform("size") == len(caps)
    return (
        _widen(table[shared & (table["k"] < caps["k"].max())], "k")
        .reindex(caps.index)
        .assign(**{CAP: caps["recovery"]})
    )


def _read(
    path: Path, text: Sequence[str], numbers: Sequence[str], *, key: Sequence[str], optional: bool = False
) -> pd.DataFrame:
    """The named columns, with NaN for a blank or infinite number. An absent optional table has no rows."""
    columns = [*text, *numbers]
    if path.is_file():
        try:
            # Read as text, or a character called Nan or None would be taken for a missing value.
            table = pd.read_csv(path, dtype=str, keep_default_na=False)
        except ValueError as error:
            raise UserError(f"{path} cannot be read as CSV: {error}") from error
    elif optional:
        table = pd.DataFrame(columns=columns, dtype=str)
    else:
        raise UserError(f"The table {path} is missing.")
    if missing := [column for column in columns if column not in table]:
        raise UserError(f"{path} lacks the column{'s' * (len(missing) > 1)} {', '.join(missing)}.")
    table = table[columns]
    if (table[list(key)] == "").any(axis=None):
        raise UserError(f"{path} has a row with no {' or '.join(key)}.")
    if len(repeated := table[table.duplicated(list(key))]):
        raise UserError(f"{path} has more than one row for {', '.join(repeated.iloc[0][list(key)])}.")
    return table.assign(**{column: _numbers(table[column], path) for column in numbers})


def _numbers(column: pd.Series, path: Path) -> pd.Series:
    try:
        values = column.replace("", "nan").astype(float)
    except ValueError as error:
        raise UserError(f"{path}: the column {column.name} must hold numbers ({error}).") from error
    return values.where(np.isfinite(values))


def _require_known(values: pd.Series, known: Sequence[str], path: Path) -> None:
    if len(unknown := values[~values.isin(known)]):
        choices = ", ".join(filter(None, known)) or "none"
        raise UserError(f"{path} has the unknown {values.name} {unknown.iloc[0]!r}. Known: {choices}.")
