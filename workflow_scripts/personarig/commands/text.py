"""Lines for a terminal."""

import textwrap
from collections.abc import Collection, Sequence

WIDTH = 100


def printable(text: str) -> str:
    """A user's or a model's text cannot move the cursor or recolour the screen."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def table(rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> str:
    """`right` holds the numbers of the columns that are aligned to the right."""
    rows = [[printable(text) for text in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    padded = [
        [(str.rjust if i in right else str.ljust)(row[i], width) for i, width in enumerate(widths)]
        for row in rows
    ]
    return "\n".join("  ".join(row).rstrip() for row in padded)


def paragraph(text: str, first: str = "") -> str:
    """Wrapped, under a bullet or an indent."""
    return textwrap.fill(
        printable(text),
        WIDTH,
        initial_indent=first,
        subsequent_indent=" " * len(first),
        break_long_words=False,
        break_on_hyphens=False,
    )


def some(names: Collection[str], most: int = 4, between: str = ", ") -> str:
    return between.join(list(names)[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def size(number: float) -> str:
    unit = min((len(str(int(number))) - 1) // 3, 4)
    return f"{number / 1000**unit:.{1 if unit else 0}f} {['B', 'kB', 'MB', 'GB', 'TB'][unit]}"
