"""The RunPod profile on the toy graph, against a fake whose pods are real sshd processes.

Every test ends with no pod of ours left, the others untouched, and no secret in any log, request or pod."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import uv

from fake_runpod import GPUS, H100, NVL, SMALL, SYSTEM_PATH, WATCHDOG_KEY, FakeRunPod
from projects import unbuilt
from remote_runs import assert_no_secret_in, set_profile, small_environment, use_fake

PROFILE = ("--profile", "runpod", "all")
SHORT_LEASE = 0.1  # minutes


@pytest.fixture
def runpod(tmp_path):
    with FakeRunPod(tmp_path / "runpod", hidden=[tmp_path]) as fake:
        yield fake


@pytest.fixture
def toy(tmp_path, runpod):
    toy = unbuilt(tmp_path / "a toy")
    toy.edit("config.yaml", "[1, 2]", "[1, 2, 3]")
    use_fake(toy, runpod)
    yield toy
    assert not runpod.live
    assert len(runpod.others) == 3
    assert all(pod.starts == 1 for pod in runpod.made)
    assert_no_secret_in(toy.folder, json.dumps(runpod.bodies), *(pod.home for pod in runpod.made))
    assert not list(runpod.folder.glob("state/**/key"))


def run(toy, *arguments, **options):
    assert_no_secret_in(output := toy.run(*PROFILE, *arguments, **options))
    return output


def finish(process, fails=False):
    assert_no_secret_in(output := process.communicate()[0])
    assert bool(process.returncode) == fails, output
    return output


def pods(toy, *words, fails=False):
    command = [sys.executable, "-c", "from personarig.cli import main; main()", "pods", *words]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return finish(subprocess.Popen(command, cwd=toy.folder, env=toy.env, **pipes), fails)


def trained_here(toy):
    memos = [json.loads(path.read_text()) for path in (toy / "results/store/memo").glob("*.json")]
    return sorted({memo["recipe"]["cell"]["rate"] for memo in memos if memo["recipe"]["stage"] == "train"})


def hold(toy, runpod, fault="wait"):
    """A run whose first pod waits in the second cell, once the first cell is back."""
    runpod.pod_variables[len(runpod.made)] = {"TOY_FAULT": f"{fault}:2"}
    process = toy.start(*PROFILE)
    toy.wait_for(
        lambda: runpod.live and (runpod.live[-1].home / "waiting").exists() and trained_here(toy), process
    )
    assert_no_secret_in((runpod.live[-1].home / "waiting").read_text())
    return process


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_model_rules_run_on_a_pod_and_the_rest_here(toy, runpod):
    (toy / ".env").write_text("not for pods")
    output = run(toy, "--verbose")
    [pod] = runpod.made
    assert pod.calls() == ["train"] * 3
    assert toy.calls() == {"generate": 1, "judge": 3, "figure": 1}
    assert (
        output.index(f"per hour: {H100} at $2.99")
        < output.index("Rented")
        < output.index("GPU-hours, about $")
    )
    assert "[3/3] train/c" in next(toy.folder.glob("results/store/logs/train/batch-*.log")).read_text()
    assert not [path for path in pod.home.rglob("*") if path.name in (".env", "corpus.bin", "config.yaml")]
    assert pod.key not in (pod.home / "variables").read_text()
    toy.assert_right()

    toy.edit("config.yaml", "chunk: 8", "chunk: 4")  # upstream runs again, and gives the same bytes
    assert "train_batch" in run(toy)
    assert len(runpod.made) == 1
    runpod.requests.clear()
    assert "Nothing to be done" in run(toy, RUNPOD_API_KEY="")
    assert not runpod.requests


def test_a_bare_pod_builds_its_environment_once(toy, runpod):
    toy.edit("toy/graph.py", "gpu=True,", "gpu=True, wave=rate // 3,")
    tools = runpod.folder / "pod0/tools"  # which the pod sees in /var/tmp
    runpod.pod_variables[0] = small_environment(toy, tools, seen_as="/var/tmp/tools")
    runpod.pod_variables[0]["PATH"] = (
        f"/var/tmp/tools:/var/tmp/driver:{Path(sys.base_prefix, 'bin')}:{SYSTEM_PATH}"
    )
    shutil.copy(uv.find_uv_bin(), tools)
    assert run(toy).count("Building the environment 'environment' in /var/tmp/personarig/cache") == 1
    toy.assert_right()


def test_cells_are_spread_over_pods_by_their_work(toy, runpod):
    toy.edit("config.yaml", "[1, 2, 3]", "[1, 2, 3, 6]")
    use_fake(toy, runpod, volume="vol1")
    runpod.pod_variables["all"] = {"TOY_FAULT": "wait:1,6"}
    process = toy.start(*PROFILE, "--resources", "gpu=2")
    toy.wait_for(lambda: sum((pod.home / "waiting").exists() for pod in runpod.live) == 2, process)
    for pod in runpod.live:
        (pod.home / "release").touch()
    finish(process)
    assert sorted(len(pod.calls()) for pod in runpod.made) == [1, 3]
    assert all(body["dataCenterIds"] == ["EU-RO-1"] and body["mounts"] for body in runpod.bodies)


def test_a_pod_is_kept_warm_between_batches_and_deleted_while_a_judge_works(toy, runpod):
    toy.edit("toy/graph.py", "gpu=True,", "gpu=True, wave=rate // 3,")
    toy.edit(
        "toy/judge.py",
        '    called("judge")',
        "    from toy.calls import maybe_fail\n    maybe_fail(0, job.partial)",
    )
    use_fake(toy, runpod, idle_minutes=0.1)
    process = toy.start(*PROFILE, TOY_FAULT="wait:0")
    toy.wait_for(lambda: len(trained_here(toy)) == 3 and not runpod.live, process)
    (toy / "release").touch()
    assert "it was idle" in finish(process)
    (toy / "waiting").unlink()  # the local judge's note of its variables
    assert [len(list(pod.home.glob("jobs/*"))) for pod in runpod.made] == [2]


def test_with_no_capacity_it_tries_each_type_that_is_large_enough_and_then_gives_up(toy, runpod):
    use_fake(toy, runpod, gpu_types=f"{SMALL}, NVIDIA H100, {H100},{NVL}", capacity_minutes=0.03)
    runpod.sold_out = set(GPUS)
    output = run(toy, fails=True)
    assert "no GPU within runpod-capacity-minutes" in output
    assert "no instances currently available" in output
    assert "has no 'NVIDIA H100'; the nearest" in output
    assert [body["gpu"]["id"] for body in runpod.bodies[:4]] == [H100, NVL] * 2
    runpod.sold_out = {H100}
    assert f"one {NVL} at $3.07" in run(toy)


@pytest.mark.parametrize(("status", "words"), [(402, "Add credit"), (422, "answered 422")])
def test_no_balance_or_a_refused_request_is_not_tried_again(toy, runpod, status, words):
    runpod.faults["create"].append(status)
    assert words in run(toy, fails=True)
    assert runpod.requests.count("create") == 1


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"RUNPOD_API_KEY": ""}, "RUNPOD_API_KEY is not set"),
        ({"RUNPOD_API_KEY": "wrong"}, "Check RUNPOD_API_KEY"),
        ({"RUNPOD_WATCHDOG_KEY": "rpa_account_secret"}, "must not be your RUNPOD_API_KEY"),
    ],
)
def test_a_bad_key_stops_the_run_before_any_job(toy, variables, words):
    output = run(toy, fails=True, **variables)
    assert words in output
    assert "Traceback" not in output
    assert not toy.calls()


def test_rate_limits_and_server_errors_are_waited_out(toy, runpod):
    for call, faults in {
        "catalog": [429],
        "create": [429, 429],
        "get": [429, 503],
        "delete": [429, 500],
    }.items():
        runpod.faults[call].extend(faults)
    run(toy)
    assert len(runpod.made) == 1
    assert not any(runpod.faults.values())


def test_a_pod_whose_creation_was_not_confirmed_is_found_by_its_name(toy, runpod):
    runpod.faults["create"].append("lost")
    assert "answer was lost" in run(toy)
    assert [len(pod.calls()) for pod in runpod.made] == [3]


def test_a_pod_that_is_listed_late_is_deleted(toy, runpod):
    runpod.faults["create"].append("late")
    runpod.pod_variables[1] = {"TOY_FAULT": "wait:2"}
    process = toy.start(*PROFILE)
    toy.wait_for(lambda: trained_here(toy), process)
    runpod.unlisted.clear()
    toy.wait_for(lambda: runpod.made[0].ended_by == "head", process)
    (runpod.made[1].home / "release").touch()
    finish(process)


def test_a_pod_whose_ssh_never_answers_is_replaced_but_not_for_ever(toy, runpod):
    use_fake(toy, runpod, boot_minutes=0.02)
    runpod.pod_variables["all"] = {"NO_SSH": "1"}
    assert "3 pods in a row were of no use, the last because its SSH did not answer" in run(toy, fails=True)
    assert len(runpod.made) == 3
    use_fake(toy, runpod, boot_minutes=0.15)
    runpod.pod_variables = {"all": {}, 3: {"NO_SSH": "1"}, 4: {}}
    run(toy)
    assert len(runpod.made[4].calls()) == 3


def test_a_cell_that_crashes_on_a_second_pod_too_fails_alone_and_says_why(toy, runpod):
    runpod.pod_variables[0] = runpod.pod_variables[1] = {"TOY_FAULT": "crash:2"}
    assert "train/b failed: the process ended with status -9" in run(toy, fails=True)
    assert trained_here(toy) == [1, 3]
    assert [len(pod.calls()) for pod in runpod.made] == [3, 1]


@pytest.mark.parametrize(
    ("fault", "words"),
    [({"NO_GPU": "1"}, "nvidia-smi shows none"), ({"TOY_FAULT": "full:1,2"}, "No space left")],
)
def test_a_broken_pod_is_replaced(toy, runpod, fault, words):
    runpod.pod_variables[0] = fault
    assert words in run(toy)
    assert len(runpod.made[1].calls()) == 3


def test_a_broken_transfer_is_tried_again_on_the_same_pod_but_not_for_ever(toy, runpod):
    (toy / "bin").mkdir()
    (toy / "bin/rsync").write_text(
        f'#!/bin/sh\n[ -e cut ] && echo x >> tries && exit 12\nexec {shutil.which("rsync")} "$@"\n'
    )
    (toy / "bin/rsync").chmod(0o755)
    toy.env["PATH"] = f"{toy / 'bin'}{os.pathsep}{toy.env['PATH']}"
    use_fake(toy, runpod, lease_minutes=0.15)
    (toy / "cut").touch()
    runpod.pod_variables[0] = {"TOY_FAULT": "wait:2"}
    process = toy.start(*PROFILE)
    toy.wait_for(lambda: (toy / "tries").exists() and len((toy / "tries").read_text()) > 4, process)
    (toy / "cut").unlink()
    toy.wait_for(lambda: trained_here(toy), process)
    (toy / "cut").touch()
    (runpod.made[0].home / "release").touch()
    toy.wait_for(lambda: runpod.made[0].ended_by == "head", process)
    (toy / "cut").unlink()
    assert "could not be reached (rsync ended with status 12)" in finish(process)
    assert [len(pod.calls()) for pod in runpod.made] == [3, 2]


def test_a_job_that_crashes_is_tried_again_for_the_rest_of_its_cells(toy, runpod):
    runpod.pod_variables[0] = {"TOY_FAULT": "crash_job:2"}
    assert "ended with status unknown" in run(toy)
    assert [len(pod.calls()) for pod in runpod.made] == [2, 2]


def test_a_lost_pod_costs_only_the_work_since_the_last_saved_step(toy, runpod):
    process = hold(toy, runpod, "save")
    toy.wait_for(lambda: list(toy.folder.glob("results/store/partial/*/state.safetensors")), process)
    runpod.made[0].end("TERMINATED", "the host")
    assert "was given up: RunPod says that it is gone" in finish(process)
    assert runpod.made[1].calls() == ["train", "resumed", "train"]
    assert not list(toy.folder.glob("results/store/partial/*"))
    toy.assert_right()


def with_a_clock(toy):
    """The head's clock is ahead by the seconds in the file `ahead`."""
    toy.env["PYTHONPATH"] += os.pathsep + str(toy / "clock")
    (toy / "clock").mkdir()
    (toy / "clock/sitecustomize.py").write_text(
        "import os, time\nreal = time.time\n"
        "time.time = lambda: real() + (os.path.getsize('ahead') if os.path.exists('ahead') else 0)"
    )
    return lambda seconds: (toy / "ahead").write_bytes(bytes(seconds))


def test_a_job_that_hangs_is_ended_at_its_time_limit(toy, runpod):
    set_profile(toy, "runpod", set_resources={"train_batch": {"runtime": 1}})
    skip = with_a_clock(toy)
    process = hold(toy, runpod)
    skip(61)
    assert "passed the limit of 1 minutes" in finish(process)
    assert [len(pod.calls()) for pod in runpod.made] == [2, 2]


def test_a_head_that_slept_is_not_charged_for_the_night_and_goes_on(toy, runpod):
    skip = with_a_clock(toy)
    process = hold(toy, runpod)
    process.send_signal(signal.SIGSTOP)
    runpod.made[0].end("TERMINATED", "its lease")
    skip(20 * 3600)
    process.send_signal(signal.SIGCONT)
    assert "RunPod: 2 rented, 0.17 GPU-hours" in finish(process)
    toy.assert_right()


def test_the_spending_cap_ends_the_run(toy, runpod):
    use_fake(toy, runpod, spending_cap=(cap := 2.99 * 12 / 3600))
    assert f"Pods have cost the ${cap:g} of runpod-spending-cap" in finish(hold(toy, runpod), fails=True)
    assert (len(runpod.made), trained_here(toy)) == (1, [1])


def test_ctrl_c_deletes_the_pod_after_fetching_what_has_ended(toy, runpod):
    process = hold(toy, runpod)
    process.send_signal(signal.SIGSTOP)  # so that the head has not yet seen the other cells end
    (runpod.made[0].home / "release").touch()
    until(lambda: list(runpod.made[0].home.glob("jobs/*/exit")))
    os.killpg(process.pid, signal.SIGINT)
    process.send_signal(signal.SIGCONT)
    assert "GPU-hours, about $" in finish(process, fails=True)
    assert (runpod.made[0].ended_by, trained_here(toy)) == ("head", [1, 2, 3])


def test_ctrl_c_while_a_pod_starts_deletes_it(toy, runpod):
    runpod.pod_variables[0] = {"NO_SSH": "1"}
    process = toy.start(*PROFILE)
    toy.wait_for(lambda: runpod.made, process)
    os.killpg(process.pid, signal.SIGINT)
    finish(process, fails=True)
    assert [pod.ended_by for pod in runpod.made] == ["head"]


def test_sigterm_lets_the_running_batch_end(toy, runpod):
    process = hold(toy, runpod)
    process.terminate()
    (runpod.made[0].home / "release").touch()
    finish(process, fails=True)
    assert trained_here(toy) == [1, 2, 3]


def test_after_kill_9_the_pod_deletes_itself(toy, runpod):
    use_fake(toy, runpod, lease_minutes=SHORT_LEASE)
    process = hold(toy, runpod)
    time.sleep(SHORT_LEASE * 60 + 2)
    assert len(runpod.live) == len(runpod.made) == 1, "a live head keeps its pod"
    os.killpg(process.pid, signal.SIGKILL)
    finish(process, fails=True)
    until(lambda: not runpod.live)
    assert (runpod.made[0].ended_by, trained_here(toy)) == ("pod", [1])
    run(toy)
    assert len(runpod.made[1].calls()) == 2
    toy.assert_right()


def test_a_pod_deletes_itself_at_its_maximum_age_and_a_waking_head_goes_on(toy, runpod):
    use_fake(toy, runpod, max_age_hours=15 / 3600, lease_minutes=0.9)
    process = hold(toy, runpod)
    process.send_signal(signal.SIGSTOP)
    until(lambda: not runpod.live or (runpod.made[0].home / "lease").touch())
    process.send_signal(signal.SIGCONT)
    finish(process)
    assert [(pod.ended_by, len(pod.calls())) for pod in runpod.made] == [("pod", 2), ("head", 2)]


@pytest.mark.parametrize("by", ["the next run", "clean"])
def test_a_pod_that_cannot_delete_itself_is_swept_once_its_run_is_dead(toy, runpod, tmp_path, by):
    runpod.pod_key_may = set()
    other = unbuilt(tmp_path / "other")
    use_fake(other, runpod)
    process = hold(toy, runpod)
    listed = pods(toy, "clean", "--everywhere")
    assert all(
        words in listed
        for words in ("nothing to delete", "a live run in", "another machine", "2 of the account's 4")
    )
    os.killpg(process.pid, signal.SIGKILL)
    finish(process, fails=True)
    assert f"LEFT BEHIND by a run in {toy.folder}" in pods(other, "clean")
    assert len(runpod.live) == 1
    assert "which an earlier run left behind" in (pods(toy, "clean") if by == "clean" else run(toy))


def test_a_pod_that_cannot_be_deleted_is_named_and_holds_up_no_other(toy, runpod):
    runpod.undeletable, runpod.pod_variables[0] = {"pod0"}, {"NO_GPU": "1"}
    process = toy.start(*PROFILE)
    toy.wait_for(lambda: len(runpod.made) == 2 and runpod.made[1].ended_by, process)
    process.send_signal(signal.SIGINT)  # cuts short the minute of trying
    assert "-0 COULD NOT BE DELETED, and bills $2.99 an hour" in process.communicate()[0]
    runpod.undeletable.clear()
    assert "left behind" in pods(toy, "clean")


@pytest.mark.parametrize(
    ("may", "own_key", "words"),
    [
        ({"DELETE"}, "", "Passed"),
        ({"POST"}, "", "FAILED: the pod only stopped itself"),
        (set(), "", "FAILED: the pod kept running"),
        (set(), WATCHDOG_KEY, "Passed"),
    ],
)
def test_the_live_check_tells_whether_a_pod_deletes_itself(toy, runpod, may, own_key, words):
    use_fake(toy, runpod, lease_minutes=0.06)
    runpod.pod_key_may, toy.env["RUNPOD_WATCHDOG_KEY"] = may, own_key
    assert words in pods(toy, "check", fails=words != "Passed")
    assert [body["gpu"]["id"] for body in runpod.bodies] == [SMALL]
