"""Experiments put straight into a store, from files that a test dictates."""

from pathlib import Path
from types import SimpleNamespace

from personarig.store.files import write_json
from personarig.store.graph import Cell
from personarig.store.project import Project
from personarig.store.recipes import Recipes
from personarig.store.tasks import Task, compute


def write(settings, job):
    for name, text in job.cell.files:
        (job.out / name).parent.mkdir(parents=True, exist_ok=True)
        (job.out / name).write_text(text, "utf-8")


def cell(label, files, values=None, **declared):
    stage, name = label.split("/")
    values = {"files": list(files.items()), **(values or {})}
    return Cell(stage, "stored_runs:write", name, values=values, **declared)


def run(results, cells, name="mine", until_failure=None):
    """As a run does it, but it ends before the stage `until_failure`. Returns the view's folder."""
    project = Project(Path(results), name, {"all": cells}, Recipes(SimpleNamespace(), vars), {})
    plan = project.plan()
    project.view.update(plan)
    for node in plan.nodes.values():
        if node.cell.stage == until_failure:
            break
        node.record = compute(project.store, Task(node.cell.label, node.recipe, node.files, node.input_files))
        write_json(project.store.manifest(node.address), node.record)
    plan.audit()
    project.view.update(plan)
    return project.view.folder
