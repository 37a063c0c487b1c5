"""Failures reported against similar tools that no other test covers. docs/testing.md lists them all."""

import json
from types import SimpleNamespace

import anthropic
import numpy as np
import pytest
import torch

import chat_styles
import tiny_models
from personarig.engine.capture import capture_means
from personarig.engine.generate import generate
from personarig.engine.model import Model, load_model
from personarig.engine.render import Renderer
from personarig.engine.sampling import Sampling
from personarig.engine.score import score_slots
from personarig.engine.train import accumulate_gradients
from personarig.engine.transformers_backend import draw
from personarig.errors import UserError
from personarig.personas.register.examples import answered
from personarig.store.files import members
from test_store import unbuilt

SHORT, LONG = [5, 258, 7, 258], list(range(40, 100))  # 258 is the end of text, and may be the padding too


def test_a_key_that_only_the_sdk_knows_fails_a_batch_request(claude):
    """So the tests that buy answers from this fake show that we send none."""
    params = {"model": "claude-sonnet-4-6", "max_tokens": 9, "messages": [], "extra_body": {}}
    batches = anthropic.Anthropic().messages.batches
    batch = batches.create(requests=[{"custom_id": "a", "params": params}])
    assert any(batches.retrieve(batch.id).processing_status == "ended" for _ in range(20))
    [answer] = batches.results(batch.id)
    assert "extra_body: Extra inputs" in answer.result.error.error.message


def test_a_short_row_beside_a_long_one_has_its_own_positions():
    model, positions = Model(tiny_models.network("llama")), []
    model.network.register_forward_pre_hook(
        lambda _, __, given: positions.extend(given["position_ids"][0].tolist()), with_kwargs=True
    )
    together = score_slots(model, [SHORT, LONG], [9]).logprobs
    # Rotary positions would hide a shift, so the numbers themselves are checked.
    assert positions == [*range(len(SHORT)), *range(len(LONG))]
    np.testing.assert_allclose(together[:1], score_slots(model, [SHORT], [9]).logprobs, atol=1e-5)


def test_a_model_with_absolute_positions_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    with pytest.raises(UserError, match="gpt2"):
        load_model(tmp_path, "float32")


def saved_with(folder, padding, side):
    tiny_models.save(folder)
    tokenizer = tiny_models.tokenizer()
    tokenizer.pad_token = padding
    tokenizer.save_pretrained(folder)
    for name, values in {
        "tokenizer_config.json": {"padding_side": side},
        "config.json": {"pad_token_id": tokenizer.pad_token_id},
    }.items():
        (folder / name).write_text(json.dumps(json.loads((folder / name).read_bytes()) | values))
    return folder


@pytest.mark.parametrize("side", ["left", "right"])
def test_greedy_text_is_the_same_alone_and_in_a_batch(tmp_path, side):
    model, engine = (
        saved_with(tmp_path, "<|stop|>", side),
        SimpleNamespace(dtype="float32", generation="transformers"),
    )
    alone = [generate(model, engine, [row], Sampling(8))[0] for row in (SHORT, LONG)]
    assert generate(model, engine, [SHORT, LONG], Sampling(8)) == alone
    assert all(one.ids for one in alone)


@pytest.mark.parametrize("padding", ["<|stop|>", "<|start|>"])
@torch.no_grad()
def test_a_pooled_activation_holds_its_own_tokens_and_no_others(tmp_path, padding):
    model = load_model(saved_with(tmp_path, padding, "right"), "float32")
    [means] = capture_means(model, [SHORT, LONG], [[slice(0, None)]] * 2, [1])
    stock = tiny_models.network("llama")(torch.tensor([SHORT]), output_hidden_states=True).hidden_states[2]
    np.testing.assert_allclose(means[0, 0], stock[0].mean(0), atol=1e-4)


def test_training_generation_and_capture_see_the_same_ids_with_one_opening_token():
    renderer, network, seen = Renderer(chat_styles.tokenizer("llama3")), tiny_models.network("llama"), []
    network.resize_token_embeddings(len(renderer.tokenizer), mean_resizing=False)
    model = Model(network)
    network.get_input_embeddings().register_forward_pre_hook(
        lambda _, given: seen.append(given[0][0].tolist())
    )
    network.lm_head.weight.requires_grad_()
    prompt = renderer.prompt(None, "Why?")
    accumulate_gradients(model, [answered(renderer, "Why?", "S", ended=False)])
    draw(model, renderer, [prompt], Sampling(1), [0])
    capture_means(model, [prompt], [[slice(0, 1)]], [0])
    assert [ids[: len(prompt)] for ids in seen] == [prompt] * 3
    assert prompt.count(renderer.tokenizer.bos_token_id) == 1


def test_a_parallel_sweep_gives_the_same_files_as_a_serial_one(tmp_path):
    views = []
    for cores in ("1", "6"):
        toy = unbuilt(tmp_path / cores)
        toy.edit("config.yaml", "[1, 2]", "[1, 2, 3, 4, 5, 6]")
        toy.edit("toy/judge.py", " {uuid.uuid4()}", "")
        toy.run("--cores", cores)
        assert toy.calls() == {"generate": 1, "train": 6, "judge": 6, "figure": 1}
        stored = {name for part in ("objects", "memo") for name in members(toy / "results/store" / part)}
        views.append(
            (stored, {name: path.read_bytes() for name, path in members(toy / "results/toy").items()})
        )
    assert views[0] == views[1]
