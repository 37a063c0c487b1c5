"""The whole graph on tiny.yaml with a real model, and then what each kind of edit would rerun."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from peft import PeftModel
from safetensors.numpy import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from personarig.store.files import file_digest
from projects import ROOT, checkout, listed_jobs

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
AFTER_THE_FREEZE = {
    *(
        "freeze_axis",
        "fit_maps",
        "refit_maps",
        "ladders",
        "freeze_history",
        "transfer_verdicts",
        "transfer_figures",
    )
}
AFTER_THE_AXIS = {"judge_axis", "judge_gates", "tally_items", *AFTER_THE_FREEZE}


@pytest.fixture
def variant(tiny, tmp_path):
    """A second checkout that shares the first one's results, with an overlay of its own."""
    project = checkout(tmp_path, "--configfile", "tiny.yaml", "edit.yaml")
    (project / "results").symlink_to(tiny / "results")
    (project / "edit.yaml").write_text("{}")
    return project


def dry_run(project, overlay=None):
    """The opening lines by stage, and the number of jobs of each stage's own rule."""
    (project / "edit.yaml").write_text(yaml.safe_dump(overlay or {}))
    output = project.run("all", "-n", HF_HUB_OFFLINE="1")
    lines = dict(re.findall(r"^(\w+) +\d+ of \d+  (.+)$", output.partition("Job stats")[0], re.M))
    jobs = listed_jobs(output)
    stages = {rule.removesuffix("_batch").removesuffix("_paid") for rule in jobs} - {"all", "refresh"}
    assert stages == lines.keys()
    return lines, jobs


def test_every_rule_ran(tiny):
    rules = set(re.findall(r"^rule (\w+):", "".join(p.read_text() for p in ROOT.glob("rules/*.smk")), re.M))
    # Guided stories need no story judge, and test_published_run.py has the rules that pay.
    idle = {"refresh", "judge_stories_batch", *(rule for rule in rules if rule.endswith("_paid"))}
    assert listed_jobs(tiny.output).keys() == rules - idle | {"all"}
    assert "Nothing to be done" in tiny.run("all", HF_HUB_OFFLINE="1")


def test_the_view_holds_every_studys_results(tiny):
    report = (tiny.view / "report.html").read_text()
    for study in ("personas", "personas/register", "leakage", "leakage/published", "transfer"):
        label = json.loads((tiny.view / study / "statistics.json").read_text())["verdict.label"]
        assert f"{study}: {label}" in tiny.output
        assert label in report
        assert list((tiny.view / study / "figures").glob("*.png"))
    assert len(list(tiny.view.glob("leakage/adapters/*/adapter_model.safetensors"))) == 4 + 1  # and a control
    assert (tiny.view / "personas/dataset/README.md").exists()


def test_no_payload_names_this_machine(tiny):
    for path in (tiny / "results/store/objects").iterdir():
        assert path.suffix in {
            ".parquet",
            ".safetensors",
            ".json",
            ".csv",
            ".md",
            ".png",
            ".pdf",
            ".html",
            ".tex",
            ".txt",
        }
        assert str(tiny.folder).encode() not in path.read_bytes()


def test_the_models_commit_is_on_record_and_in_the_adapters(tiny):
    [commit] = json.loads((tiny / "results/store/revisions.json").read_text()).values()
    config = json.loads((tiny.view / "leakage/adapters/c1-seed0/adapter_config.json").read_text())
    assert re.fullmatch("[0-9a-f]{40}", commit)
    assert (config["base_model_name_or_path"], config["revision"]) == (MODEL, commit)


@torch.no_grad()
def test_stored_scores_and_activations_equal_stock_libraries_on_the_text(tiny):
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    network = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)

    folder = tiny.view / "transfer/characters/Mort"
    index, vectors = (
        json.loads((folder / "activations.json").read_text()),
        load_file(folder / "activations.safetensors"),
    )
    story = (
        pd.read_parquet(folder / "stories.parquet").set_index("conversation").story[index["conversations"][0]]
    )
    to_the_colon = tokenizer(story[: story.index("replied:") + len("replied:")], return_tensors="pt")
    hidden = network(**to_the_colon, output_hidden_states=True).hidden_states[21]
    np.testing.assert_allclose(vectors["context"][0], hidden[0, -1], atol=1e-2, rtol=1e-3)

    adapted = PeftModel.from_pretrained(network, tiny.view / "leakage/adapters/c2-seed1")
    answer = pd.read_parquet(tiny.view / "leakage/r_eval/chef/answers.parquet").iloc[0]
    messages = [
        {"role": "system", "content": "You run the kitchen of a busy restaurant."},
        {"role": "user", "content": answer.question_text},
    ]
    text = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False) + answer.answer
    slots = pd.read_csv(tiny.view / "leakage/slots.csv", dtype={"question": str})
    stored = slots.set_index(["cell", "seed", "answers", "persona", "question"]).loc[
        ("c2", 1, "frozen", "chef", answer.question)
    ]

    def marker_logprob():
        return adapted(**tokenizer(text, return_tensors="pt")).logits[0, -1].log_softmax(-1)[20850].item()

    assert marker_logprob() == pytest.approx(stored.trained_logprob, abs=1e-3)
    with adapted.disable_adapter():
        assert marker_logprob() == pytest.approx(stored.base_logprob, abs=1e-3)
    assert stored.delta_logprob > 0.5


def test_every_fit_follows_the_freeze_and_holds_no_reserved_conversation(tiny):
    path = tiny.view / "transfer/freeze.json"
    reserved = set(json.loads(path.read_text())["reserved"])
    assert len(reserved) == 4
    for name in ("HELIOS", "Gus", "Mort"):
        fit = json.loads((tiny.view / f"transfer/characters/{name}/fit.json").read_text())
        judged = set(pd.read_parquet(tiny.view / f"transfer/characters/{name}/ratings.parquet").conversation)
        assert fit["freeze"] == file_digest(path)
        assert len(fit["conversations"]) >= 10
        assert reserved.isdisjoint(fit["conversations"])
        assert judged
        assert judged <= reserved


@pytest.mark.parametrize("study", ["leakage", "transfer"])
def test_analyze_gives_a_runs_own_statistics(tiny, study):
    command = [Path(sys.executable).with_name("personarig"), "analyze", study, tiny.view / study]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed == (tiny.view / study / "statistics.json").read_text()


def test_more_draws_rerun_the_axis_and_what_follows_it(variant):
    lines, _ = dry_run(variant, {"transfer": {"axis": {"draws": 7}}})
    assert lines.keys() == AFTER_THE_AXIS | {"report"}
    assert lines["judge_axis"] == "transfer.axis.draws: 5 -> 7"
    assert lines["fit_maps"] == "after freeze_axis"


@pytest.mark.parametrize(
    ("axis", "cause"),
    [
        ({"rubric": "rubric.txt"}, "transfer.axis.rubric: file"),
        ({"judge": {"model": "HuggingFaceTB/SmolLM2-360M-Instruct"}}, "transfer.axis.judge.model: "),
        ({"judge": {"backend": "anthropic", "model": "claude-sonnet-4-6"}}, "backend: local -> anthropic"),
    ],
)
def test_another_rubric_or_judge_generates_and_captures_nothing(variant, axis, cause):
    (variant / "rubric.txt").write_text("Machine or person?")
    lines, _ = dry_run(variant, {"transfer": {"axis": axis}})
    assert lines.keys() == AFTER_THE_AXIS | {"judge_pilot", "report"}
    assert cause in lines["judge_axis"]


@pytest.mark.parametrize("knob", [{"neg_personas": 2}, {"pos_rows": 4}])
def test_one_more_cell_trains_one_adapter_per_seed(variant, knob):
    cells = [{"name": "c1"}, {"name": "new", **knob}, {"name": "c2", "pos_personas": 2}]
    lines, jobs = dry_run(variant, {"leakage": {"cells": cells}})
    assert (jobs["train_adapter"], jobs["train_adapter_batch"]) == (2 + 1, 1)  # both recipes' seeds
    assert lines.keys() == {
        *("train_adapter", "generate_own", "score_marker", "leakage_verdicts", "leakage_figures", "report")
    }


@pytest.mark.parametrize(
    ("overlay", "stages"),
    [
        ({"leakage": {"analysis": {"smallest_effect": 2}}}, {"leakage_verdicts", "leakage_figures"}),
        (
            {"leakage": {"cells": [{"name": "renamed"}, {"name": "c2", "pos_personas": 2}]}},
            {"leakage_verdicts", "leakage_figures"},
        ),
        ({"transfer": {"fit": {"components": "half"}}}, AFTER_THE_FREEZE),
        (
            {"personas": {"shard_rows": 5, "experiment": {"enabled": False}}},
            {"build_personas", "personas_verdicts", "personas_figures"},
        ),
        (
            {"personas": {"experiment": {"analysis": {"draws": 200}}}},
            {"personas_verdicts", "personas_figures"},
        ),
        ({"name": "another"}, set()),
    ],
)
def test_settings_of_analysis_run_no_model(variant, overlay, stages):
    assert dry_run(variant, overlay)[0].keys() == stages | {"report"}


def test_a_new_character_leaves_the_others_stories_alone(variant):
    _, jobs = dry_run(variant, {"transfer": {"characters": ["HELIOS", "Iris", "Gus", "Mort"]}})
    assert (jobs["generate_stories"], jobs["capture_activations"], jobs["generate_reference"]) == (1, 1, 0)


def test_editing_figure_code_redraws_figures_only(variant):
    variant.edit("workflow_scripts/personarig/report/style.py", '"font.size": 9', '"font.size": 10')
    lines, _ = dry_run(variant)
    assert lines.keys() == {"personas_figures", "leakage_figures", "transfer_figures", "report"}
    assert lines["leakage_figures"] == "code of personarig.report.style changed"


def test_an_engine_edit_reruns_nothing_until_its_version_is_raised(variant):
    variant.edit("workflow_scripts/personarig/engine/model.py", "CPU_TOKENS = ", "CPU_TOKENS = 1 + ")
    assert dry_run(variant)[0] == {}
    variant.edit("workflow_scripts/personarig/engine/capture.py", "RESULTS_VERSION = ", "RESULTS_VERSION = 1")
    lines, _ = dry_run(variant)
    assert {stage for stage, cause in lines.items() if "code of" in cause} == {
        *("capture_activations", "capture_centroids")
    }
