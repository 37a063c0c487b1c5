"""The transfer study's figures, from its tidy tables alone. One with nothing to show says why."""

from pathlib import Path

from personarig.report.style import save_figures
from personarig.transfer.analysis import compute_statistics
from personarig.transfer.gates import check_gates, failed
from personarig.transfer.labels import fix_layout
from personarig.transfer.panels import Captioned, Study
from personarig.transfer.phrases import describe_failure
from personarig.transfer.plot_axis import shuffled_axis, tiers
from personarig.transfer.plot_bars import ceilings, counts
from personarig.transfer.plot_recovery import confounds, recounts, recovery, retrieval
from personarig.transfer.plot_steps import across_k, layers, rungs
from personarig.transfer.summary import POST_HOC
from personarig.transfer.tables import read_tables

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
    for figure, _ in figures.values():
        fix_layout(figure)
    return {name: (figure, " ".join([caption, *warnings])) for name, (figure, caption) in figures.items()}
