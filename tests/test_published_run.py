"""examples/published.yaml, shrunk, through Snakemake and the fake Claude, with a kill in the middle."""

import json
import os
import signal
from collections import Counter

import pytest
import yaml

import scripted_study
import tiny_models
from fake_claude import KEY, FakeClaude
from personarig.store.files import members
from projects import ROOT, checkout, listed_jobs


def project_in(folder, claude):
    project = checkout(folder, "--configfile", "examples/published.yaml", "shrunk.yaml", "edit.yaml")
    (project / "shrunk.yaml").write_text(
        yaml.safe_dump(scripted_study.shrunk(tiny_models.save(folder / "model")))
    )
    (project / "edit.yaml").write_text("{}")
    with (project / "workflow_scripts/personarig/engine/generate.py").open("a") as engine:
        engine.write("\nfrom scripted_study import generate\n")
    project.env |= claude.env | {"PYTHONPATH": str(ROOT / "tests"), "HF_HUB_OFFLINE": "1"}
    return project


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    with FakeClaude(scripted_study.judge()) as claude:
        project = project_in(tmp_path_factory.mktemp("published"), claude)
        # The second batch is the first wave's bulk. The server takes it, and the run never hears its id.
        claude.faults = {"create": [None, lambda: os.killpg(process.pid, signal.SIGKILL)]}
        process = project.start("all")
        project.killed = process.communicate()[0]
        assert process.returncode == -signal.SIGKILL, project.killed
        project.output, project.claude = project.run("all"), claude
        project.view = project / "results/published"
        project.statistics = json.loads((project.view / "transfer/statistics.json").read_bytes())
        project.files, project.batches = (
            members(project.view),
            [len(one["results"]) for one in claude.batches.values()],
        )
        yield project


def test_the_killed_run_is_finished_and_each_request_was_sent_once(published):
    assert "whose creation was not confirmed" in published.output
    assert "generate_reference_batch" not in listed_jobs(published.output)
    assert set(Counter(published.claude.seen).values()) == {1}
    assert published.statistics["judge.requests"] == sum(published.batches)
    assert "Nothing to be done" in published.run("all", ANTHROPIC_API_KEY="")


def test_one_batch_serves_each_stage_and_wave(published):
    """Two pilots, two waves that had stories to judge, the axis and the gates."""
    assert len(published.batches) == 6
    assert published.batches[0] == published.batches[3] == 20
    paid = {rule: count for rule, count in listed_jobs(published.killed).items() if rule.endswith("_paid")}
    assert paid == {
        "judge_pilot_paid": 2,
        "judge_stories_paid": 4,
        "judge_axis_paid": 1,
        "judge_gates_paid": 1,
    }


def test_the_run_states_its_estimate_its_cost_and_its_verdict(published):
    assert "Claude will cost about $" in published.killed
    assert f"Claude: {sum(published.batches[1:]):,} new answers" in published.output
    assert f"transfer: {published.statistics['verdict.label']}" in published.output
    assert all(
        published.statistics[f"gate.{gate}_status"] == "passed" for gate in ("flatness_spread", "mask_rho")
    )
    assert {
        "report.html",
        "transfer/rejections.csv",
        "transfer/figures/recovery.png",
    } <= published.files.keys()


def test_the_key_is_in_no_file_or_output(published):
    written = [
        path for name in ("results", ".snakemake") for path in (published / name).rglob("*") if path.is_file()
    ]
    assert any(path.suffix == ".log" for path in written)
    assert not [path for path in written if KEY.encode() in path.read_bytes()]
    assert KEY not in published.killed + published.output


def test_new_code_redraws_no_judged_story_without_consent(published):
    module, calls = "workflow_scripts/personarig/transfer/stories/free.py", published.claude.calls["create"]
    published.edit(module, "def _write", "EDITED = True\n\n\ndef _write")
    try:
        assert "A real run would stop here" in published.run("all", "-n")
        refusal = published.run("all", fails=True)
        assert "pin: [generate_stories]" in refusal
        assert "Job stats" not in refusal
        (published / "edit.yaml").write_text("redo: [generate_stories]")
        assert "generate_stories_batch" in listed_jobs(published.run("all", "-n"))
        (published / "edit.yaml").write_text("pin: [generate_stories]")
        output = published.run("all", "-n")
        assert "Pinned to results of earlier code: generate_stories" in output
        assert not [rule for rule in listed_jobs(output) if rule.endswith(("_batch", "_paid"))]
    finally:
        published.edit(module, "EDITED = True\n\n\n", "")
        (published / "edit.yaml").write_text("{}")
    assert published.claude.calls["create"] == calls


def test_another_experiment_that_runs_the_new_code_takes_away_neither_the_question_nor_the_pin(published):
    module = "workflow_scripts/personarig/transfer/stories/free.py"
    published.edit(module, "row_seed(stories.seed,", "row_seed(1 + stories.seed,")
    try:
        (published / "a.csv").touch()  # never read, as the run stops early
        free = "{stories: {judge: {backend: none}, retries: {waves: 0}}, axis: {table: {source: a.csv}}}"
        (published / "edit.yaml").write_text(f"{{name: free, transfer: {free}}}")
        published.run("transfer", "--until", "generate_stories")
        (published / "edit.yaml").write_text("{}")
        assert "A real run would stop here" in published.run("all", "-n")
        (published / "edit.yaml").write_text("pin: [generate_stories]")
        assert not [
            rule for rule in listed_jobs(published.run("all", "-n")) if rule.endswith(("_batch", "_paid"))
        ]
    finally:
        published.edit(module, "row_seed(1 + stories.seed,", "row_seed(stories.seed,")
        (published / "edit.yaml").write_text("{}")


def test_saved_answers_need_no_key_and_a_changed_freeze_is_marked_in_the_report(published):
    (published / "edit.yaml").write_text(
        "{name: revised, transfer: {verdict: {rung: rotation}, axis: {max_short_share: 0.5}}}"
    )
    output = published.run("all", ANTHROPIC_API_KEY="")
    (published / "edit.yaml").write_text("{}")
    assert "post_hoc" in output
    report = (published / "results/revised/report.html").read_text()
    assert all(words in report for words in ("post_hoc", "verdict.rung: bias_refit -&gt; rotation"))
    assert "post_hoc" not in (published.view / "report.html").read_text()


@pytest.mark.parametrize(
    ("overlay", "key", "message"),
    [
        ("{}", "sk-ant-wrong", "Anthropic refused ANTHROPIC_API_KEY"),
        ("transfer: {axis: {judge: {model: claude-opus-5}}}", KEY, "no model 'claude-opus-5'"),
        ("claude: {spending_cap: 0.5}", KEY, "spending_cap is 0.5, so nothing was started"),
        ("transfer: {axis: {table: {source: shrunk.csv}}}", KEY, "has no row for HELIOS, Mort"),
    ],
)
def test_faults_of_the_judge_stop_the_run_before_any_job(tmp_path, claude, overlay, key, message):
    project = project_in(tmp_path, claude)
    (project / "edit.yaml").write_text(overlay)
    (project / "shrunk.csv").write_text("name,score\nGus,1\n")
    output = project.run("all", fails=True, ANTHROPIC_API_KEY=key)
    assert message in output
    assert not any(words in output for words in ("Job stats", "Traceback", key))
    assert claude.seen == []
