"""Which stages an edit to each module makes stale."""

import ast
import shutil
from collections import defaultdict

import pytest

from personarig.experiment import target_cells
from personarig.store.fingerprint import Fingerprints
from projects import ROOT, settings_with

PACKAGE = ROOT / "workflow_scripts/personarig"
ANSWERING = "generate_r_train generate_r_eval generate_canned"
GENERATING = f"make_pairs sample_register {ANSWERING} generate_own generate_reference generate_stories"
TRANSFER_JUDGING, REGISTER_JUDGING = (
    "judge_pilot judge_stories judge_axis judge_gates",
    "pilot_register judge_register",
)
JUDGING = f"{TRANSFER_JUDGING} {REGISTER_JUDGING}"
CAPTURING = "capture_centroids capture_activations"
TRAINING, SCORING = "train_adapter train_register", "score_marker score_register"
RUNNING = f"{GENERATING} {JUDGING} {CAPTURING} {TRAINING} {SCORING}"
READING, REGISTER_READING = "pair_items questions conversations", "register_rows register_questions"
LEAKAGE_ENDS, TRANSFER_ENDS = "leakage_verdicts leakage_figures", "transfer_verdicts transfer_figures"
TABLE_READING = f"{LEAKAGE_ENDS} {TRANSFER_ENDS} report"


def within(package, modules):
    return " ".join(f"{package}.{module}" for module in modules.split())


# A module that is in neither table invalidates nothing.
BY_VERSION = {
    "engine.model": RUNNING,
    "engine.render": f"{RUNNING} select_conversations",
    "engine.generate engine.sampling": GENERATING,
    "engine.seeds": f"make_pairs register_rows sample_register {TRAINING} generate_stories",
    "engine.adapters": f"{TRAINING} {SCORING} {GENERATING}",
    "engine.train engine.checkpoint": f"{TRAINING} {SCORING}",
    "engine.row_order": TRAINING,
    "engine.score": f"train_adapter score_marker {JUDGING}",
    "engine.likelihood": SCORING,
    "engine.capture": CAPTURING,
    "judges.assignment": f"{JUDGING} freeze_axis tally_items",
    "judges.local judges.messages judges.rate": JUDGING,
    "sources.reader": f"{READING} build_personas freeze_axis",
    "sources.columns": f"{READING} build_personas freeze_axis {TABLE_READING}",
    "sources.order": f"{READING} make_pairs register_questions pilot_register",
    "sources.questions": "questions conversations",
}
BY_CODE = {
    "judges.pilot": "judge_pilot pilot_register",
    "sources.arrow_tables": "build_personas",
    "sources.delimited sources.json_files sources.tidy_tables": TABLE_READING,
    "sources.text_files": f"build_personas {TABLE_READING}",
    "sources.numbers": f"freeze_axis {TABLE_READING}",
    "stats.ranks": f"personas_verdicts {TABLE_READING}",
    "stats.bootstrap": f"personas_verdicts {LEAKAGE_ENDS} report",
    "personas.pair_items": "pair_items",
    "personas.make_pairs personas.rewrites": "make_pairs",
    within("personas", "build_personas card checks parts ready_pairs batches documents"): "build_personas",
    within("personas", "joined_pairs pair_ids reorder source_parts"): "build_personas",
    "personas.costume personas.shards": f"build_personas {REGISTER_READING}",
    "personas.counts": f"build_personas personas_verdicts personas_figures {REGISTER_READING} report",
    "personas.verdicts personas.register.verdicts": "personas_verdicts",
    "personas.figures personas.register.figures": "personas_figures",
    within("personas.register", "dataset names"): REGISTER_READING,
    "personas.register.rows": "register_rows",
    "personas.register.questions": "register_questions",
    "personas.register.train": "train_register",
    "personas.register.examples": "train_register score_register",
    "personas.register.score personas.register.arms": "score_register",
    "personas.register.sample": "sample_register",
    "personas.register.pilot": "pilot_register",
    within("personas.register", "form judge"): REGISTER_JUDGING,
    within("personas.register", "analysis effects prose"): "personas_verdicts report",
    "leakage.questions": "questions",
    "leakage.answers": ANSWERING,
    "leakage.frozen leakage.marker": "train_adapter generate_own score_marker capture_centroids",
    "leakage.train leakage.mix leakage.strength": "train_adapter",
    "leakage.rows": "train_adapter score_marker",
    "leakage.own": "generate_own",
    "leakage.score": "score_marker",
    "leakage.centroids": "capture_centroids",
    "leakage.pilot": "pilot_verdict",
    within("leakage", "verdicts gather analysis reads.statistics"): "leakage_verdicts",
    within("leakage.prose", "caveats failures"): "leakage_verdicts",
    within("leakage.prose", "agreement distances summary"): "leakage_verdicts report",
    within("leakage.reads", "controls published"): LEAKAGE_ENDS,
    within("leakage.reads", "cell_table cosines criteria design gates readings"): f"{LEAKAGE_ENDS} report",
    within("leakage.reads", "score_tables sweep table_files tables"): f"{LEAKAGE_ENDS} report",
    "leakage.names leakage.prose.phrases stats.knobs": f"{LEAKAGE_ENDS} report",
    "leakage.draw leakage.figures": "leakage_figures",
    within("leakage.plots", "comparisons distances knobs panels saturation training"): "leakage_figures",
    "transfer.stories.conversations": "conversations",
    "transfer.stories.reference": "generate_reference",
    "transfer.stories.selection": "select_conversations",
    "transfer.stories.templates": "select_conversations generate_stories",
    "transfer.stories.free transfer.stories.guided": "generate_stories",
    "transfer.stories.gate": "judge_stories",
    within("transfer.stories", "judge waves"): "judge_pilot judge_stories",
    within("transfer.stories", "parser quotes"): "judge_pilot judge_stories judge_gates",
    "transfer.stories.tally": "tally_stories",
    "transfer.stories.cells": "judge_pilot judge_axis judge_gates freeze_axis fit_maps",
    "transfer.forms": TRANSFER_JUDGING,
    "transfer.pilots": "judge_pilot",
    "transfer.axis.ratings": "judge_pilot judge_axis judge_gates",
    "transfer.axis.probes": "judge_gates",
    "transfer.axis.items": "tally_items",
    "transfer.axis.freeze transfer.axis.supplied": "freeze_axis",
    "transfer.axis.history": "fit_maps refit_maps ladders freeze_history transfer_verdicts",
    "transfer.intrusion": "refit_maps tally_items",
    "transfer.maps.capture": "capture_activations",
    within("transfer.maps", "fit ladder retrieval"): "fit_maps",
    within("transfer.maps", "activations folds predictors quick_fits ridge"): "fit_maps refit_maps",
    "transfer.maps.refit": "refit_maps",
    "transfer.maps.gather": "ladders",
    "transfer.rungs": f"ladders {TRANSFER_ENDS} report",
    "transfer.verdicts": "transfer_verdicts",
    "transfer.analysis": TRANSFER_ENDS,
    within("transfer.reads", "confounds intervals recounts shuffled_axis"): TRANSFER_ENDS,
    within("transfer.reads", "basic gates table_files tables verdict_rules"): f"{TRANSFER_ENDS} report",
    within("transfer.prose", "agreement caveats phrases run_notes summary"): TRANSFER_ENDS,
    "transfer.draw transfer.figures": "transfer_figures",
    within("transfer.plots", "axis bars panels recovery steps"): "transfer_figures",
    "report.findings": f"personas_verdicts leakage_verdicts pilot_verdict {TRANSFER_ENDS}",
    "wording": TABLE_READING,
    "report.labels": "leakage_figures transfer_figures",
    "report.style": "personas_figures leakage_figures transfer_figures",
    "report.spreadsheet": f"personas_figures {LEAKAGE_ENDS} transfer_figures report",
    within("report", "content latex page paper provenance shown_settings stage template"): "report",
    within("report.chapters", "dataset leakage register transfer"): "report",
    within("report.methods", "leakage personas phrases transfer"): "report",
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
        ("machines", "store engine judges sources stats personas leakage transfer settings"),
        ("judges", "personas leakage transfer"),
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
