"""The SLURM profile on a real one-node cluster."""

import subprocess
import sys

import pytest

from local_slurm import LocalSlurm
from projects import checkout, listed_jobs, unbuilt
from remote_runs import SECRETS, assert_no_secret_in, assert_same_results, set_profile

PROFILE = ("--profile", "slurm", "all")


@pytest.fixture
def slurm():
    with LocalSlurm() as cluster:
        yield cluster


def on(slurm, project):
    set_profile(project, "slurm", slurm_init_seconds_before_status_checks=1)
    slurm.attach(project)
    project.env |= SECRETS | {"HF_HUB_OFFLINE": "1"}
    return project


def test_shards_get_a_card_each_and_a_job_that_reaches_its_time_limit_goes_on(slurm, tmp_path):
    toy = on(slurm, unbuilt(tmp_path / "toy"))
    toy.edit("config.yaml", "[1, 2]", "[1, 2, 3]")
    process = toy.start(
        *PROFILE,
        "--resources",
        "gpu=2",
        "max_minutes=100",
        "--verbose",
        "--slurm-keep-successful-logs",
        TOY_FAULT="save:1",
    )
    toy.wait_for((toy / "waiting").exists, process)
    assert_no_secret_in((toy / "waiting").read_text())
    held = next(job for job in slurm.jobs() if job["Comment"].endswith("0-1"))  # rates 2 and 1, against 3
    slurm.call("scontrol", "update", f"JobId={held['JobId']}", "EndTime=now+1")
    output = process.communicate()[0]
    assert process.returncode == 0, output
    assert "TIMEOUT" in output
    limits = sorted(
        (job["JobState"], job["TimeLimit"], job["TresPerJob"], job["Partition"]) for job in slurm.jobs()
    )
    assert [row[:2] for row in limits] == [
        ("COMPLETED", "01:10:00"),
        ("COMPLETED", "01:40:00"),
        ("TIMEOUT", limits[2][1]),
    ]
    assert {row[2:] for row in limits} == {("gres:gpu:1", "gpu")}
    assert toy.calls() == {"generate": 1, "train": 4, "resumed": 1, "judge": 3, "figure": 1}
    assert any(
        "environment: environ(" in log.read_text()
        for log in toy.folder.glob(".snakemake/slurm_logs/**/*.log")
    )
    assert_no_secret_in(output, toy.folder)
    toy.assert_right()


def test_tiny_gives_a_local_runs_results_on_a_node_with_no_network(slurm, request, tmp_path):
    project = checkout(tmp_path / "project", "--configfile", "tiny.yaml")
    project.env |= {"PYTHONPATH": str(project / "workflow_scripts"), "PERSONARIG_NEEDS_GPU": "0"}
    command = [
        sys.executable,
        "-c",
        "from personarig.cli import main; main()",
        "prepare",
        *project.arguments,
    ]
    prepared = subprocess.check_output(command, cwd=project.folder, env=project.env, text=True)
    assert "model HuggingFaceTB/SmolLM2-135M-Instruct@" in prepared
    output = on(slurm, project).run(*PROFILE, "--resources", "gpu=1")
    batches = sum(count for rule, count in listed_jobs(output).items() if rule.endswith("_batch"))
    assert [(job["JobState"], job["MinMemoryNode"]) for job in slurm.jobs()] == [
        ("COMPLETED", "10000M")
    ] * batches
    assert_no_secret_in(output, project.folder / ".snakemake", project / "results")
    assert_same_results(project, request.getfixturevalue("tiny"))  # which another worker makes meanwhile
