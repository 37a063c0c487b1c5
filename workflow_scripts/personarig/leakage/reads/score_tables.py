"""Read and check the tables of scores: slots.csv, controls.csv and the published study's means."""

from itertools import product
from pathlib import Path
from typing import get_args

import numpy as np

from personarig.errors import UserError
from personarig.leakage.names import AnswerKind, ControlName
from personarig.leakage.reads.criteria import END, Criteria
from personarig.leakage.reads.design import Cell
from personarig.leakage.reads.sweep import LOGPROB, Scores, View
from personarig.leakage.reads.table_files import Names, Table, read_optional, read_table

LOGPROBS = ["trained_logprob", "base_logprob", "delta_logprob"]
MARGINS = ["trained_margin", "base_margin", "delta_margin"]
EMISSIONS = ["emitted", "empty", "capped"]
WITHIN_CELL = ["seed", "persona", "question"]
CONTROLS = get_args(ControlName)


def read_scores(folder: Path, criteria: Criteria, cells: list[Cell], names: Names) -> dict[View, Scores]:
    views = [View(*pair) for pair in product(criteria.at, criteria.answers)]
    means, slots = folder / "persona_means.csv", folder / "slots.csv"
    if means.is_file() and not slots.is_file():
        scores = _read_persona_means(means, views, names)
    else:
        scores = _read_slots(slots, views, names)
    _require_learning(scores, cells, folder)
    return scores


def read_controls(path: Path, criteria: Criteria, sweep: Scores) -> dict[str, dict[str, Scores]]:
    """`sweep` gives the seeds and personas that a control may have."""
    table = read_optional(path, ["control", *WITHIN_CELL, "answers"])
    if table is None:
        return {}
    table = _with_views(table)
    table.require_known({"control": CONTROLS, "seed": sweep.seeds})
    controls: dict[str, dict[str, Scores]] = {}
    for name in CONTROLS:
        if len((own := table.where(table.rows["control"] == name)).rows):
            names = {"persona": sweep.personas}
            controls[name] = {
                kind: _view_scores(own, View(END, kind), "control", names) for kind in criteria.answers
            }
    for kind, scores in controls.get("untrained", {}).items():
        largest = max(np.abs(scores.columns[measure]).max() for measure in scores.measures)
        if largest > criteria.rounding:
            raise UserError(
                f"Scoring is unsound: an untrained adapter must leave every score as it is, but in {path} "
                f"it moves one by {largest:.3g} nats on {kind} answers. No delta of this study can be "
                "trusted. Score again, with engine.dtype set to float32."
            )
    return controls


def read_synthetic(path: Path, names: Names) -> Scores | None:
    """The simulated sweep has the same cells, but personas of its own."""
    table = read_optional(path, ["cell", *WITHIN_CELL])
    return None if table is None else _scores(table, "cell", [LOGPROB], {"cell": names["cell"]})


def _scores(table: Table, unit: str, columns: list[str], names: Names, part: str = "") -> Scores:
    if table.rows.empty:
        raise UserError(f"{table.path} has no rows{part}; analysis.json lists what to read.")
    table.require(columns)
    labels, positions = table.grid([unit, *WITHIN_CELL], names, part)
    grids = {column: table.numbers(column).to_numpy()[positions] for column in columns}
    return Scores(labels["seed"], labels["persona"], grids)


def _with_views(table: Table) -> Table:
    at = table.rows["at"].str.lower() if "at" in table.rows else END
    table = table.assign(at=at, answers=table.rows["answers"].str.lower())
    table.require_known({"answers": get_args(AnswerKind)})
    return table


def _view_scores(table: Table, view: View, unit: str, names: Names) -> Scores:
    table = table.where((table.rows["at"] == view.at) & (table.rows["answers"] == view.answers))
    columns = [*LOGPROBS, *MARGINS, "top_token"]
    columns += EMISSIONS * (view.answers == "own") + ["kl"] * table.has_values("kl")
    return _scores(table, unit, columns, names, f" for {view.answers} answers at {view.at}")


def _read_slots(path: Path, views: list[View], names: Names) -> dict[View, Scores]:
    table = _with_views(read_table(path, ["cell", *WITHIN_CELL, "answers"]))
    names = {**names, "seed": list(table.rows["seed"].unique())}  # in one order for every view
    return {view: _view_scores(table, view, "cell", names) for view in views}


def _read_persona_means(path: Path, views: list[View], names: Names) -> dict[View, Scores]:
    """Means over questions stand in for slots, as one seed and one question."""
    if len(views) > 1:
        raise UserError(f"{path} holds one kind of answer at one time, but analysis.json lists more.")
    table = read_table(path, ["cell", "persona", "top_token_rate"]).assign(seed="0", question="0")
    scores = _scores(table, "cell", [*LOGPROBS, "top_token_rate"], names)
    scores.columns["top_token"] = scores.columns.pop("top_token_rate")
    return {views[0]: scores}


def _require_learning(scores: dict[View, Scores], cells: list[Cell], folder: Path) -> None:
    """Every run must differ from the base model in some view."""
    moved = np.any([own.columns[LOGPROB].any(axis=(2, 3)) for own in scores.values()], axis=0)
    if not moved.all():
        cell, seed = np.argwhere(~moved)[0]
        run = f"for cell {cells[cell].name}, seed {next(iter(scores.values())).seeds[seed]}"
        raise UserError(
            f"The trained scores in {folder} equal the base model's {run if moved.any() else 'everywhere'}: "
            "the adapter learned nothing (see leakage.train.learning_rate), or was off during scoring."
        )
