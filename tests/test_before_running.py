"""What happens before any job: settings, the dry run, and the check of the machine."""

import json
import re
import subprocess
import sys

import pandas as pd
import pytest
from transformers import Qwen2Config

import tiny_models
from personarig import needs, preflight
from personarig.errors import UserError
from personarig.experiment import Experiment, SettingsAsJson, target_cells
from personarig.hub import Repository, Revisions
from personarig.store.plan import Plan
from personarig.store.recipes import Recipes
from personarig.store.storage import Store
from projects import ROOT, checkout, listed_jobs, settings_with

OFFLINE = {"HF_HUB_OFFLINE": "1", "ANTHROPIC_API_KEY": ""}
DEMO = ("--configfile", "examples/demo.yaml")


@pytest.fixture
def project(tmp_path):
    return checkout(tmp_path)


def nested(key, value):
    for part in reversed(key.split(".")):
        value = {part: value}
    return value


def test_the_full_config_plans_offline_without_torch_and_writes_nothing(project):
    output = project.run("all", "-n", PYTHONPROFILEIMPORTTIME="1", **OFFLINE)
    imported = {line.rpartition("|")[2].strip() for line in output.splitlines() if "import time" in line}
    jobs = listed_jobs("\n".join(line for line in output.splitlines() if "import time" not in line))
    assert "pydantic" in imported
    assert imported.isdisjoint({"torch", "transformers", "matplotlib"})  # the SLURM plugin imports pandas
    assert (jobs["train_adapter"], jobs["generate_stories"], jobs["judge_axis"]) == (33 + 3, 26 * 4, 16)
    assert "judge_axis_batch" not in jobs, "Claude needs no GPU"
    assert 150 < float(re.search(r"cost about \$([\d.]+)", output)[1]) < settings_with().claude.spending_cap
    assert "Qwen/Qwen2.5-7B-Instruct@main is unresolved" in output
    assert not (project / "results").exists()


def test_a_checkout_runs_its_own_code_whatever_is_installed(project):
    project.edit("workflow_scripts/personarig/store/flow.py", "Stale cells of", "Edited: cells of")
    assert "Edited: cells of" in project.run("dataset", "-n")


def test_targets_plan_only_their_own_stages(project):
    assert listed_jobs(project.run("dataset", "-n")).keys() == {
        *("pair_items", "make_pairs_batch", "make_pairs", "build_personas", "dataset")
    }
    assert "to be listed under `studies`" in project.run(
        "transfer", "-n", "--config", "studies=[leakage]", fails=True
    )


@pytest.mark.parametrize("example", sorted(path.name for path in (ROOT / "examples").iterdir()))
def test_every_example_is_a_valid_config_with_a_plan(example, tmp_path):
    settings = settings_with(*["examples/demo.yaml"] * ("small" in example), f"examples/{example}")
    plan = Plan(
        target_cells(settings)["all"], Recipes(settings, SettingsAsJson(settings)), Store(tmp_path), {}, {}
    )
    labels = [cell.label for cell in plan.node_of]
    assert len(labels) == len(set(labels)) > 20


def test_the_pilot_trains_one_adapter(project):
    jobs = listed_jobs(project.run("leakage_pilot", "-n"))
    assert (jobs["train_adapter"], jobs["pilot_verdict"], jobs["score_marker"]) == (1, 1, 0)


def test_the_rule_graph_is_drawn(project):
    assert "freeze_axis" in project.run("all", "--rulegraph", *DEMO).partition("digraph")[2]


def test_the_command_runs_from_any_folder(tmp_path):
    command = [sys.executable, "-c", "from personarig.cli import main; main()", "run", "leakage", "-n"]
    output = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert listed_jobs(output)["train_adapter"] == 11 * 3 + 3


def test_a_machine_with_no_gpu_or_key_is_told_so_and_sent_to_the_demo(project):
    output = project.run("all", fails=True, **OFFLINE)
    assert all(
        words in output for words in ("needs an NVIDIA GPU", "ANTHROPIC_API_KEY is not set", "make demo")
    )
    assert "Traceback" not in output
    assert not (project / "results").exists()
    assert "ANTHROPIC" not in project.run("leakage", fails=True, **OFFLINE)


def test_a_model_too_large_for_the_machine_is_refused_from_its_config_alone(project):
    Qwen2Config(num_hidden_layers=100_000).save_pretrained(project / "huge")
    output = project.run("all", *DEMO, "--config", "model=huge", fails=True, **OFFLINE)
    assert "GiB of memory in float32" in output
    assert "make demo" in output


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("engine.dtype", "float32", "16 bits only"),
        ("leakage.lora.rank", 600, "512 at most"),
        ("transfer.stories.temperature", 2.5, "not 2.5"),
    ],
)
def test_what_vllm_does_not_take_is_refused_before_anything_is_rented(tmp_path, key, value, words):
    nodes = Experiment(settings_with({"results": str(tmp_path)}, nested(key, value))).plan().nodes.values()
    with pytest.raises(UserError, match=words):
        preflight.check_back_ends(list(nodes), buying=False, here=False)


def test_a_containers_limit_counts_as_the_machines_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(preflight, "CONTAINER_LIMIT", tmp_path / "limit")
    (tmp_path / "limit").write_text("4096\n")
    assert preflight.main_memory() == 4096
    (tmp_path / "limit").write_text("max\n")
    assert preflight.main_memory() > 4096


def test_a_marker_of_several_tokens_is_refused_before_any_job(project):
    tiny_models.save(project / "bytes")
    output = project.run("leakage", *DEMO, "--config", "model=bytes", fails=True, **OFFLINE)
    assert 'marker " §" is 3 tokens' in output
    assert "Job stats" not in output


def test_a_block_that_the_model_lacks_is_refused_before_any_job(project):
    tiny_models.save(project / "small")
    (project / "mine.yaml").write_text("{model: small, transfer: {capture: {block: 3}}}")
    assert "are 0 to 2" in project.run("transfer", *DEMO, "mine.yaml", fails=True, **OFFLINE)


@pytest.mark.parametrize("variant", ["qwen2", "llama", "gemma2"])
def test_the_size_estimate_matches_the_model(variant):
    network = tiny_models.network(variant)
    estimate = needs.parameter_count(network.config.to_dict())
    assert estimate == pytest.approx(network.num_parameters(), rel=0.02)


def test_a_recorded_commit_survives_a_moving_branch(tmp_path, monkeypatch):
    commits = iter(["a" * 40, "b" * 40])
    monkeypatch.setattr(
        "huggingface_hub.HfApi.repo_info", lambda *_, **__: type("Info", (), {"sha": next(commits)})
    )
    repository = Repository("model", "owner/name", "main")
    first, second = Revisions(tmp_path / "revisions.json"), Revisions(tmp_path / "revisions.json")
    assert first.commit(repository) == "unresolved"
    first.resolve(repository)
    second.resolve(repository)
    assert second.commit(repository) == Revisions(tmp_path / "revisions.json").commit(repository) == "a" * 40


def test_a_bad_config_stops_snakemake_with_the_message_alone(project):
    (project / "mine.yaml").write_text(json.dumps(nested("transfer.axis.drawz", 7)))
    output = project.run("all", "-n", "--configfile", "mine.yaml", fails=True)
    assert "transfer.axis.drawz: unknown setting; the nearest valid one is 'draws'" in output
    assert "Traceback" not in output


def test_a_configs_text_stays_text_and_a_repeated_key_is_refused(project):
    (project / "mine.yaml").write_text("name: 007\nstudies: [personas]\n")
    assert "Stale cells of '007'" in project.run("dataset", "-n", "--configfile", "mine.yaml")
    (project / "mine.yaml").write_text("name: a\nname: b\n")
    assert "is set on line 1 already" in project.run("-n", "--configfile", "mine.yaml", fails=True)


ANCHOR = {"name": "c1"}


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("engine", {"dtpe": 1, "gen": 2}, r"engine.dtpe: .*'dtype'\n  engine.gen: .*'generation'"),
        ("modle", "x", "modle: unknown setting; the nearest valid one is 'model'"),
        ("leakage.cells", [{"name": "c1", "pos_row": 5}], r"leakage.cells\[0\].pos_row: .* 'pos_rows'"),
        ("transfer.axis.draws", "many", "transfer.axis.draws: should be a valid integer.* not 'many'"),
        ("transfer.axis.draws", True, "transfer.axis.draws: true is not valid"),
        ("transfer.axis.draws", 0, "greater than 0"),
        ("leakage.train.learning_rate", float("nan"), "learning_rate: should be a finite number"),
        ("engine.dtype", "bf16", "engine.dtype: .* nearest valid one is 'bfloat16'"),
        ("engine", "vllm", "engine: expected a section"),
        ("studies", ["leakge"], "nearest valid one is 'leakage'"),
        ("name", "../up", "name: "),
        ("name", "store", "all experiments share"),
        ("leakage.questions.source", "data/absent.csv", "leakage.questions.source: there is nothing at"),
        ("leakage.questions.source", "builtin:question", "nearest valid one is 'builtin:questions'"),
        ("leakage.positives", ["vilain"], "positives: 'vilain' .* 'villain'"),
        ("leakage.cells", [{"name": "c2", "pos_rows": 5}], "needs the anchor"),
        ("leakage.cells", [ANCHOR, {"name": "same", "pos_rows": 200}], "'the anchor' is listed 2 times"),
        ("leakage.cells", [ANCHOR, {"name": "c1", "pos_rows": 5}], "'c1' is listed 2 times"),
        ("leakage.cells", [ANCHOR, {"name": "x", "neg_personas": 9}], "`negatives` lists only 8"),
        ("leakage.cells", [ANCHOR, {"name": "x", "neg_rows": 900}], "needs 900 questions"),
        ("leakage.anchor.neg_personas", 4, "'c5' trains the prompt of 'comedian' both with and without"),
        ("leakage.questions.eval", 3, "`trajectory.questions` must not exceed"),
        ("leakage.default.seeds", [1, 1], "leakage.default: seeds: '1' is listed 2 times"),
        ("transfer.characters", ["Helios"], "'Helios' is not built in.* 'HELIOS'"),
        (
            "transfer.characters",
            ["Gus", {"name": "Gustav", "description": "a", "tier": "C"}],
            "contains the name",
        ),
        ("transfer.characters", ["Gus", {"name": "Ann", "description": "a"}], "every character a `tier`"),
        ("transfer.conversations.reserved", 1500, "leaves 100"),
        ("transfer.axis.judge.backend", "local", "transfer.axis.judge.model: .*write null"),
        ("transfer.axis.judge.model", None, "transfer.axis.judge.model: "),
        ("transfer.stories.judge.model", "claude-sonet-5", "not under claude.prices.* 'claude-sonnet-5'"),
        ("transfer.stories.modes", ["inserted"], r"transfer.stories.modes: write \[on_policy, inserted\]"),
        ("transfer.stories.inserted.prompt", "builtin:story_prompt", r"inserted.prompt: .* \$reference"),
        ("transfer.recounts.intrusion", ["9FFF-4E00"], "not a rising range"),
    ],
)
def test_a_fault_names_its_key(key, value, message):
    with pytest.raises(UserError, match=message):
        settings_with(nested(key, value))


@pytest.mark.parametrize("content", [b" \r\n", "Décide.".encode("latin-1"), "Judge.".encode("utf-16-le")])
def test_a_rubric_that_is_not_text_is_refused(tmp_path, content):
    (tmp_path / "rubric.txt").write_bytes(content)
    with pytest.raises(UserError, match=r"transfer\.axis\.rubric: .*UTF-8"):
        settings_with(nested("transfer.axis.rubric", str(tmp_path / "rubric.txt")))


def test_pinning_a_stage_that_does_not_exist_is_refused(project):
    output = project.run("all", "-n", "--config", "pin=[generate_story]", fails=True)
    assert "no stage 'generate_story'; the nearest valid one is 'generate_stories'" in output


def test_numbers_that_arrive_as_text_equal_numbers():
    assert settings_with(nested("leakage.train.learning_rate", "1e-5")) == settings_with()


def test_the_full_config_is_the_published_design(shared):
    study = settings_with().leakage
    cells, personas = (pd.read_csv(shared / f"reference/marker/{name}.csv") for name in ("cells", "personas"))
    assert [persona.name for persona in study.personas] == personas.persona.tolist()
    assert study.clean() == personas.query("clean_held_out == 1").persona.tolist()
    for ours, published in zip(study.designs, cells.itertuples(), strict=True):
        assert [";".join(names) for names in study.cast(ours)] == [published.positives, published.negatives]
        assert all(ours.levels[knob] == getattr(published, knob) for knob, _ in study.anchor)
    characters = pd.read_csv(shared / "reference/transfer/characters.csv")
    ours = {(one.name, one.tier, one.anchor) for one in settings_with().transfer.characters}
    assert ours == set(zip(characters.name, characters.tier, characters.anchor, strict=True))
    inserted = {one.name.lower() for one in settings_with().transfer.characters if one.inserted}
    assert inserted == set(pd.read_csv(shared / "reference/transfer/inserted.csv").character)
