"""Read and check a folder of tidy tables: a run's own, or the published study's."""

from pathlib import Path

import numpy as np
import pandas as pd

from personarig.errors import UserError
from personarig.leakage.reads.cell_table import read_cells
from personarig.leakage.reads.criteria import STRENGTH, read_criteria
from personarig.leakage.reads.design import find_axes
from personarig.leakage.reads.score_tables import read_controls, read_scores, read_synthetic
from personarig.leakage.reads.sweep import Strength, Sweep
from personarig.leakage.reads.table_files import Names, Table, read_optional, read_table

FLAGS = ("is_source", "published_held_out", "clean_held_out")


def read_sweep(folder: Path) -> Sweep:
    criteria = read_criteria(folder / "analysis.json")
    personas, flagged = _read_personas(folder / "personas.csv")
    cells = read_cells(folder / "cells.csv", criteria.knobs, personas, flagged["is_source"])
    names = {"cell": [cell.name for cell in cells], "persona": personas}
    scores = read_scores(folder, criteria, cells, names)
    deciding = next(iter(scores.values()))
    runs = {"cell": names["cell"], "seed": deciding.seeds}
    sets = {
        "held_out": sorted(flagged["published_held_out"]),
        "panel": [persona for persona in personas if persona not in flagged["is_source"]],
        "clean": sorted(flagged["clean_held_out"]),
    }
    return Sweep(
        criteria=criteria,
        cells=cells,
        axes=find_axes(cells),
        sets={name: members for name, members in sets.items() if members},
        scores=scores,
        strength=_read_strength(folder / "strength.csv", runs) if STRENGTH in criteria.at else None,
        controls=read_controls(folder / "controls.csv", criteria, deciding),
        trajectories=_read_trajectories(folder / "trajectories.csv", names),
        distances=_read_distances(folder / "nearest_negative_distance.csv", names),
        base_grid=_read_grid(
            folder / "base_logprob_grid.csv", ["persona", "question"], "base_logprob", names
        ),
        canned_means=_read_grid(folder / "canned_cell_means.csv", ["cell"], "delta_logprob", names),
        synthetic=read_synthetic(folder / "synthetic_sweep.csv", names),
    )


def _flag(table: Table, column: str) -> pd.Series:
    values = table.numbers(column)
    if len(bad := values[~values.isin([0, 1])]):
        raise UserError(f"{table.path}, line {bad.index[0]}: {column} must be 0 or 1, not {bad.iloc[0]:g}.")
    return values == 1


def _read_personas(path: Path) -> tuple[list[str], dict[str, list[str]]]:
    """The panel, and the personas that have each flag."""
    table = read_table(path, ["persona", *FLAGS])
    table.require_unique(["persona"])
    flagged = {flag: list(table.rows.loc[_flag(table, flag), "persona"]) for flag in FLAGS}
    for flag in ("is_source", "clean_held_out"):
        if not flagged[flag]:
            raise UserError(f"{path} must have at least one persona with {flag} = 1.")
    return list(table.rows["persona"]), flagged


def _read_strength(path: Path, runs: Names) -> Strength:
    table = read_table(path, ["cell", "seed", "reached"])
    _, positions = table.grid(["cell", "seed"], runs)
    reached = _flag(table, "reached")

    def column(name: str) -> np.ndarray:
        return table.where(reached).numbers(name).reindex(reached.index).to_numpy()[positions]

    first, last = column("step_before"), column("step_after")
    step = first + column("weight") * (last - first)
    return Strength(reached.to_numpy()[positions], column("strength_before"), column("strength_after"), step)


def _read_trajectories(path: Path, names: Names) -> pd.DataFrame | None:
    table = read_optional(path, ["cell", "seed", "persona", "role"])
    if table is None:
        return None
    table.require_known(names)
    return table.rows.assign(**{column: table.numbers(column) for column in ("step", "logprob", "margin")})


def _read_distances(path: Path, names: Names) -> pd.DataFrame | None:
    table = read_optional(path, ["cell", "persona"])
    if table is None:
        return None
    table.require_known(names)
    table.require_unique(["cell", "persona"])
    if "source_distance" not in table.rows:
        table = table.assign(source_distance="")
    columns = {column: table.numbers(column, may_be_blank=True) for column in ("distance", "source_distance")}
    return table.rows.assign(**columns)


def _read_grid(path: Path, keys: list[str], column: str, names: Names) -> np.ndarray | None:
    table = read_optional(path, keys)
    return None if table is None else table.numbers(column).to_numpy()[table.grid(keys, names)[1]]
