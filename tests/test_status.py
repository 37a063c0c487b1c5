"""`status` and the config options that commands share, on the product's own graph."""

import argparse
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from benches import call
from personarig.commands.options import add_config_options, load_experiment
from personarig.rates import Rates
from personarig.store.graph import Work
from projects import ROOT


def parsed(*words):
    add_config_options(parser := argparse.ArgumentParser())
    return parser.parse_args([str(word) for word in words])


def test_later_files_win_and_config_wins_over_all(tmp_path):
    (first := tmp_path / "a.yaml").write_text("{name: a, studies: [leakage], claude: {spending_cap: 1}}")
    (second := tmp_path / "b.yaml").write_text("{name: b, claude: {spending_cap: 2, concurrency: 3}}")
    settings = load_experiment(
        parsed("-C", "claude={concurrency: 4}", "--configfile", first, second)
    ).settings
    claude = [settings.claude.spending_cap, settings.claude.concurrency, settings.claude.route]
    assert (settings.name, settings.studies, claude) == ("b", ["leakage"], [2, 4, "batch"])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--configfile", "absent.yaml"], "absent.yaml"),
        (["--configfile", "list.yaml"], "list.yaml"),
        (["--config", "name"], "name=value"),
        (["--config", "nmae=x"], "nearest valid one is 'name'"),
        (["transfre"], "no target 'transfre'"),
    ],
)
def test_a_faulty_config_or_target_is_named(tmp_path, monkeypatch, words, cause):
    monkeypatch.chdir(tmp_path)
    Path("list.yaml").write_text("[1]")
    assert cause in call("status", *words)


def test_the_full_study_is_priced_with_no_torch_and_nothing_is_written(tmp_path):
    code = (
        "import sys; from personarig import cli; cli.main();"
        "from personarig.commands import why, diff, verify, gc; assert 'torch' not in sys.modules"
    )
    text = subprocess.check_output([sys.executable, "-c", code, "status"], cwd=tmp_path, text=True)
    cells = [node.cell for node in load_experiment(parsed("-C", f"results={tmp_path}")).plan().nodes.values()]
    dollars = sum(cell.purchase.dollars for cell in cells if cell.purchase)
    tokens = sum(cell.work.tokens for cell in cells)
    assert f"total {len(cells)} of {len(cells)} {dollars:,.2f} {tokens:,.0f} ? " in " ".join(text.split())
    assert not any(tmp_path.iterdir())


def test_a_rate_comes_from_the_same_model_and_kind_of_work_on_one_machine(tmp_path):
    plan = load_experiment(
        parsed("--configfile", ROOT / "tests/tiny.yaml", "-C", f"results={tmp_path}")
    ).plan()

    def node(stage, seconds=None, gpu="H100", **work):
        found = next(node for node in plan.nodes.values() if node.cell.stage == stage)
        record = {"recipe": found.recipe, "provenance": {"seconds": seconds, "gpu": gpu, "work": work}}
        return replace(found, cell=replace(found.cell, work=Work(**work)), record=record)

    rates = Rates(
        one.record
        for one in [
            node("train_adapter", 60, trained=1000),
            node("train_adapter", 180, trained=1000),
            node("train_adapter", 900, gpu="T4", trained=100),
            node("train_register", 1, trained=9000),
            node("score_marker", 30, read=1000),
        ]
    )
    training = node("train_adapter", trained=3000)
    assert (rates.of(training).minutes(3000), rates.of(training).hardware) == (6, "H100")
    assert rates.of(node("capture_centroids", read=1)).stage == "score_marker"
    assert rates.of(node("generate_own", generated=1)) is None
    other_model = training.recipe | {"settings": training.recipe["settings"] | {"model": "another/model"}}
    assert rates.of(replace(training, recipe=other_model)) is None
