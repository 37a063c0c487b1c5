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
JUDGING = "judge_pilot judge_axis"
CAPTURING = "capture_centroids capture_activations"
READING = "pair_items questions conversations"
LEAKAGE_ENDS, TRANSFER_ENDS = "leakage_verdicts leakage_figures", "transfer_verdicts transfer_figures"

# A module that is in neither table invalidates nothing.
BY_VERSION = {
    "engine.model engine.render": f"{GENERATING} {JUDGING} {CAPTURING} train_adapter score_marker",
    "engine.generate": GENERATING,
    "engine.seeds": "make_pairs train_adapter generate_stories",
    "engine.adapters": "train_adapter generate_own score_marker",
    "engine.train": "train_adapter score_marker",
    "engine.score": f"train_adapter score_marker {JUDGING}",
    "engine.capture": CAPTURING,
    "judges.local": JUDGING,
    "sources.reader sources.columns": f"{READING} build_personas",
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
    "transfer.conversations": "conversations",
    "transfer.reference": "generate_reference",
    "transfer.stories": "generate_stories",
    "transfer.story_gate": "judge_stories",
    "transfer.capture": "capture_activations",
    "transfer.axis": JUDGING,
    "transfer.reservation": f"{JUDGING} freeze_axis fit_maps ladders transfer_verdicts",
    "transfer.freeze": "freeze_axis fit_maps ladders transfer_verdicts",
    "transfer.fit": "fit_maps",
    "transfer.ladder transfer.ridge": "fit_maps",
    "transfer.rungs": f"ladders {TRANSFER_ENDS}",
    "transfer.gather": "ladders",
    "transfer.verdicts": "transfer_verdicts",
    "transfer.analysis transfer.gates transfer.summary transfer.tables stats.ranks": TRANSFER_ENDS,
    "transfer.draw transfer.figures transfer.labels": "transfer_figures",
    "report.findings": f"personas_verdicts leakage_verdicts {TRANSFER_ENDS}",
    "report.style": "personas_figures leakage_figures transfer_figures",
    "report.page": "report",
}


def spelt_out(table):
    return {module: set(stages.split()) for modules, stages in table.items() for module in modules.split()}


def test_what_each_module_invalidates():
    found, fingerprints = {int: defaultdict(set), str: defaultdict(set)}, Fingerprints()
    cells = target_cells(settings_with("tests/tiny.yaml"))["all"]
    for cell in cells:
        cells += [upstream for upstream in cell.inputs.values() if upstream not in cells]
        for module, mark in fingerprints.of(cell.function).items():
            found[type(mark)][module.removeprefix("personarig.")].add(cell.stage)
    assert found[int] == spelt_out(BY_VERSION)
    assert found[str] == spelt_out(BY_CODE)


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("store", "engine judges sources stats personas leakage transfer settings"),
        ("engine", "store judges sources personas leakage transfer settings schema"),
        ("personas", "leakage transfer"),
        ("leakage", "personas transfer"),
        ("transfer", "personas leakage"),
    ],
)
def test_imports_point_one_way(folder, forbidden):
    nodes = [
        node for path in (PACKAGE / folder).glob("*.py") for node in ast.walk(ast.parse(path.read_text()))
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
