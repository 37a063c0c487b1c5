"""A copy of a workflow in a scratch folder, driven through the real `snakemake` command."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from snakemake.utils import update_config

from personarig.experiment import SettingsAsJson
from personarig.settings import load_settings
from personarig.sources.config_files import read_config
from personarig.store.batch import buy
from personarig.store.plan import Plan
from personarig.store.recipes import Recipes
from personarig.store.tasks import Task, compute
from personarig.store.view import View

ROOT = Path(__file__).resolve().parents[1]


class Project:
    def __init__(self, folder, *arguments):
        self.folder, self.arguments = folder, arguments
        self.env = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
        self.prefix = []  # of every command

    def __truediv__(self, name):
        return self.folder / name

    def start(self, *arguments, **env):
        command = [*self.prefix, sys.executable, "-m", "snakemake", *arguments, *self.arguments, "--nocolor"]
        return subprocess.Popen(
            ["env", "--default-signal=INT", *command] if sys.platform == "linux" else command,
            cwd=self.folder,
            env=self.env | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, *arguments, fails=False, **env):
        process = self.start(*arguments, **env)
        output = process.communicate()[0]
        assert bool(process.returncode) == fails, output
        return output

    def edit(self, name, old, new):
        text = (self / name).read_text()
        assert old in text
        (self / name).write_text(text.replace(old, new, 1))


def listed_jobs(output):
    """Rule -> number of jobs, from the table that a dry run prints."""
    table = output.partition("Job stats:")[2].partition("total")[0]
    return Counter({rule: int(count) for rule, count in re.findall(r"^(\w+) +(\d+)$", table, re.M)})


class Toy(Project):
    def __init__(self, folder):
        super().__init__(folder, "--workflow-profile", str(ROOT / "profiles/default"))
        self.env["PYTHONPATH"] = os.pathsep.join([str(folder), str(ROOT / "workflow_scripts")])
        self.env["PYTHONDONTWRITEBYTECODE"] = "1"  # an edit within the same second must not meet old bytecode

    def wait_for(self, condition, process):
        deadline = time.monotonic() + 120
        while not (found := condition()):
            assert process.poll() is None, process.communicate()[0]
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return found

    def calls(self):
        """The computations since this was last asked."""
        lines = (self / "calls.log").read_text().splitlines() if (self / "calls.log").exists() else []
        (self / "calls.log").unlink(missing_ok=True)
        return Counter(line.split()[0] for line in lines)

    def manifest(self, label):
        address = json.loads((self / "results/store/views/toy.json").read_text())["cells"][label]
        return self / f"results/store/manifests/{address}.json"

    def payload(self, label):
        *_, entry = json.loads(self.manifest(label).read_text())["outputs"].values()
        path = self / "results/store/objects" / entry["object"]
        path.chmod(0o644)
        return path

    def start_and_hold(self, rate):
        """A run that waits in the middle of training, until the file `release` appears."""
        process = self.start(TOY_FAULT=f"wait:{rate}")
        self.wait_for((self / "waiting").exists, process)
        return process

    def assert_right(self):
        """The figure is made of today's scores, and those of today's inputs."""
        scores = [path.read_text() for path in sorted((self / "results/toy").glob("?/score.txt"))]
        figure = (self / "results/toy/figure.txt").read_text()
        assert scores
        assert all(
            score in figure and score.startswith((self / "prompts.txt").read_text()) for score in scores
        )
        assert "Nothing to be done" in self.run("-n")


def unbuilt(folder):
    shutil.copytree(ROOT / "tests/toy_workflow", folder)
    (folder / "prompts.txt").write_text("hello")
    (folder / "corpus.bin").write_bytes(bytes(2_000_000))
    return Toy(folder)


def checkout(folder, *arguments):
    """The product's workflow, copied so that a test may edit its code."""
    for name in ("rules", "profiles", "workflow_scripts", "examples", "envs"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("Snakefile", "config.yaml", "tests/tiny.yaml"):
        shutil.copy(ROOT / name, folder)
    for name in ("runpod", "slurm"):
        shutil.copy(ROOT / name, folder, follow_symlinks=False)
    return Project(folder, *arguments)


def settings_with(*overlays):
    """config.yaml under files or mappings, merged as Snakemake merges them."""
    config = {}
    for overlay in ("config.yaml", *overlays):
        update_config(config, read_config(ROOT / overlay) if isinstance(overlay, str) else overlay)
    return load_settings(config)


def compute_here(settings, cells, store, stages):
    """Computes in this process what those stages lack, into the folder `view`. Counts the cells by stage."""
    plan = Plan(cells, Recipes(settings, SettingsAsJson(settings)), store, {}, {})
    computed = Counter()
    try:
        for node in plan.closure(cell for cell in plan.node_of if cell.stage in stages):
            task = Task(node.cell.label, store.as_of_now(node.recipe), node.files, node.input_files)
            if missing := not store.recall(task.memo):
                computed[node.cell.stage] += 1
            if missing and node.cell.purchase:
                buy(store, [task], node.cell.purchase, "run")
            node.record = compute(store, task)
    finally:
        plan.audit()
        View(store.root.parent / "view", store).update(plan)
    return computed
