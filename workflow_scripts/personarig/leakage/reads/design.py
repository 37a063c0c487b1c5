"""The cells of a sweep, and the axes along which they are compared.

A knob's line is a set of cells that are equal in every other knob and have at least two of its levels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

ANCHOR = "anchor"

Level = float | str  # text has no order


@dataclass(frozen=True)
class Cell:
    name: str
    changes: list[str]  # the knobs in which it differs from the anchor
    levels: dict[str, Level]  # of every knob
    source: str
    positives: list[str]
    negatives: list[str]
    facts: dict[str, float]  # those of steps, total_rows and rows_seen that cells.csv gives


@dataclass(frozen=True)
class Axis:
    """What one test compares. The four lists run in parallel, by ascending level."""

    name: str
    knob: str | None  # None where a cell on no line meets the anchor
    ordered: bool
    cells: list[int]  # positions in the sweep
    levels: list[float]  # if they have no order, 0 for the anchor's and 1 for the other
    labels: list[str]
    lines: list[int]

    @property
    def by_line(self) -> list[list[int]]:
        """Each line's positions in the lists."""
        return [[i for i, own in enumerate(self.lines) if own == line] for line in sorted(set(self.lines))]

    @property
    def is_one_line(self) -> bool:
        """Whether the published notion of a trend applies."""
        return self.ordered and len(self.by_line) == 1 and len(set(self.levels)) == len(self.levels)


def level_label(level: Level) -> str:
    if isinstance(level, str):
        return level if level and level == level.strip() else f'"{level}"'
    return f"{level:g}"


def find_anchor(cells: Sequence[Cell]) -> int:
    return next(index for index, cell in enumerate(cells) if not cell.changes)


def find_axes(cells: Sequence[Cell]) -> list[Axis]:
    anchor = find_anchor(cells)
    axes = [axis for knob in cells[anchor].levels for axis in _knob_axes(cells, knob, anchor) if axis.cells]
    compared = {anchor}.union(*(axis.cells for axis in axes))
    taken = {axis.name for axis in axes}
    for index, cell in enumerate(cells):
        if index not in compared:
            name = f"cell:{cell.name}" if cell.name in taken else cell.name
            axes.append(Axis(name, None, False, [anchor, index], [0, 1], [ANCHOR, cell.name], [0, 0]))
    return axes


def _knob_axes(cells: Sequence[Cell], knob: str, anchor: int) -> Iterator[Axis]:
    """One axis if the levels are numbers. Other levels each meet the anchor's level alone."""
    levels = [cell.levels[knob] for cell in cells]
    if not isinstance(levels[anchor], str):
        yield _axis(cells, knob, knob, {index: float(level) for index, level in enumerate(levels)})
        return
    others = [level for level in dict.fromkeys(levels) if level != levels[anchor]]
    for level in others:
        nearest = min((cell for cell in cells if cell.levels[knob] == level), key=lambda c: len(c.changes))
        pair = {i: float(own == level) for i, own in enumerate(levels) if own in (level, levels[anchor])}
        yield _axis(cells, knob if len(others) == 1 else f"{knob}:{nearest.name}", knob, pair)


def _axis(cells: Sequence[Cell], name: str, knob: str, levels: dict[int, float]) -> Axis:
    """The lines among the cells that `levels` holds."""
    groups: dict[tuple[Level, ...], list[int]] = {}
    for index in levels:
        rest = tuple(level for other, level in cells[index].levels.items() if other != knob)
        groups.setdefault(rest, []).append(index)
    lines = [group for group in groups.values() if len({levels[index] for index in group}) > 1]
    line_of = {index: line for line, group in enumerate(lines) for index in group}
    chosen = sorted(line_of, key=levels.__getitem__)
    return Axis(
        name,
        knob,
        ordered=not isinstance(cells[0].levels[knob], str),
        cells=chosen,
        levels=[levels[index] for index in chosen],
        labels=[level_label(cells[index].levels[knob]) for index in chosen],
        lines=[line_of[index] for index in chosen],
    )
