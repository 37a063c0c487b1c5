"""Stage: report.html, and the folder for a paper."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from personarig.report import provenance
from personarig.report.chapters import dataset, leakage, register, transfer
from personarig.report.content import Section
from personarig.report.page import render_page
from personarig.report.paper import write_paper
from personarig.report.shown_settings import changed_settings
from personarig.store.summary import Step, ancestry

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job

CHAPTERS = {"dataset": dataset, "register": register, "leakage": leakage, "transfer": transfer}


def _model_paragraph(settings: Any, steps: Sequence[Step]) -> str:
    read = [origin for name, origin in provenance.origins(steps) if name == "model"]
    if not read:
        return "The data were prepared with personarig, and no model was run."
    # Another model may have written canned answers.
    commits = [
        one.partition("@")[2] for one in read if one.partition("@")[0] == settings.model.partition("@")[0]
    ]
    version = (
        f"{settings.model.partition('@')[0]} at commit {commits[0]}"
        if commits
        else f"a local model, {settings.model}"
    )
    pinned = (
        f" These stages were pinned, so an earlier version may have computed them: {', '.join(settings.pin)}."
    )
    return (
        f"We ran the experiments with personarig on {version}, in {settings.engine.dtype}. Any text that it "
        f"wrote was generated with {settings.engine.generation}.{pinned * bool(settings.pin)}"
    )


def report(settings: Settings, job: Job) -> None:
    chapters = [CHAPTERS[one.kind].chapter(Section(job, **vars(one))) for one in job.cell.sections]
    steps = ancestry(
        job.lineage[name]
        for chapter in chapters
        for name in job.lineage
        if name.startswith(f"{chapter.section.key}/")
    )
    opening = _model_paragraph(job.cell.settings, steps)
    changed = changed_settings(job.cell.settings, job.cell.defaults)
    page = render_page(settings.name, job.cell.settings, opening, chapters, changed, steps)
    (job.out / "report.html").write_text(page, "utf-8")
    write_paper(job.out / "paper", opening, chapters, [changed, provenance.origin_table(steps)])
