from itertools import combinations
from unittest.mock import patch

from matplotlib.text import Text


def overlapping_labels(figure):
    """Pairs among all the texts that get drawn: titles, ticks, legends and names."""
    boxes, draw = {}, Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text():
            boxes[text] = Text.get_window_extent(text, renderer).padded(-0.5)

    with patch.object(Text, "draw", record):
        figure.draw_without_rendering()
    drawn = boxes.items()
    return [
        (a.get_text(), b.get_text()) for (a, one), (b, other) in combinations(drawn, 2) if one.overlaps(other)
    ]
