"""Text and tables as LaTeX that pdfLaTeX compiles, whatever the text holds."""

import re

from personarig.report.content import Table

SPECIAL = {
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    # In braces, these start no optional argument, and are no part of a ligature or a shorthand of babel.
    **{sign: f"{{{sign}}}" for sign in "[]*`"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    '"': r"\textquotedbl{}",
    "–": "--",
    "—": "---",
    "“": "``",
    "”": "''",
    "\N{LEFT SINGLE QUOTATION MARK}": "`",
    "’": "'",
    "…": r"\dots{}",
    "ρ": r"$\rho$",
    "−": "$-$",
    "×": r"$\times$",
    "±": r"$\pm$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "²": "$^2$",
    "§": r"\S{}",
    "※": r"\textreferencemark{}",
}
LETTERS = set(map(chr, range(0xC0, 0x17F))) - set("ĦħĸĿŀŉŦŧ")  # the accented ones that T1 fonts have
LINE = 88  # characters that fit across a page, in a table
LINES_IN_A_FLOAT = 30
LONG_WORD = 16


def _character(sign: str) -> str:
    if sign in SPECIAL:
        return SPECIAL[sign]
    return sign if " " <= sign <= "~" or sign in LETTERS else f"{{[}}U+{ord(sign):04X}{{]}}"


def _word(word: str) -> str:
    """A long one, such as a hash or a setting's name, may break."""
    pieces = re.findall(r"[^-._/]{1,16}[-._/]*|[-._/]+", word) if len(word) > LONG_WORD else [word]
    parts = (part for piece in pieces for part in [re.split(r"(?<=-)(?=-)|(?<=,)(?=,)", piece)])
    return r"\allowbreak{}".join("{}".join("".join(map(_character, run)) for run in runs) for runs in parts)


def escape(text: str) -> str:
    """On one line. A character that pdfLaTeX's fonts lack is written as its code point."""
    return " ".join(map(_word, text.split()))


def _columns(table: Table) -> tuple[str, float]:
    """The column specification, and about how many lines the table takes."""
    widths = [max(map(len, column)) + 2 for column in zip(table.header, *table.rows, strict=True)]
    if sum(widths) <= LINE:
        return "".join("r" if numeric else "l" for numeric in table.numeric), len(table.rows)
    weights = [min(width, LINE // 2) + 4 for width in widths]
    shares = [weight / sum(weights) for weight in weights]
    column = r">{\raggedright\arraybackslash}p{\dimexpr %.3f\linewidth-2\tabcolsep}"
    lines = sum(
        max(len(cell) // (share * LINE) + 1 for cell, share in zip(row, shares, strict=True))
        for row in table.rows
    )
    return "".join(column % (share - 0.001) for share in shares), lines


def table_source(table: Table, label: str) -> str:
    """A float, or a longtable if it might not fit a page."""
    columns, lines = _columns(table)
    header, *rows = (" & ".join(map(escape, row)) + r" \\" for row in (table.header, *table.rows))
    caption, head = (
        rf"\caption{{{escape(table.caption)}}}\label{{tab:{label}}}",
        [r"\toprule", header, r"\midrule"],
    )
    if lines > LINES_IN_A_FLOAT:
        opening = [r"\begingroup\small", rf"\begin{{longtable}}{{{columns}}}", rf"{caption} \\", *head]
        opening += [r"\endfirsthead", *head, r"\endhead"]
        closing = [r"\end{longtable}", r"\endgroup"]
    else:
        opening = [
            r"\begin{table}",
            r"\centering\small",
            caption,
            rf"\begin{{tabular}}{{{columns}}}",
            *head,
        ]
        closing = [r"\end{tabular}", r"\end{table}"]
    return "\n".join([*opening, *rows, r"\bottomrule", *closing, ""])
