"""The two back ends behind one interface. vLLM is a fake here, and real in test_real_vllm.py."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file, save_file

import fake_vllm
import generating_stages
import tiny_models
from personarig.engine import vllm_backend
from personarig.engine.generate import generate
from personarig.engine.model import Model
from personarig.engine.sampling import Completion, Sampling
from personarig.engine.vllm_adapters import read_adapter
from personarig.errors import UserError
from projects import ROOT

ROWS = tiny_models.rows()[:6]
VLLM, TRANSFORMERS = (SimpleNamespace(dtype="float32", generation=name) for name in ("vllm", "transformers"))
both = pytest.mark.parametrize("engine", [VLLM, TRANSFORMERS], ids=lambda engine: engine.generation)


@pytest.fixture(autouse=True)
def started(monkeypatch):
    """The fake's engines, in a process that has had none."""
    for name, module in fake_vllm.modules().items():
        monkeypatch.setitem(sys.modules, name, module)
    for name in vllm_backend.ENVIRONMENT:
        monkeypatch.setenv(name, "the user's")
    monkeypatch.setattr(vllm_backend, "_running", {})
    monkeypatch.setattr(fake_vllm, "started", [])
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    return fake_vllm.started


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return tiny_models.save(tmp_path_factory.mktemp("model"))


def adapter(folder, rank=4, seed=0):
    return tiny_models.save_random_adapter(Model(tiny_models.network("llama")), folder, rank=rank, seed=seed)


def edit_json(path, **values):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | values))


def test_stop_ids_stop_texts_and_capped_mean_the_same(model):
    free = generate(model, TRANSFORMERS, ROWS, Sampling(8))
    letters = [(one.ids.index(token), chr(33 + token)) for one in free for token in one.ids if token < 94]
    place, letter = next((place, letter) for place, letter in letters if 0 < place < 6)
    ends = set()
    for sampling in [
        Sampling(8, stop_ids=(free[0].ids[3],)),
        Sampling(4, stop_ids=(free[0].ids[3],)),  # on the last token that is allowed
        Sampling(8, stop_texts=(letter,)),
        Sampling(place + 1, stop_texts=(letter,)),
    ]:
        ours = generate(model, TRANSFORMERS, ROWS, sampling)
        assert generate(model, VLLM, ROWS, sampling) == ours
        ends |= {(one.capped, one.stop_id is not None) for one in ours}
    assert ends == {(True, False), (False, True), (False, False)}


@both
@pytest.mark.parametrize("file", ["generation_config.json", "config.json"])
def test_generation_stops_at_any_of_the_models_end_tokens(model, tmp_path, engine, file):
    [free] = generate(model, TRANSFORMERS, ROWS[:1], Sampling(5))
    edit_json(tiny_models.save(tmp_path) / file, eos_token_id=[258, free.ids[0]])
    if file == "config.json":
        (tmp_path / "generation_config.json").unlink()
    assert generate(tmp_path, engine, ROWS[:1], Sampling(5)) == [Completion(stop_id=free.ids[0])]


def test_each_row_has_its_seed_and_every_sampling_setting_is_passed(model, started):
    drawn = generate(model, VLLM, ROWS[:1] * 3, Sampling(6, 0.7, top_p=0.9, top_k=40), [5, 2**55, 5])
    assert drawn[0] == drawn[2] != drawn[1]
    assert [
        (one.seed, one.max_tokens, one.temperature, one.top_p, one.top_k) for one in started[0].asked
    ] == [(seed, 6, 0.7, 0.9, 40) for seed in (5, 2**55, 5)]


def test_vllm_starts_in_this_process_with_no_telemetry_remote_code_or_shipped_defaults(model, started):
    generate(model, VLLM, ROWS[:1], Sampling(1))
    [engine] = started
    assert (engine.arguments["trust_remote_code"], engine.arguments["generation_config"]) == (False, "vllm")
    assert engine.arguments["load_format"] == "safetensors"
    names = ["VLLM_ENABLE_V1_MULTIPROCESSING", "VLLM_NO_USAGE_STATS", "VLLM_HOST_IP"]
    assert [engine.environment[name] for name in names] == ["0", "1", "127.0.0.1"]


def test_one_engine_serves_the_base_and_adapters_that_come_under_one_path(model, tmp_path, started):
    scratch, answers = tmp_path / "in", [generate(model, VLLM, ROWS[:2], Sampling(6))]
    for rank, seed in [(4, 0), (4, 1), (24, 0), (4, 0)]:
        answers.append(generate(model, VLLM, ROWS[:2], Sampling(6), adapter=adapter(scratch, rank, seed)))
        assert answers[-1] == generate(model, TRANSFORMERS, ROWS[:2], Sampling(6), adapter=scratch)
        shutil.rmtree(scratch)
    assert len(set(map(str, answers))) == 4
    assert generate(model, VLLM, ROWS[:2], Sampling(6)) == answers[0]
    assert [len(engine.by_id) for engine in started] == [3]


def test_a_rank_that_outgrows_the_engine_replaces_it_once(model, tmp_path, started):
    for rank in (4, 65, 8, 128):
        generate(model, VLLM, ROWS[:1], Sampling(1), adapter=adapter(tmp_path, rank))
    assert [(engine.arguments["max_lora_rank"], engine.alive) for engine in started] == [
        (64, False),
        (128, True),
    ]
    with pytest.raises(UserError, match="rank 513"):
        generate(model, VLLM, ROWS[:1], Sampling(1), adapter=adapter(tmp_path, 513))


@pytest.mark.parametrize("variant", tiny_models.VARIANTS)
def test_an_adapter_of_each_architecture_is_accepted_for_vllm(tmp_path, variant):
    folder = tiny_models.save_random_adapter(
        Model(tiny_models.network(variant)), tmp_path / "a", rank=3, seed=0
    )
    assert read_adapter(tiny_models.save(tmp_path / "model", variant), folder).rank == 3


@both
@pytest.mark.parametrize("rename", [("model.layers", "model.decoder.layers"), ("layers.2.", "layers.3.")])
def test_an_adapter_that_matches_no_module_is_an_error(model, tmp_path, engine, rename):
    path = adapter(tmp_path) / "adapter_model.safetensors"
    save_file({name.replace(*rename): weight.clone() for name, weight in load_file(path).items()}, path)
    with pytest.raises(ValueError, match="not made for this model"):
        generate(model, engine, ROWS[:1], Sampling(1), adapter=tmp_path)


@both
def test_a_row_that_would_outrun_the_context_is_refused(tmp_path, engine):
    edit_json(tiny_models.save(tmp_path) / "config.json", max_position_embeddings=len(ROWS[0]) + 3)
    assert generate(tmp_path, engine, ROWS[:1], Sampling(3))[0].capped
    with pytest.raises(UserError, match="up to 4 do not fit in the model's context"):
        generate(tmp_path, engine, ROWS[:1], Sampling(4))


def test_a_row_that_vllm_gives_up_is_an_error(model, monkeypatch):
    aborted = SimpleNamespace(token_ids=[1], finish_reason="abort", stop_reason=None)
    monkeypatch.setattr(fake_vllm.LLM, "_row", lambda *_: aborted)
    with pytest.raises(RuntimeError, match="abort"):
        generate(model, VLLM, ROWS[:1], Sampling(4))


def test_no_engine_starts_for_no_rows_or_for_what_vllm_cannot_do(model, tmp_path, started, monkeypatch):
    assert generate(model, VLLM, [], Sampling(4)) == []
    for temperature in (0.001, 2.5):
        with pytest.raises(UserError, match=f"not {temperature}"):
            generate(model, VLLM, ROWS[:1], Sampling(4, temperature), [0])
    folder = adapter(tmp_path)
    monkeypatch.setattr(vllm_backend, "choose_device", lambda: torch.device("cuda"))
    with pytest.raises(UserError, match="16 bits only"):
        generate(model, VLLM, ROWS[:1], Sampling(4), adapter=folder)
    assert started == []


@both
def test_a_job_that_was_given_a_gpu_never_computes_on_the_cpu(tmp_path, engine, monkeypatch):
    monkeypatch.setenv("PERSONARIG_DEVICE", "cuda")
    with pytest.raises(UserError, match="was given a GPU, but PyTorch"):
        generate(tiny_models.save(tmp_path), engine, ROWS[:1], Sampling(1))


def test_a_model_that_thinks_unasked_is_refused(model, monkeypatch):
    def answers(*texts):
        monkeypatch.setattr(vllm_backend, "complete", lambda *_: [Completion(text=text) for text in texts])
        return generate(model, VLLM, ROWS[:3], Sampling(9))

    assert answers("<think> is a tag.", "I <think>.", "Yes.")
    with pytest.raises(UserError, match="opens most of its answers with a thinking block"):
        answers("<think>\nOkay", "\n<think>", "Yes.")


def with_own_code(folder, model_type="llama", **tokenizer):
    """A model whose code, if it is run, leaves the file `ran` in its folder."""
    (tiny_models.save(folder) / "custom_generate").mkdir()
    for name in ("own.py", "custom_generate/generate.py"):
        (folder / name).write_text(f"open({str(folder / 'ran')!r}, 'w').close()")
    own = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Network"}
    edit_json(folder / "config.json", model_type=model_type, auto_map=own)
    edit_json(folder / "tokenizer_config.json", auto_map={"AutoTokenizer": ["own.Own", None]}, **tokenizer)
    return folder


@both
@pytest.mark.parametrize(
    ("edits", "refusal"),
    [
        ({}, None),
        ({"model_type": "homemade"}, "has the architecture 'homemade'"),
        ({"tokenizer_class": "Own"}, "needs code of its own"),
    ],
)
def test_a_models_own_code_is_never_run(tmp_path, engine, edits, refusal, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda *_: "y")  # transformers would ask, if it were left to
    with pytest.raises(UserError, match=refusal) if refusal else contextlib.nullcontext():
        generate(with_own_code(tmp_path, **edits), engine, ROWS[:1], Sampling(1))
    assert not (tmp_path / "ran").exists()


WITHOUT_PEFT = """
import sys
from pathlib import Path
from types import SimpleNamespace

sys.modules.update(dict.fromkeys(["peft", "accelerate", "snakemake", "datasets", "matplotlib", "scipy"]))
import fake_vllm, generating_stages, personarig.store.__main__

sys.modules.update(fake_vllm.modules())
folder, model, adapter = map(Path, sys.argv[1:])
generating_stages.run_all(folder, model, SimpleNamespace(dtype="float32", generation="vllm"), adapter, "~", 3)
assert len(fake_vllm.started) == 1
"""


def test_every_generating_stage_runs_on_vllm_without_peft_and_writes_the_same_table(model, tmp_path):
    folder = adapter(tmp_path / "adapter")
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT / "workflow_scripts"), str(ROOT / "tests")])}
    command = [sys.executable, "-c", WITHOUT_PEFT, tmp_path / "vllm", model, folder]
    subprocess.run(command, env=env | {"CUDA_VISIBLE_DEVICES": ""}, check=True)
    ours = generating_stages.run_all(tmp_path / "ours", model, TRANSFORMERS, folder, "~", 3)
    assert len(ours) == 7
    assert generating_stages.read_all(tmp_path / "vllm") == ours
