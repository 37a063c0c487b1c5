"""The folder for a paper: methods, departures, tables and the freeze record."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from personarig.report.content import Chapter, Section, Table
from personarig.report.latex import escape, table_source
from personarig.report.shown_settings import as_text
from personarig.report.spreadsheet import write_csv
from personarig.wording import spaced

PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage[margin=2.5cm]{geometry}
\usepackage{lmodern,array,booktabs,longtable,float}
\floatplacement{table}{H}
\emergencystretch=3em
\begin{document}
"""
DEPARTURE = ["What", "As published", "This run"]


def departure_table(chapter: Chapter) -> Table:
    return Table(
        "departures", f"{chapter.title}: departures from the published recipe.", DEPARTURE, chapter.departures
    )


def _gate_table(chapter: Chapter) -> Table:
    rows = [[gate.name, gate.rule, gate.found, spaced(gate.status)] for gate in chapter.gates]
    return Table("gates", f"{chapter.title}: gates.", ["Gate", "Rule", "Found", "Result"], rows)


def freeze_table(section: Section) -> Table:
    freeze, history = section.json("freeze", "freeze.json"), section.json("verdicts", "analysis.json")
    earlier = "Post hoc: these stories were fitted under an earlier freeze."
    rows = [
        ["SHA-256 of freeze.json", section.verdict["freeze"]],
        [
            "Standing",
            earlier if section.verdict["post_hoc"] else "The first under which these stories were fitted.",
        ],
        *(
            [
                f"{when.capitalize()} freeze",
                f"{other['freeze']} of {other['date']}. Differs: {'; '.join(other['differs'])}",
            ]
            for when in ("earlier", "later")
            for other in history[f"{when}_freezes"]
        ),
        *(
            [part.capitalize(), as_text(freeze[part])]
            for part in ("judge", "stories", "floors", "capture", "fit", "verdict", "hashes")
        ),
    ]
    caption = "The freeze of the transfer study: the axis, and the settings that decide the verdict."
    return Table("freeze", caption, ["Part", "Value"], rows)


def write_paper(folder: Path, opening: str, chapters: Sequence[Chapter], tables: Sequence[Table]) -> None:
    """`opening` is the paragraph on the model, and `tables` are those of the whole experiment."""
    named = {
        f"{chapter.section.key}_{table.name}": table
        for chapter in chapters
        for table in (*chapter.tables, _gate_table(chapter))
    } | {table.name: table for table in tables}
    methods = {"Model and software": [opening]} | {chapter.title: chapter.methods for chapter in chapters}
    files = {
        "methods.txt": "\n".join("\n\n".join([title, *text]) + "\n" for title, text in methods.items()),
        "methods.tex": "\n".join(
            "\n\n".join([rf"\subsection*{{{escape(title)}}}", *map(escape, text)]) + "\n"
            for title, text in methods.items()
        ),
        "departures.tex": "\n".join(
            table_source(departure_table(chapter), f"{chapter.section.key}_departures")
            for chapter in chapters
        ),
        **{f"tables/{name}.tex": table_source(table, name) for name, table in named.items() if table.rows},
    }
    (folder / "tables").mkdir(parents=True)
    for section in (chapter.section for chapter in chapters if chapter.section.kind == "transfer"):
        shutil.copyfile(section.input("freeze") / "freeze.json", folder / "freeze.json")
        files["freeze.tex"] = table_source(freeze_table(section), "freeze")
    parts = [rf"\input{{{name}}}" for name in files if name.endswith(".tex")]
    files["main.tex"] = PREAMBLE + "\n".join([*parts, r"\end{document}", ""])
    for name, text in files.items():
        (folder / name).write_text(text, "utf-8")
    rows = [[chapter.title, *row] for chapter in chapters for row in chapter.departures]
    write_csv(pd.DataFrame(rows, columns=["Study", *DEPARTURE]), folder / "departures.csv")
