"""The transfer study's figures, from its tidy tables alone. One with nothing to show says why."""

from pathlib import Path

from personarig.report.labels import fix_layout
from personarig.report.style import Captioned, save_figures
from personarig.transfer.analysis import compute_statistics
from personarig.transfer.plots.axis import shuffled_axis, tiers
from personarig.transfer.plots.bars import ceilings, counts
from personarig.transfer.plots.panels import Study
from personarig.transfer.plots.recovery import confounds, recounts, recovery, retrieval
from personarig.transfer.plots.steps import across_k, layers, rungs
from personarig.transfer.prose.phrases import describe_failure
from personarig.transfer.prose.summary import POST_HOC
from personarig.transfer.reads.gates import check_gates, failed
from personarig.transfer.reads.tables import read_tables

FIGURES = (
    recovery,
    recounts,
    ceilings,
    retrieval,
    tiers,
    rungs,
    across_k,
    layers,
    confounds,
    shuffled_axis,
    counts,
)


def draw(folder: Path, out: Path) -> None:
    save_figures(build_figures(folder), out)


def build_figures(folder: Path) -> dict[str, Captioned]:
    tables = read_tables(folder)
    gates = check_gates(tables)
    statistics = compute_statistics(tables, gates)
    warnings = [POST_HOC] * statistics["verdict.post_hoc"]
    if failures := "; ".join(f"{gate.name} {describe_failure(gate)}" for gate in failed(gates)):
        warnings.append(f"The axis failed its checks and cannot be trusted: {failures}.")
    study = Study(tables, statistics, warnings)
    figures = {plot.__name__: plot(study) for plot in FIGURES}
    for drawn in figures.values():
        fix_layout(drawn.figure)
    return {name: one._replace(caption=" ".join([one.caption, *warnings])) for name, one in figures.items()}
