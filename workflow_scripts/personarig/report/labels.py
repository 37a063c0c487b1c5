"""Name the points of a scatter plot so that no name covers another name or a point."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Annotation

from personarig.report.style import GREY

# Distances are in typographic points.
MARKER_RADIUS = 4.5
PADDING = 1.0
GAPS = np.array([5.5, 12, 19, 27, 36, 46, 58, 72, 90, 115, 145])
ANGLES = np.radians(np.arange(0, 360, 15))
LEADER_SAMPLES = np.linspace(0.25, 1, 12)  # shares of a leader's length at which it is checked for crossings


@dataclass(frozen=True)
class Label:
    axes: Axes
    text: str
    x: float
    y: float
    bold: bool
    bar: tuple[float, float] | None = None  # the ends of a vertical interval, which names avoid


def fix_layout(figure: Figure) -> None:
    """Lay a figure out once. While it has an engine, even an idle one, each save draws it twice."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        with rc_context({"figure.constrained_layout.use": False}):
            figure.set_layout_engine(None)


def place_labels(figure: Figure, labels: Sequence[Label]) -> None:
    """Call this last: it fixes the figure's layout, on which the places depend."""
    fix_layout(figure)
    for axes in figure.axes:
        if own := [label for label in labels if label.axes is axes]:
            _place_in(axes, own, 72 / figure.dpi)


def _place_in(axes: Axes, labels: Sequence[Label], points_per_pixel: float) -> None:
    """Give each label the nearest free place, starting in the crowds, where such places are fewest."""
    points = axes.transData.transform([(label.x, label.y) for label in labels]) * points_per_pixel
    frame = axes.bbox.get_points() * points_per_pixel
    markers = _boxes(points, np.full(2, MARKER_RADIUS))
    bars = np.array([(label.x, y) for label in labels for y in label.bar or ()]).reshape(-1, 2)
    taken, leaders = np.empty((0, 2, 2)), axes.transData.transform(bars).reshape(-1, 2, 2) * points_per_pixel
    distances = np.linalg.norm(points[:, None] - points, axis=-1)
    for index in np.argsort(-np.exp(-distances / 30).sum(axis=1), kind="stable"):
        text, point = _annotate(labels[index]), points[index]
        half = np.array(text.get_window_extent().size) * points_per_pixel / 2 + PADDING
        gaps, ends, centres = _candidates(point, half)
        boxes = _boxes(centres, half)
        paths = _boxes(point + LEADER_SAMPLES[:, None] * (ends - point)[:, None], np.zeros(2))
        outside = ((boxes[:, 0] < frame[0]) | (boxes[:, 1] > frame[1])).any(axis=1)
        others = np.delete(markers, index, axis=0)
        cost = (
            1e4 * (_overlaps(boxes, np.concatenate([taken, markers])) + outside)
            + 60 * _overlaps(boxes, leaders).clip(max=1)
            + 60 * _overlaps(paths, taken).any(axis=1)
            + 25 * _overlaps(paths, others).any(axis=1)
            # A name with no leader is ambiguous when it also touches another point.
            + 20 * (gaps == GAPS[0]) * _overlaps(_boxes(centres, half + 3), others)
            + gaps
            + 0.05 * np.abs(centres - point)[:, 1]
        )
        best = int(np.argmin(cost))
        text.xyann = tuple(centres[best] - point)
        taken = np.concatenate([taken, boxes[[best]]])
        if gaps[best] > GAPS[0]:
            _draw_leader(labels[index], ends[best] - point)
            leaders = np.concatenate([leaders, paths[best]])


def _candidates(point: np.ndarray, half: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Places around a point for a box of half-size (2,): gaps (c,), nearest edges (c, 2), centres (c, 2)."""
    gaps = np.repeat(GAPS, len(ANGLES))
    directions = np.tile(np.column_stack([np.cos(ANGLES), np.sin(ANGLES)]), (len(GAPS), 1))
    ends = point + gaps[:, None] * directions
    return gaps, ends, ends + half * directions / np.abs(directions).max(axis=1, keepdims=True)


def _boxes(centres: np.ndarray, half: np.ndarray) -> np.ndarray:
    """Lower-left and upper-right corners (..., 2, 2) around centres (..., 2)."""
    return np.stack([centres - half, centres + half], axis=-2)


def _overlaps(boxes: np.ndarray, obstacles: np.ndarray) -> np.ndarray:
    """How many obstacles (o, 2, 2) each of the boxes (..., 2, 2) meets."""
    # One comparison for each side, as numpy is ten times slower along an axis of two.
    (left, bottom), (right, top) = np.moveaxis(boxes, (-2, -1), (0, 1))[..., None]
    starts, ends = np.ascontiguousarray(obstacles.transpose(1, 2, 0))
    return ((left < ends[0]) & (right > starts[0]) & (bottom < ends[1]) & (top > starts[1])).sum(axis=-1)


def _annotate(label: Label) -> Annotation:
    return label.axes.annotate(
        label.text,
        (label.x, label.y),
        (0, 0),
        textcoords="offset points",
        ha="center",
        va="center",
        fontsize=8,
        fontweight="bold" if label.bold else "normal",
    )


def _draw_leader(label: Label, offset: np.ndarray) -> None:
    line = {"arrowstyle": "-", "color": GREY, "linewidth": 0.5, "shrinkA": 0, "shrinkB": 3}
    label.axes.annotate("", (label.x, label.y), tuple(offset), textcoords="offset points", arrowprops=line)
