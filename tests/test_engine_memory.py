"""Training in little memory gives the same gradient, and compiled blocks serve any rows and adapter."""

import functools

import pytest
import torch
from torch._dynamo.utils import counters
from torch.nn.attention import varlen
from transformers import AutoModelForCausalLM, Qwen2Config

import tiny_models
from personarig.engine import model as model_module
from personarig.engine.adapters import new_adapter
from personarig.engine.device import free_bytes
from personarig.engine.memory import BYTES_PER_TRAINED_WEIGHT
from personarig.engine.model import Model
from personarig.engine.score import score_slots
from personarig.engine.train import Example, accumulate_gradients

LORA = {"rank": 4, "alpha": 8, "rank_stabilised": True, "seed": 0}
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
SIZES = {"vocab_size": 1024, "hidden_size": 1024, "intermediate_size": 4096, "num_hidden_layers": 16}
MIDDLING = Qwen2Config(**SIZES, num_attention_heads=8, num_key_value_heads=2)


def examples(*lengths, shared=0):
    generator = torch.Generator().manual_seed(sum(lengths))
    rows = [[1] * shared + torch.randint(256, (size,), generator=generator).tolist() for size in lengths]
    return [Example(row, [len(row) - 1]) for row in rows]


def gradient(model, batch, dropout=0.0, **lora):
    with new_adapter(model, **LORA | lora, dropout=dropout) as adapter:
        weights = [weight for weight in adapter.train().parameters() if weight.requires_grad]
        generator = torch.Generator().manual_seed(lora.get("seed", 0))  # the same on any device
        for weight in weights:
            weight.data.copy_(0.05 * torch.randn(weight.shape, generator=generator))  # B = 0 would stop A's
        accumulate_gradients(model, batch)
        return torch.cat([weight.grad.flatten() for weight in weights])


def bytes_kept(model, row, **lora):
    """For the backward pass, the weights aside."""
    storages = {}

    def keep(tensor):
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor

    with new_adapter(model, **LORA | lora, dropout=0.1) as adapter:
        adapter.train()
        with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
            accumulate_gradients(model, [row])
        weights = {weight.data_ptr() for weight in adapter.parameters()}
    return sum(storage.nbytes() for address, storage in storages.items() if address not in weights)


@pytest.mark.parametrize("variant", ["qwen2", "gemma3"])
@pytest.mark.parametrize("blocks", ["all", "1-2"])
def test_less_memory_gives_the_same_gradient_and_keeps_within_it(variant, blocks):
    model, batch = Model(tiny_models.network(variant)), examples(61, 20, 10, 12, 35)
    expected, unlimited = gradient(model, batch, blocks=blocks), bytes_kept(model, batch[0], blocks=blocks)
    room = 65 * model.footprint.block  # the first row fits in one block
    model.spare_bytes = room + BYTES_PER_TRAINED_WEIGHT * len(expected)
    torch.testing.assert_close(gradient(model, batch, blocks=blocks), expected, atol=1e-5, rtol=1e-4)
    assert bytes_kept(model, batch[0], blocks=blocks) < room < unlimited


def test_a_recomputed_block_draws_the_same_dropout():
    model, batch = Model(tiny_models.network("qwen2")), examples(60)
    expected = gradient(model, batch, dropout=0.3)
    model.spare_bytes = 0
    assert torch.equal(gradient(model, batch, dropout=0.3), expected)
    assert model._runner.current.recomputed == range(3)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("compiled", [False, True])
def test_training_under_a_cap_on_the_cards_memory(compiled):
    with DEVICE:
        network = AutoModelForCausalLM.from_config(MIDDLING, dtype=torch.bfloat16)
    model, batch = Model(network), examples(2048, *range(200, 800, 40))
    expected = gradient(model, batch)
    torch.cuda.empty_cache()
    cap = torch.cuda.memory_reserved() + 2**30  # the longest row alone would keep more than twice that
    torch.cuda.set_per_process_memory_fraction(cap / torch.cuda.mem_get_info()[1])
    try:
        model.spare_bytes = int(0.8 * free_bytes(DEVICE))
        if compiled:
            model.compile(training=True)
        assert (gradient(model, batch) - expected).norm() < 0.06 * expected.norm()
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def attend_within_rows(query, key, value, query_starts, key_starts, scale):
    """What the flash kernel computes: causal attention, with each row's last query at its last key."""

    def places(starts, count):
        index = torch.arange(count)
        rows = (index[:, None] >= starts).sum(1)
        return rows, starts[rows] - index  # and how far each token is from its row's end

    (rows, left), (key_rows, key_left) = places(query_starts, len(query)), places(key_starts, len(key))
    mask = (rows[:, None] == key_rows) & (left[:, None] <= key_left)
    weights = (torch.einsum("qhd,khd->hqk", query, key) * scale).masked_fill(~mask, -torch.inf).softmax(-1)
    return weights, torch.einsum("hqk,khd->qhd", weights, value)


# With these, the operators that a GPU would run are traced on a CPU too.
@varlen._varlen_attn.register_kernel("cpu")
def flash_forward(query, key, value, query_starts, key_starts, most_q, most_k, causal, scale, *_):
    output = attend_within_rows(query, key, value, query_starts, key_starts, scale)[1]
    unused = torch.zeros(query.shape[1], len(query)), torch.zeros(2, dtype=torch.uint64)
    return torch.empty_like(query).copy_(output), *unused


@varlen._varlen_attn_backward.register_kernel("cpu")
def flash_backward(change, query, key, value, output, _, query_starts, key_starts, *options):
    scale = options[4]
    weights = attend_within_rows(query, key, value, query_starts, key_starts, scale)[0]
    scores = (
        scale
        * weights
        * (torch.einsum("qhd,khd->hqk", change, value) - (change * output).sum(-1).T[..., None])
    )
    found = [
        ("hqk,khd->qhd", scores, key),
        ("hqk,qhd->khd", scores, query),
        ("hqk,qhd->khd", weights, change),
    ]
    pairs = zip((query, key, value), found, strict=True)
    return tuple(torch.empty_like(like).copy_(torch.einsum(*terms)) for like, terms in pairs)


@pytest.fixture
def graphs(monkeypatch):
    """How many have been compiled."""
    monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend="aot_eager"))
    torch.compiler.reset()
    counters.clear()
    return lambda: counters["stats"]["unique_graphs"]


def on_the_gpus_path(monkeypatch):
    network = tiny_models.network("qwen2")
    if DEVICE.type == "cuda":
        return Model(network.to(DEVICE, torch.bfloat16))
    monkeypatch.setattr(model_module, "has_flash_attention", lambda *_: True)
    monkeypatch.setattr(model_module, "use_cpu_kernels", lambda network: None)
    return Model(network)


def test_other_lengths_and_adapters_do_not_compile_again(graphs, monkeypatch):
    model, eager = on_the_gpus_path(monkeypatch), on_the_gpus_path(monkeypatch)
    model.compile(training=True)
    model.compile(training=False)
    batches = [examples(41), examples(20, 33, 9), examples(50, 7, shared=5), examples(65), examples(3, 4, 5)]
    for seed, batch in enumerate(batches):
        if seed == 3:
            model.spare_bytes = 0  # and with every block recomputed
        ours, expected = (gradient(one, batch, seed=seed) for one in (model, eager))
        assert (ours - expected).norm() < (1e-4 if DEVICE.type == "cpu" else 0.06) * expected.norm()
        with new_adapter(model, **LORA | {"seed": seed}, dropout=0.0):
            score_slots(model, [row.ids for row in batch], [0])
        assert graphs() == 2


def test_the_flash_operator_is_given_the_rows_own_bounds(monkeypatch):
    batch = examples(50, 7, 21, shared=5)
    expected = gradient(Model(tiny_models.network("qwen2")), batch)
    found = gradient(on_the_gpus_path(monkeypatch), batch).cpu()
    assert (found - expected).norm() < (1e-4 if DEVICE.type == "cpu" else 0.06) * expected.norm()


def test_no_gradient_passes_below_the_first_adapted_block(graphs, monkeypatch):
    model, reached = on_the_gpus_path(monkeypatch), []
    model.compile(training=True)
    for block in model.blocks:
        block.register_forward_hook(lambda _, __, output: reached.append(output.requires_grad))
    gradient(model, examples(20, 30), blocks="1-2")
    assert reached == [False, True, True]
