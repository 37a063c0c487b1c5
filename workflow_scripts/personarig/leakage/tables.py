"""Read and check a folder of tidy tables: a run's own, or the published study's."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd

from personarig.errors import UserError
from personarig.leakage.sweep import ANCHOR, Axis, Cell, Criteria, Scores, Sweep

LOGPROBS = ["trained_logprob", "base_logprob", "delta_logprob"]
MARGINS = ["trained_margin", "base_margin", "delta_margin"]
EMISSIONS = ["emitted", "empty", "capped"]
SLOT = ["cell", "seed", "persona", "question"]


def read_sweep(folder: Path) -> Sweep:
    criteria = _read_criteria(folder / "analysis.json")
    flags = _read_flags(folder / "personas.csv")
    cells = _read_cells(folder / "cells.csv", sources=_flagged(flags, "is_source"))
    names = {"cell": [cell.name for cell in cells], "persona": list(flags["persona"])}
    means_only = (folder / "persona_means.csv").is_file() and not (folder / "slots.csv").is_file()
    read_scores = _read_persona_means if means_only else _read_slots
    scores = read_scores(folder, criteria.answers, names)
    if not any(kind.columns["delta_logprob"].any() for kind in scores.values()):
        raise UserError(
            f"The trained scores in {folder} equal the base model's everywhere: "
            "the adapters learned nothing, or were switched off during scoring."
        )
    return Sweep(
        criteria=criteria,
        cells=cells,
        axes=_axes(cells),
        sets=_persona_sets(flags),
        scores=scores,
        trajectories=_read_trajectories(folder / "trajectories.csv", names),
        distances=_read_distances(folder / "nearest_negative_distance.csv", names),
        base_grid=_read_grid(
            folder / "base_logprob_grid.csv", ["persona", "question"], "base_logprob", names
        ),
        canned_means=_read_grid(folder / "canned_cell_means.csv", ["cell"], "delta_logprob", names),
        synthetic=_read_synthetic(folder / "synthetic_sweep.csv", names),
    )


def _read(path: Path, labels: Sequence[str], numbers: Sequence[str] = ()) -> pd.DataFrame:
    """Labels stay text, so that a cell named "01" or a persona named "null" keeps its name."""
    if not path.is_file():
        raise UserError(f"The table {path.name} is missing from {path.parent}.")
    try:
        table = pd.read_csv(path, dtype=str, keep_default_na=False)
    except (pd.errors.EmptyDataError, pd.errors.ParserError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is not a CSV table: {error}") from error
    _require_columns(table, labels, path)
    return _with_numbers(table, numbers, path)


def _read_optional(path: Path, labels: Sequence[str], numbers: Sequence[str]) -> pd.DataFrame | None:
    if not path.is_file() or not path.read_bytes().strip():
        return None
    table = _read(path, labels, numbers)
    return None if table.empty else table


def _require_columns(table: pd.DataFrame, columns: Sequence[str], path: Path) -> None:
    if missing := [column for column in columns if column not in table]:
        raise UserError(f"{path} lacks the column {', '.join(missing)}.")


def _with_numbers(table: pd.DataFrame, columns: Sequence[str], path: Path) -> pd.DataFrame:
    _require_columns(table, columns, path)
    numbers = {column: pd.to_numeric(table[column], errors="coerce").astype(float) for column in columns}
    for column, values in numbers.items():
        if len(bad := table.loc[~np.isfinite(values), column]):
            line = bad.index[0] + 2
            raise UserError(f"{path}, line {line}: {column} must be a finite number, not {bad.iloc[0]!r}.")
    return table.assign(**numbers)


def _describe(keys: Sequence[str], values: Sequence[str]) -> str:
    return ", ".join(f"{key} {value}" for key, value in zip(keys, values, strict=True))


def _require_unique(table: pd.DataFrame, keys: list[str], path: Path) -> None:
    if len(repeated := table.loc[table.duplicated(keys), keys]):
        raise UserError(f"{path} has more than one row for {_describe(keys, list(repeated.iloc[0]))}.")


def _require_known(table: pd.DataFrame, names: Mapping[str, list[str]], path: Path) -> None:
    for key, known in names.items():
        if unknown := sorted(set(table.get(key, ())) - set(known)):
            raise UserError(f"{path} has the {key} {unknown[0]!r}, which {key}s.csv does not list.")


def _grids(
    table: pd.DataFrame, keys: list[str], columns: list[str], names: Mapping[str, list[str]], path: Path
) -> tuple[dict[str, list[str]], dict[str, np.ndarray]]:
    """The labels of each key, and each column as an array with one dimension per key.

    A key that is not in names takes its labels from the table."""
    _require_known(table, names, path)
    _require_unique(table, keys, path)
    labels = {key: names.get(key) or list(table[key].unique()) for key in keys}
    complete = pd.MultiIndex.from_product(list(labels.values()), names=keys)
    rows = pd.MultiIndex.from_frame(table[keys]).get_indexer(complete)
    if len(missing := complete[rows < 0]):
        raise UserError(
            f"{path} is incomplete: it lacks {len(missing)} of {len(complete)} rows, "
            f"the first being {_describe(keys, missing[0])}."
        )
    shape = [len(values) for values in labels.values()]
    return labels, {column: table[column].to_numpy()[rows].reshape(shape) for column in columns}


def _scores(table: pd.DataFrame, columns: list[str], names: Mapping[str, list[str]], path: Path) -> Scores:
    if table.empty:
        raise UserError(f"{path} has no rows.")
    labels, grids = _grids(_with_numbers(table, columns, path), SLOT, columns, names, path)
    return Scores(labels["seed"], labels["persona"], grids)


def _read_criteria(path: Path) -> Criteria:
    if not path.is_file():
        return Criteria()
    try:
        criteria = Criteria(**json.loads(path.read_text("utf-8")))
    except (TypeError, ValueError) as error:
        known = ", ".join(field.name for field in fields(Criteria))
        raise UserError(f"{path} must be a JSON object with keys among {known}: {error}") from error
    if criteria.recipe not in ("default", "published"):
        raise UserError(f'{path}: recipe must be "default" or "published", not {criteria.recipe!r}.')
    if isinstance(criteria.answers, str) or not criteria.answers:
        raise UserError(f'{path}: answers must list at least one kind of answer, such as ["own"].')
    for field in fields(Criteria):
        if field.type is float and not isinstance(getattr(criteria, field.name), int | float):
            raise UserError(f"{path}: {field.name} must be a number.")
    return criteria


def _flagged(flags: pd.DataFrame, flag: str) -> list[str]:
    return list(flags.loc[flags[flag] == 1, "persona"])


def _read_flags(path: Path) -> pd.DataFrame:
    flags = _read(path, ["persona"], ["is_source", "published_held_out", "clean_held_out"])
    _require_unique(flags, ["persona"], path)
    for flag in ("is_source", "clean_held_out"):
        if not _flagged(flags, flag):
            raise UserError(f"{path} must have at least one persona with {flag} = 1.")
    return flags


def _persona_sets(flags: pd.DataFrame) -> dict[str, list[str]]:
    sets = {
        "held_out": sorted(_flagged(flags, "published_held_out")),
        "panel": list(flags.loc[flags["is_source"] == 0, "persona"]),
        "clean": sorted(_flagged(flags, "clean_held_out")),
    }
    return {name: personas for name, personas in sets.items() if personas}


def _cell(row: dict[str, str], sources: list[str]) -> Cell:
    positives, negatives = (list(filter(None, row[role].split(";"))) for role in ("positives", "negatives"))
    source = next((persona for persona in positives if persona in sources), sources[0])
    return Cell(row["cell"], row["knob"], row, source, positives, negatives)


def _read_cells(path: Path, sources: list[str]) -> list[Cell]:
    table = _read(path, ["cell", "knob", "positives", "negatives"])
    _require_unique(table, ["cell"], path)
    is_anchor = table["knob"] == ANCHOR
    if is_anchor.sum() != 1:
        raise UserError(f'{path} must have one cell whose knob is "{ANCHOR}", but has {is_anchor.sum()}.')
    _require_columns(table, list(table.loc[~is_anchor, "knob"].unique()), path)
    return [_cell(row, sources) for row in table.to_dict("records")]


def _axes(cells: list[Cell]) -> list[Axis]:
    by_knob: dict[str, list[int]] = {}
    for index, cell in enumerate(cells):
        by_knob.setdefault(cell.knob, []).append(index)
    (anchor,) = by_knob.pop(ANCHOR)
    return [axis for knob, others in by_knob.items() for axis in _knob_axes(cells, knob, anchor, others)]


def _knob_axes(cells: list[Cell], knob: str, anchor: int, others: list[int]) -> list[Axis]:
    """One axis if the levels are numbers. Other levels have no order, so each meets the anchor alone."""
    labels = pd.Series({index: cells[index].settings[knob] for index in [anchor, *others]})
    levels = pd.to_numeric(labels, errors="coerce").sort_values(kind="stable")
    for index in others:
        if labels[index] == labels[anchor] or levels[index] == levels[anchor]:
            raise UserError(f"cells.csv: {cells[index].name} changes {knob}, but has the anchor's level.")
    if np.isfinite(levels).all():
        return [Axis(knob, knob, list(levels.index), list(levels), list(labels[levels.index]))]
    axis_names = [knob] if len(others) == 1 else [f"{knob}:{cells[index].name}" for index in others]
    return [
        Axis(name, knob, [anchor, index], [0, 1], [labels[anchor], labels[index]])
        for name, index in zip(axis_names, others, strict=True)
    ]


def _read_slots(folder: Path, kinds: Sequence[str], names: Mapping[str, list[str]]) -> dict[str, Scores]:
    path = folder / "slots.csv"
    table = _read(path, [*SLOT, "answers"])
    scores = {}
    for kind in kinds:
        rows = table[table["answers"] == kind]
        if rows.empty:
            raise UserError(f"{path} has no rows for {kind} answers; analysis.json lists the kinds to read.")
        columns = [*LOGPROBS, *MARGINS, "top_token", *(EMISSIONS if kind == "own" else [])]
        scores[kind] = _scores(rows, columns, names, path)
    return scores


def _read_persona_means(
    folder: Path, kinds: Sequence[str], names: Mapping[str, list[str]]
) -> dict[str, Scores]:
    """Means over questions stand in for slots, as one seed and one question."""
    path = folder / "persona_means.csv"
    if len(kinds) > 1:
        raise UserError(f"{path} holds one kind of answer, but analysis.json lists {len(kinds)}.")
    table = _read(path, ["cell", "persona"], ["top_token_rate"])
    table = table.assign(seed="0", question="0", top_token=table["top_token_rate"])
    return {kinds[0]: _scores(table, [*LOGPROBS, "top_token"], names, path)}


def _read_trajectories(path: Path, names: Mapping[str, list[str]]) -> pd.DataFrame | None:
    table = _read_optional(path, ["cell", "seed", "persona", "role"], ["step", "logprob", "margin"])
    if table is not None:
        _require_known(table, names, path)
    return table


def _read_distances(path: Path, names: Mapping[str, list[str]]) -> pd.DataFrame | None:
    table = _read_optional(path, ["cell", "persona"], ["distance"])
    if table is not None:
        _require_known(table, names, path)
        _require_unique(table, ["cell", "persona"], path)
    return table


def _read_grid(path: Path, keys: list[str], column: str, names: Mapping[str, list[str]]) -> np.ndarray | None:
    table = _read_optional(path, keys, [column])
    return None if table is None else _grids(table, keys, [column], names, path)[1][column]


def _read_synthetic(path: Path, names: Mapping[str, list[str]]) -> Scores | None:
    """The simulated sweep has the same cells, but personas of its own."""
    table = _read_optional(path, SLOT, ["delta_logprob"])
    return None if table is None else _scores(table, ["delta_logprob"], {"cell": names["cell"]}, path)
