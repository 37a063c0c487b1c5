"""Which stages an edit to each module makes stale."""

import ast
import shutil
from collections import defaultdict

import pytest

from personarig.store.fingerprint import Fingerprints
from personarig.workflow import target_cells
from projects import ROOT, settings_with

PACKAGE = ROOT / "workflow_scripts/personarig"
GENERATING = "make_pairs generate_r_train generate_r_eval generate_own generate_reference generate_stories"
JUDGING = "judge_pilot judge_stories judge_axis judge_gates"
CAPTURING = "capture_centroids capture_activations"
RUNNING = f"{GENERATING} {JUDGING} {CAPTURING} train_adapter score_marker"
READING = "pair_items questions conversations"
LEAKAGE_ENDS, TRANSFER_ENDS = "leakage_verdicts leakage_figures", "transfer_verdicts transfer_figures"


def within(package, modules):
    return " ".join(f"transfer.{package}.{module}" for module in modules.split())


# A module that is in neither table invalidates nothing.
BY_VERSION = {
    "engine.model": RUNNING,
    "engine.render": f"{RUNNING} select_conversations",
    "engine.generate": GENERATING,
    "engine.seeds": "make_pairs train_adapter generate_stories",
    "engine.adapters": "train_adapter generate_own score_marker",
    "engine.train": "train_adapter score_marker",
    "engine.score": f"train_adapter score_marker {JUDGING}",
    "engine.capture": CAPTURING,
    "judges.assignment judges.local judges.messages judges.rate": JUDGING,
    "sources.reader": f"{READING} build_personas freeze_axis",
    "sources.columns": f"{READING} build_personas freeze_axis {TRANSFER_ENDS}",
    "sources.order": f"{READING} make_pairs",
    "sources.questions": "questions conversations",
}
BY_CODE = {
    "personas.pair_items": "pair_items",
    "personas.make_pairs personas.rewrites": "make_pairs",
    "personas.build_personas personas.card personas.checks personas.costume": "build_personas",
    "personas.parts personas.ready_pairs personas.shards": "build_personas",
    "personas.counts": "build_personas personas_verdicts personas_figures",
    "personas.verdicts": "personas_verdicts",
    "personas.figures": "personas_figures",
    "leakage.questions": "questions",
    "leakage.answers": "generate_r_train generate_r_eval",
    "leakage.frozen leakage.marker": "train_adapter generate_own score_marker capture_centroids",
    "leakage.train leakage.mix": "train_adapter",
    "leakage.rows": "train_adapter score_marker",
    "leakage.own": "generate_own",
    "leakage.score": "score_marker",
    "leakage.centroids": "capture_centroids",
    "leakage.verdicts leakage.analysis leakage.published stats.bootstrap": "leakage_verdicts",
    "leakage.gates leakage.readings leakage.summary leakage.sweep leakage.tables stats.knobs": LEAKAGE_ENDS,
    "leakage.draw leakage.figures": "leakage_figures",
    "transfer.stories.conversations": "conversations",
    "transfer.stories.reference": "generate_reference",
    "transfer.stories.selection": "select_conversations",
    "transfer.stories.templates": "select_conversations generate_stories",
    "transfer.stories.free transfer.stories.guided": "generate_stories",
    "transfer.stories.gate": "judge_stories",
    within("stories", "judge parser quotes waves"): "judge_pilot judge_stories",
    "transfer.stories.tally": "tally_stories",
    "transfer.stories.cells": "judge_pilot judge_axis judge_gates freeze_axis fit_maps",
    "transfer.forms": JUDGING,
    "transfer.pilots judges.pilot": "judge_pilot",
    "transfer.axis.ratings": "judge_pilot judge_axis judge_gates",
    "transfer.axis.probes": "judge_gates",
    "transfer.axis.items": "tally_items",
    "transfer.axis.freeze transfer.axis.supplied": "freeze_axis",
    "transfer.axis.history": "fit_maps refit_maps ladders freeze_history transfer_verdicts",
    "transfer.intrusion": "refit_maps tally_items",
    "transfer.maps.capture": "capture_activations",
    within("maps", "fit ladder retrieval"): "fit_maps",
    within("maps", "activations folds predictors quick_fits ridge"): "fit_maps refit_maps",
    "transfer.maps.refit": "refit_maps",
    "transfer.maps.gather": "ladders",
    "transfer.rungs": f"ladders {TRANSFER_ENDS}",
    "transfer.verdicts": "transfer_verdicts",
    "transfer.analysis stats.ranks sources.delimited sources.text_files": TRANSFER_ENDS,
    within("reads", "basic confounds gates intervals recounts shuffled_axis"): TRANSFER_ENDS,
    within("reads", "table_files tables verdict_rules"): TRANSFER_ENDS,
    within("prose", "agreement caveats phrases run_notes summary"): TRANSFER_ENDS,
    "transfer.draw transfer.figures": "transfer_figures",
    within("plots", "axis bars labels panels recovery steps"): "transfer_figures",
    "report.findings": f"personas_verdicts leakage_verdicts {TRANSFER_ENDS}",
    "report.style": "personas_figures leakage_figures transfer_figures",
    "report.page": "report",
}


def spelt_out(table):
    return {module: set(stages.split()) for modules, stages in table.items() for module in modules.split()}


def test_what_each_module_invalidates():
    found, fingerprints = {int: defaultdict(set), str: defaultdict(set)}, Fingerprints()
    cells = target_cells(settings_with("tests/tiny.yaml"))["all"] + target_cells(settings_with())["transfer"]
    for cell in cells:
        cells += [upstream for upstream in (*cell.inputs.values(), *cell.after) if upstream not in cells]
        for module, mark in fingerprints.of(cell.function).items():
            found[type(mark)][module.removeprefix("personarig.")].add(cell.stage)
    assert found[int] == spelt_out(BY_VERSION)
    assert found[str] == spelt_out(BY_CODE)


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("store", "engine judges sources stats personas leakage transfer settings"),
        ("engine", "store judges sources personas leakage transfer settings schema"),
        ("judges", "personas leakage transfer settings"),
        ("personas", "leakage transfer"),
        ("leakage", "personas transfer"),
        ("transfer", "personas leakage"),
    ],
)
def test_imports_point_one_way(folder, forbidden):
    nodes = [
        node for path in (PACKAGE / folder).rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))
    ]
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    ours = {name.split(".")[1] for name in imported if name.startswith("personarig.")}
    assert ours
    assert ours.isdisjoint(forbidden.split())


def test_only_what_runs_changes_a_digest(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "tests/toy_workflow/toy", tmp_path / "toy")
    monkeypatch.syspath_prepend(tmp_path)

    def digest(source):
        (tmp_path / "toy/optimiser.py").write_text(source)
        return Fingerprints().of("toy.train:train")["toy.optimiser"]

    plain = digest('def step(rate):\n    return f"at {rate!r:>4} or " "so", 2')
    assert plain == digest(
        '"""Why."""\n\n\ndef step(\n    rate,\n):\n    # So.\n    return (f\'at {rate!r:>4} or so\', 2)'
    )
    assert plain != digest('def step(rate):\n    return f"at {rate!r:>4} or " "so", 2.0')
    assert plain == "ef2007edf22d", (
        "the same in every version of Python, or an upgrade would rerun everything"
    )
