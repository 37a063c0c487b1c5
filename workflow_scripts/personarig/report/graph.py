"""The report's cell."""

from collections.abc import Mapping, Sequence

from personarig.store.graph import Cell


def cell(studies: Mapping[str, Sequence[Cell]]) -> Cell:
    """A section for each figures cell, with the verdicts cell of the same name."""
    inputs: dict[str, Cell] = {}
    sections = []
    for study, cells in studies.items():
        verdicts = {one.name: one for one in cells if one.stage == f"{study}_verdicts"}
        for figures in (one for one in cells if one.stage == f"{study}_figures"):
            title = (
                study
                if figures.name == "all"
                else f"{study}, {figures.name}" + " recipe" * (study == "leakage")
            )
            inputs |= {f"verdicts/{title}": verdicts[figures.name], f"figures/{title}": figures}
            sections.append({"title": title, "folder": verdicts[figures.name].show})
    function = "personarig.report.page:report"
    return Cell(
        "report", function, reads=["name", "model"], values={"sections": sections}, inputs=inputs, show=""
    )
