"""What each versioned operation gives today, beside its version.

Stored results are keyed on these versions and not on the code. So if an output here changes, raise
that module's RESULTS_VERSION in the same commit as the expected value."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import tiny_models
from personarig.engine import (
    adapters,
    capture,
    generate,
    model,
    render,
    row_order,
    sampling,
    score,
    seeds,
    train,
)
from personarig.errors import UserError
from personarig.judges import local
from personarig.judges.assignment import Assignment, Item, Rating
from personarig.transfer.forms import AXIS

ROWS = tiny_models.rows()[:4]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tiny_models.save(tmp_path_factory.mktemp("model"))


@pytest.fixture
def tiny():
    return model.Model(tiny_models.network("llama"))


def near(values):
    return pytest.approx(values, abs=2e-3)


def test_rendering(folder):
    ids = render.load_renderer(folder).prompt("S", "é")
    assert (render.RESULTS_VERSION, len(ids), ids[8:22]) == (
        2,
        32,
        [50, 257, 198, 256, 84, 82, 68, 81, 198, 127, 102, 257, 198, 256],
    )


def test_seeds():
    assert (seeds.RESULTS_VERSION, seeds.row_seed(42, "Gus", "q")) == (1, 60559407716994428)


def test_scoring(tiny):
    logprobs = score.score_slots(tiny, ROWS, [7]).logprobs[:, 0].tolist()
    assert (model.RESULTS_VERSION, score.RESULTS_VERSION, logprobs) == (
        1,
        1,
        near([-5.6784, -5.1717, -5.0359, -5.0048]),
    )


def test_capture(tiny):
    block = capture.choose_block(tiny, None, 5 / 7)
    [means] = capture.capture_means(tiny, ROWS, [[slice(1, None)]] * 4, [block])
    assert (capture.RESULTS_VERSION, means[:, 0, 0].tolist()) == (1, near([0.2553, -0.5188, -1.0377, 0.4981]))


def test_generation(folder):
    engine = SimpleNamespace(dtype="float32", generation="transformers")
    drawn = generate.generate(
        folder, engine, ROWS[:2], sampling.Sampling(max_tokens=5, temperature=0.8), [0, 1]
    )
    assert (generate.RESULTS_VERSION, sampling.RESULTS_VERSION, [one.ids for one in drawn]) == (
        1,
        1,
        [[86, 178, 243, 251, 52], [91, 7, 229, 8, 177]],
    )


def test_row_order():
    assert (row_order.RESULTS_VERSION, row_order.batches_for_steps(5, 2, 3, seed=0)) == (
        1,
        [[0, 4], [1, 2], [3, 4]],
    )


def test_training(tiny):
    batches = [[train.Example(row, [len(row) - 1]) for row in ROWS]] * 5
    with adapters.new_adapter(tiny, rank=2, alpha=4, dropout=0.0, rank_stabilised=True, seed=0):
        losses = list(train.train(tiny, batches, learning_rate=2e-3, schedule="cosine", warmup=0.1))
    assert (adapters.RESULTS_VERSION, train.RESULTS_VERSION, losses) == (
        1,
        2,
        near([6.2266, 6.2266, 5.9777, 5.7474, 5.6027]),
    )


@torch.no_grad()
def test_the_local_judge_reads_the_probabilities_of_its_two_answers(folder, monkeypatch):
    items = [Item({"question": "Why?", "reply": "So."}, draw) for draw in "01"]
    work = Assignment(SimpleNamespace(model=folder), AXIS, "Judge.", items)
    with pytest.raises(UserError, match="with the same token"):
        local.rate(work, "float32")
    work = replace(work, form=replace(AXIS, words=("machine", "person")))  # each first token is a letter
    monkeypatch.setattr(local, "MIN_PROBABILITY", 1e-4)
    rating, again = local.rate(work, "float32")
    tokenizer = tiny_models.tokenizer()
    content = f"Judge.\n\n<question>Why?</question>\n<reply>So.</reply>\n\n{AXIS.question}"
    messages = [{"role": "user", "content": content}]
    text = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False) + AXIS.opening
    logits = tiny_models.network("llama")(**tokenizer(text, return_tensors="pt")).logits[0, -1]
    np.testing.assert_allclose(rating.score, 100 * logits[tokenizer.encode("mp")].softmax(-1)[0], atol=1e-2)
    assert (local.RESULTS_VERSION, rating.score, again) == (1, pytest.approx(22.549, abs=0.01), rating)
    monkeypatch.setattr(local, "MIN_PROBABILITY", 0.9)
    assert local.rate(work, "float32") == [Rating("unusable")] * 2
