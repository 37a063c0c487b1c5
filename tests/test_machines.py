"""Environments, cards, shards, and what crosses to a machine with no shared files."""

import ast
import importlib.metadata
import json
import os
import shutil
import subprocess
import sys
import tomllib
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.utils import canonicalize_name
from transformers import Qwen2Config

from personarig import needs, preflight
from personarig.errors import UserError
from personarig.experiment import Experiment
from personarig.machines import cards, environments
from personarig.store import crossing
from personarig.store.batch import PinnedBatch
from personarig.store.files import file_digest, members
from personarig.store.graph import Cell
from personarig.store.plan import Node
from personarig.store.shards import MIN_SHARD_SECONDS, spread
from personarig.store.storage import Store
from projects import ROOT, listed_jobs, settings_with, unbuilt
from remote_runs import SECRETS, assert_no_secret_in, small_environment


@pytest.fixture
def toy(tmp_path):
    toy = unbuilt(tmp_path / "a toy")
    toy.env["PERSONARIG_CACHE"] = str(tmp_path / "a cache")
    return toy


@pytest.fixture
def two_cards(tmp_path):
    """A stand-in nvidia-smi. The first card is partly in use."""
    names = [f"GPU-{uuid.uuid4()}" for _ in range(2)]
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/nvidia-smi").write_text(
        f"#!/bin/sh\necho '0, {names[0]}, 81559, 9000'\necho '1, {names[1]}, 81559, 3'\n"
    )
    (tmp_path / "bin/nvidia-smi").chmod(0o755)
    cards.visible.cache_clear()
    yield SimpleNamespace(names=names, path=f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    cards.visible.cache_clear()
    for name in names:
        (cards.LOCKS / f"personarig-{name}.lock").unlink(missing_ok=True)


def variables_of(toy):
    return ast.literal_eval((toy / "waiting").read_text())


def test_each_job_has_a_card_of_its_own_even_among_runs(toy, tmp_path, two_cards):
    others = [unbuilt(tmp_path / name) for name in ("second", "third")]
    for project in (toy, *others):
        project.env |= SECRETS | {"PATH": two_cards.path, "CUDA_VISIBLE_DEVICES": "0,1"}
        project.edit("config.yaml", "[1, 2]", "[1]")
    running = [project.start_and_hold(1) for project in (toy, others[0])]
    assert [variables_of(one)["CUDA_VISIBLE_DEVICES"] for one in (toy, others[0])] == two_cards.names[::-1]
    assert variables_of(toy)["PERSONARIG_DEVICE"] == "cuda"
    assert variables_of(toy).keys().isdisjoint({"ANTHROPIC_API_KEY", "RUNPOD_API_KEY"})
    running.append(third := others[1].start(TOY_FAULT="wait:1"))
    assert any("Every GPU is held" in line for line in iter(third.stdout.readline, ""))
    (others[0] / "release").touch()
    others[1].wait_for(
        lambda: (others[1] / "waiting").exists() and (others[1] / "waiting").read_text(), third
    )
    assert variables_of(others[1])["CUDA_VISIBLE_DEVICES"] == two_cards.names[0]
    for project, process in zip((toy, *others), running, strict=True):
        (project / "release").touch()
        assert_no_secret_in(process.communicate()[0])
        assert process.returncode == 0


def test_a_run_uses_every_card_and_builds_their_environment_once(toy, tmp_path, two_cards):
    toy.env |= small_environment(toy, tmp_path / "wheels") | {"PATH": two_cards.path}
    del toy.env["CUDA_VISIBLE_DEVICES"]
    toy.edit(
        "toy/train.py",
        "    called(",
        "    assert not __import__('importlib.util').util.find_spec('numpy')\n    called(",
    )
    toy.env["PYTHONPATH"] += os.pathsep + str(Path(pytest.__file__).parents[1])  # as for an installed wheel
    assert listed_jobs(toy.run("-n"))["train_batch"] == 2
    output = toy.run()
    assert (listed_jobs(output)["train_batch"], output.count("Building the environment")) == (2, 1)
    toy.edit("config.yaml", "[1, 2]", "[1, 3]")
    assert "Building" not in toy.run().replace("Building DAG", "")
    toy.assert_right()


@pytest.mark.parametrize(
    ("named", "numbers"),
    [("", []), ("-1", []), ("1", [1]), ("1, 0", [1, 0]), ("0,7,1", [0]), ("second", [1])],
)
def test_cards_are_chosen_as_cuda_chooses_them(two_cards, monkeypatch, named, numbers):
    monkeypatch.setenv("PATH", two_cards.path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", named.replace("second", two_cards.names[1][:12]))
    assert [card.uuid for card in cards.visible()] == [two_cards.names[number] for number in numbers]


def test_a_failed_or_killed_build_is_never_used(toy, tmp_path, monkeypatch):
    for name, value in (toy.env | small_environment(toy, tmp_path / "wheels")).items():
        monkeypatch.setenv(name, value)
    (tmp_path / "wheels").rename(tmp_path / "away")
    with pytest.raises(UserError, match="personarig prepare"):
        environments.python_for(toy / "environment.txt", for_gpu=False)
    (tmp_path / "away").rename(tmp_path / "wheels")
    python = Path(environments.python_for(toy / "environment.txt", for_gpu=False))
    assert list(python.parents[1].glob("lib/*/site-packages/toy_tools.py"))
    (toy / "environment.lock").write_text("toy-tools==1.0\nunused==2\n")
    assert environments.python_for(toy / "environment.txt", for_gpu=False) != str(python)


def test_this_python_serves_unless_its_torch_cannot_use_the_gpu(monkeypatch, tmp_path):
    path, built = ROOT / "envs/torch.txt", []
    assert environments.python_for(path, for_gpu=False) == sys.executable
    monkeypatch.setenv("PERSONARIG_CACHE", str(tmp_path))
    monkeypatch.setattr(environments, "_build", lambda _, folder: built.append(folder.mkdir()))
    pinned = environments.pins(path)
    monkeypatch.setattr("importlib.metadata.version", lambda name: pinned[name] + "+cpu" * (name == "torch"))
    assert environments.python_for(path, for_gpu=True) != sys.executable
    assert built


def test_the_environments_agree_with_the_project_and_their_locks():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    project = dict(pin.split("==") for pin in listed)
    for path in (ROOT / "envs").glob("*.txt"):
        pins, locked = (environments.pins(one) for one in environments.files_of(path))
        assert all(locked[name.replace("_", "-")] == version for name, version in pins.items())
        assert all(project[name] == version for name, version in pins.items() if name != "vllm")


IMPORT_WITHOUT = """
import pkgutil, sys
sys.modules |= dict.fromkeys(sys.argv[1].split())
for name in sys.argv[2:]:
    pkgutil.resolve_name(name)
"""


@pytest.mark.parametrize("name", ["torch", "vllm"])
def test_each_model_stage_imports_with_only_its_environments_packages(name):
    settings = settings_with("tests/tiny.yaml", {"engine": {"generation": "vllm", "dtype": "bfloat16"}})
    free = settings_with({"transfer": {"stories": {"judge": {"backend": "local", "model": None}}}})
    nodes = [
        node for one in (settings, free) for node in Experiment(one).plan().nodes.values() if node.cell.gpu
    ]
    stages = {
        node.cell.function for node in nodes if name == "torch" or needs.environment_of(node).stem == name
    }
    on_demand = ["personarig.engine.transformers_backend", "personarig.judges.local"] * (name == "torch")
    locked = {*environments.pins(ROOT / f"envs/{name}.lock"), "personarig"}
    absent = [
        module
        for module, packages in importlib.metadata.packages_distributions().items()
        if module.isidentifier() and locked.isdisjoint(map(canonicalize_name, packages))
    ]
    assert "snakemake" in absent
    names = [*stages, *on_demand, "personarig.store.__main__"]
    subprocess.run([sys.executable, "-c", IMPORT_WITHOUT, " ".join(absent), *names], check=True)


@given(st.lists(st.floats(1, 2000), min_size=1, max_size=40), st.integers(1, 8))
def test_shards_are_even_and_worth_a_model_load(sizes, gpus):
    seconds = {Node("", Cell("s", "f", gpu=True), {}, {}, {}, []): size for size in sizes}
    jobs = spread(seconds, gpus, seconds.get)
    loads = [sum(size for node, size in seconds.items() if jobs[node] == job) for job in set(jobs.values())]
    assert len(loads) == max(1, min(gpus, len(sizes), int(sum(sizes) // MIN_SHARD_SECONDS)))
    assert max(loads) - min(loads) <= max(sizes) + 1e-6


def test_the_full_configs_needs_match_the_models_real_sizes(tmp_path, monkeypatch):
    shape = {"hidden_size": 3584, "intermediate_size": 18944, "num_hidden_layers": 28, "vocab_size": 152064}
    config = Qwen2Config(**shape, num_attention_heads=28, num_key_value_heads=4, tie_word_embeddings=False)
    config.save_pretrained(tmp_path / "model")
    settings = settings_with({"model": str(tmp_path / "model"), "results": str(tmp_path / "results")})
    nodes = [node for node in Experiment(settings).plan().nodes.values() if node.cell.gpu]
    first = {node.cell.stage: node for node in reversed(nodes)}
    assert all(node.cell.work.tokens for node in first.values())
    assert needs.adapter_bytes(first["train_adapter"]) == 4 * 80_740_352  # PEFT's count at rank 32
    asked = {stage: needs.needs_of(node, offline=False) for stage, node in first.items()}
    assert {stage for stage, one in asked.items() if one.environment.stem == "vllm"} == {
        *("make_pairs", "generate_r_train", "generate_r_eval", "generate_own", "generate_reference"),
        "generate_stories",
    }
    assert (asked["train_adapter"].gpu_gb, asked["score_marker"].gpu_gb) == (21, 18)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10e9))
    with pytest.raises(
        UserError, match=r"need about 2\d\.\d GB, .* has 10.0 GB free, so nothing was started"
    ):
        preflight.check_disk(nodes, settings.results)


def test_a_cell_with_nothing_to_do_takes_no_gpu(toy):
    toy.edit("toy/graph.py", "gpu=True,", 'gpu=True, todo=("text", "text.txt"),')
    toy.edit("toy/generate.py", "write_text(text)", 'write_text("{}")')
    (toy / "environment.txt").unlink()  # so a batch that started its environment would fail
    toy.run()
    assert toy.calls()["train"] == 2


@pytest.fixture
def failed(toy, monkeypatch):
    """A store in which one of two cells is missing, and that cell's task."""
    toy.run(fails=True, TOY_FAULT="crash:2")
    monkeypatch.syspath_prepend(toy.folder)
    monkeypatch.delitem(sys.modules, "toy", raising=False)
    store, [job] = Store(toy / "results/store"), toy.folder.glob("results/store/runs/*/train.0-0.model.json")
    [task] = PinnedBatch(**json.loads(job.read_text())).missing(store)
    return store, task


def test_only_what_the_missing_cells_read_goes_out_and_only_if_it_is_whole(toy, failed, tmp_path):
    store, task = failed
    crossing.outgoing(store, [task], tmp_path / "out", "job")
    sent = [name for name in members(tmp_path / "out") if not name.startswith("job/code/")]
    text = toy.payload("generate/all")
    assert sent == ["job/tasks.json", f"objects/{text.name}"]
    text.write_text(text.read_text().upper())
    with pytest.raises(UserError, match="damaged"):
        crossing.outgoing(store, [task], tmp_path / "again", "job")


def test_a_cell_comes_in_only_whole_and_as_asked_for(failed, tmp_path):
    store, task = failed
    (tmp_path / "objects").mkdir()
    (draft := tmp_path / "draft").write_text("weights")
    entry = {"object": f"{file_digest(draft)}.txt", "size": 7}
    record = {
        "format": 1,
        "recipe": task.recipe,
        "inputs": task.inputs,
        "outputs": {"a.txt": entry},
        "provenance": {},
    }
    assert crossing.answers(record, task)
    for change in (
        {"inputs": {}},
        {"outputs": {"../a": entry}},
        {"outputs": {"a": entry | {"object": "../x"}}},
    ):
        assert not crossing.answers(record | change, task)
    for content, whole in (("weighTs", False), ("weights", True)):
        (tmp_path / "objects" / entry["object"]).write_text(content)
        assert crossing.adopt(store, task, record, tmp_path) == whole == bool(store.recall(task.memo))
