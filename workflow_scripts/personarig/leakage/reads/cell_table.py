"""Read and check cells.csv."""

from collections.abc import Sequence
from pathlib import Path

from personarig.errors import UserError
from personarig.leakage.reads.design import ANCHOR, Cell, Level
from personarig.leakage.reads.table_files import Table, read_table
from personarig.report.spreadsheet import unescaped
from personarig.sources.columns import plain_name

FACTS = ("steps", "total_rows", "rows_seen")
# Any other knob is ordered if all of its levels are numbers.
NUMERIC = (
    "pos_rows",
    "pos_personas",
    "neg_rows",
    "neg_personas",
    "learning_rate",
    "rank",
    "steps",
    "penalty",
)
TEXTUAL = ("source", "marker")


def read_cells(
    path: Path, listed: Sequence[str] | None, personas: list[str], sources: list[str]
) -> list[Cell]:
    """`listed` holds the knobs that analysis.json names, if it names any."""
    table = read_table(path, ["cell", "knob", "positives"])
    table.require(["negatives"])
    table.require_unique(["cell"])
    table.require_known({"source": personas})
    changes = [_changes(text) for text in table.rows["knob"]]
    if (anchors := changes.count([])) != 1:
        raise UserError(f'{path} must have one cell whose knob is "{ANCHOR}", but has {anchors}.')
    named = [knob for changed in changes for knob in changed]
    knobs = list(dict.fromkeys(named if listed is None else map(plain_name, listed)))
    if unlisted := [knob for knob in named if knob not in knobs]:
        raise UserError(f"{path} has a cell that changes {unlisted[0]}, which analysis.json's knobs lack.")
    table.require(knobs)
    written = {knob: _levels(table, knob) for knob in knobs}
    facts = {fact: table.numbers(fact).tolist() for fact in FACTS if table.has_values(fact)}
    anchor = {knob: levels[changes.index([])] for knob, levels in written.items()}
    cells = []
    for index, (row, changed) in enumerate(zip(table.rows.to_dict("records"), changes, strict=True)):
        own = {knob: levels[index] for knob, levels in written.items()}
        _check_changes(f"{path}: {row['cell']}", changed, own, anchor, listed is not None)
        positives, negatives = _personas(row["positives"]), _personas(row["negatives"])
        if unknown := [name for name in positives + negatives if name not in personas]:
            raise UserError(f"{path}: {row['cell']} trains {unknown[0]!r}, which personas.csv does not list.")
        cells.append(
            Cell(
                name=row["cell"],
                changes=changed,
                levels=anchor | {knob: own[knob] for knob in changed},
                source=row.get("source") or next((name for name in positives if name in sources), sources[0]),
                positives=positives,
                negatives=negatives,
                facts={fact: values[index] for fact, values in facts.items()},
            )
        )
    return cells


def _changes(text: str) -> list[str]:
    return [knob for knob in map(plain_name, text.split("+")) if knob != ANCHOR]


def _personas(text: str) -> list[str]:
    return [name.strip() for name in text.split(";") if name.strip()]


def _levels(table: Table, knob: str) -> list[Level]:
    if knob in NUMERIC or (knob not in TEXTUAL and table.parse(knob).notna().all()):
        return table.numbers(knob).tolist()
    return [unescaped(level) for level in table.rows[knob]]


def _check_changes(
    subject: str, changed: list[str], own: dict[str, Level], anchor: dict[str, Level], listed: bool
) -> None:
    for knob, level in own.items():
        if knob in changed and level == anchor[knob]:
            raise UserError(f"{subject} changes {knob}, but has the anchor's level.")
        # A fact may follow from other knobs, as the steps do where the epochs are fixed.
        if listed and knob not in (*changed, *FACTS) and level != anchor[knob]:
            raise UserError(f"{subject} differs from the anchor in {knob}, which its knob column omits.")
