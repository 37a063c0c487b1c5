"""A newcomer's path, outside the checkout: docs/getting-started.md from a wheel, and a git URL."""

import json

import yaml
from snakemake.utils import update_config

import tiny_models
from documented import blocks
from fake_runpod import FakeRunPod
from installed import Installed, git_url, installed_wheel
from personarig.locations import STARTER, profiles
from projects import ROOT, Project, listed_jobs
from remote_runs import use_fake

PROJECT = {*(path.name for path in STARTER.iterdir()), *profiles()}


def shrink(project, model):
    """Only the model and the sizes change. Its tokens are bytes, so the marker is one."""
    config = yaml.safe_load((project / "personarig.yaml").read_text())
    smaller = {"marker": "~", "answers": {"max_tokens": 2}, "default": {"steps": 2}}
    update_config(config, {"model": str(model), "leakage": smaller})
    (project / "personarig.yaml").write_text(yaml.safe_dump(config))


def test_the_guide_works_from_a_wheel(tmp_path):
    installed, project = installed_wheel(tmp_path), tmp_path / "mine"
    install, init, run, variant, own = blocks("getting-started.md", "sh")
    assert "pip install personarig-*.whl" in install
    installed.shell(init, tmp_path)
    assert {path.name for path in project.iterdir()} == PROJECT

    shrink(project, tiny_models.save(tmp_path / "model"))
    output = installed.shell(run, project)
    assert "Reading personarig.yaml" in output
    assert str(installed.site_packages / "personarig_workflow/profiles/default") in output
    assert str(ROOT / "workflow_scripts") not in output
    assert "<h1>" in (project / "results/first/report.html").read_text()
    assert "smuggler" in (project / "results/first/leakage/personas.csv").read_text()
    assert len(list(project.glob("results/first/leakage/adapters/*/adapter_model.safetensors"))) == 4

    jobs = listed_jobs(installed.shell(variant, project))
    assert jobs["leakage_verdicts"] == 1
    assert not [rule for rule in jobs if rule.endswith("_batch")]
    assert json.loads((project / "results/strict/leakage/analysis.json").read_text())["smallest_effect"] == 3

    jobs = listed_jobs(output := installed.shell(own, project))
    assert output.count("Reading personarig.yaml") == 2
    assert (jobs["generate_r_eval"], jobs["score_marker"], jobs["train_adapter"]) == (1, 4, 0)


def test_a_pod_runs_the_wheels_code_on_a_model_folder_of_the_heads(tmp_path):
    installed, project = installed_wheel(tmp_path), Project(tmp_path / "mine")
    installed.shell("personarig init mine", tmp_path)
    shrink(project.folder, tiny_models.save(tmp_path / "model"))
    with FakeRunPod(tmp_path / "runpod", hidden=[tmp_path]) as runpod:
        project.env = installed.env
        use_fake(project, runpod)
        runpod.pod_variables["all"] = {"NO_GPU": "1", "PERSONARIG_NEEDS_GPU": "0"}
        installed.shell("personarig run --profile runpod --until generate_r_eval", project.folder)
        assert not runpod.live
    [code] = runpod.made[0].home.glob("jobs/*/code")
    assert [path.name for path in code.iterdir()] == ["personarig"]
    assert (project / "results/first/leakage/r_eval/smuggler/answers.parquet").exists()


def test_a_git_url_installs_a_project_that_plans_every_study(tmp_path):
    installed = Installed(tmp_path / "venv", git_url(tmp_path / "clone"))
    (project := tmp_path / "a project").mkdir()
    installed.shell("personarig init", project)
    assert {path.name for path in project.iterdir()} == PROJECT
    output = installed.shell("personarig run -n --config 'studies=[personas,leakage,transfer]'", project)
    assert str(installed.site_packages / "personarig_workflow/profiles/default") in output
    assert {"build_personas", "train_adapter", "fit_maps", "report"} <= listed_jobs(output).keys()
    assert "Claude will cost" not in output

    # The folder's copy of a profile, and then the packaged one.
    for name in ("runpod", "slurm"):
        dry_run = f"personarig run --profile {name} all -n"
        assert f"Using profiles {name} " in installed.shell(dry_run, project)
        packaged = installed.site_packages / "personarig_workflow/profiles" / name
        assert f"Using profiles {packaged} " in installed.shell(f"rm -r {name} && {dry_run}", project)
