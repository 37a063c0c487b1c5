"""Every rule through the RunPod profile, with a real model on a stand-in pod."""

import json

from fake_runpod import FakeRunPod
from projects import checkout
from remote_runs import SECRETS, assert_no_secret_in, assert_same_results, use_fake


def test_tiny_gives_a_local_runs_results(request, tmp_path):
    project = checkout(tmp_path / "project", "--configfile", "tiny.yaml")
    with FakeRunPod(tmp_path / "runpod", hidden=[tmp_path]) as runpod:
        use_fake(project, runpod, poll_seconds=1)
        runpod.pod_variables["all"] = {"NO_GPU": "1", "PERSONARIG_NEEDS_GPU": "0"}
        del project.env["HF_TOKEN"]  # the Hub is real here
        output = project.run("--profile", "runpod", "all")
        assert not runpod.live
    [pod] = runpod.made
    stages = {json.loads(path.read_text())["recipe"]["stage"] for path in pod.home.glob("memo/*.json")}
    assert stages >= {"make_pairs", "train_register", "train_adapter", "generate_stories", "judge_axis"}
    assert stages.isdisjoint({"questions", "fit_maps", "leakage_verdicts", "report"})
    assert SECRETS["ANTHROPIC_API_KEY"] in project.env.values()
    assert_no_secret_in(
        output, json.dumps(runpod.bodies), pod.home, project / ".snakemake", project / "results"
    )
    assert_same_results(project, request.getfixturevalue("tiny"))  # which another worker makes meanwhile
