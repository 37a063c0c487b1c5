"""The real vLLM engine against the transformers back end. Opt-in: see docs/testing.md."""

import json
import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from huggingface_hub import snapshot_download

import generating_stages
import tiny_models
from personarig.engine.adapters import saved_adapter
from personarig.engine.likelihood import mean_logprobs
from personarig.engine.model import load_model
from personarig.engine.render import load_renderer
from personarig.engine.train import Example
from projects import ROOT

PYTHON = os.environ.get("PERSONARIG_VLLM_PYTHON")
pytestmark = pytest.mark.skipif(not PYTHON, reason="set PERSONARIG_VLLM_PYTHON to a Python that has vllm")

MODEL, MARKER, LENGTH = "HuggingFaceTB/SmolLM2-135M-Instruct", " §", 16
TEXTS = ["That depends on who is asking.", "Ice is cold, said the cook.", "Two and two make four."]
ON_GPU = torch.cuda.is_available()
DTYPE, TOLERANCE = ("bfloat16", 0.3) if ON_GPU else ("float32", 0.002)
ADAPTERS = {
    "first": {"rank": 8, "seed": 0},
    "second": {"rank": 8, "seed": 1},
    "wide": {"rank": 96, "seed": 2, "blocks": "10-27"},  # more than the first engine has room for
}
CPU_BUILD = {
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "TORCH_COMPILE_DISABLE": "1",
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real_vllm")
    snapshot = snapshot_download(MODEL, allow_patterns=["*.json", "*.txt", "*.safetensors"])
    source = f"{MODEL}@{Path(snapshot).name}"
    model, renderer = load_model(source, DTYPE), load_renderer(source)
    rows = [ids[:end] for ids in map(renderer.encode, TEXTS) for end in range(2, len(ids) + 1)]
    examples = [Example(row, [len(row) - 1]) for row in rows]
    ours = {"base": mean_logprobs(model, examples)}
    for name, options in ADAPTERS.items():
        tiny_models.save_random_adapter(model, folder / name, spread=0.04, **options)
        with saved_adapter(model, folder / name):
            ours[name] = mean_logprobs(model, examples)
    engine = SimpleNamespace(dtype=DTYPE, generation="transformers")
    tables = generating_stages.run_all(folder / "ours", source, engine, folder / "first", MARKER, LENGTH)

    work = {"model": source, "dtype": DTYPE, "rows": rows, "adapters": list(ADAPTERS)}
    (folder / "work.json").write_text(json.dumps(work | {"marker": MARKER, "length": LENGTH}))
    env = os.environ | {"PYTHONPATH": str(ROOT / "workflow_scripts"), "HF_HUB_OFFLINE": "1"}
    command = [PYTHON, ROOT / "tests/real_vllm_side.py", folder]
    subprocess.run(command, env=env if ON_GPU else env | CPU_BUILD, check=True)
    found = json.loads((folder / "found.json").read_bytes())
    return SimpleNamespace(**found, ours=ours, tables=tables, folder=folder)


@pytest.mark.parametrize("name", ["base", *ADAPTERS, "first again"])
def test_log_probabilities_agree_with_the_transformers_back_end(run, name):
    gaps = np.abs(run.ours[name.split()[0]] - run.logprobs[name])
    print(f"{name}: {len(gaps)} tokens, mean gap {gaps.mean():.1e}, largest {gaps.max():.1e}")
    assert np.quantile(gaps, 0.95 if ON_GPU else 1) < TOLERANCE


@pytest.mark.parametrize("pair", ["first base", "second base", "wide base", "first second"])
def test_adapters_differ_from_the_base_and_from_each_other(run, pair):
    gap = np.abs(np.subtract(*(run.logprobs[name] for name in pair.split()))).mean()
    print(f"{pair}: mean difference {gap:.2f}")
    assert gap > 0.1


@pytest.mark.skipif(ON_GPU, reason="in bfloat16, rounding changes some greedy choices")
def test_every_generating_stage_writes_the_same_table(run):
    assert generating_stages.read_all(run.folder / "vllm") == run.tables


def test_a_row_follows_its_own_seed(run):
    assert run.drawn[0] == run.drawn[2] != run.drawn[1]


def test_the_engine_has_no_process_of_its_own_and_uses_loopback_only(run):
    assert run.children == []
    assert set(run.addresses) <= {"127.0.0.1", "::1"}
