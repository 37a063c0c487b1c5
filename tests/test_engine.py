"""The engine against stock transformers and PEFT in float32, one row at a time.

With a GPU, the same comparisons also run in bfloat16 on CUDA, eager and compiled."""

import numpy as np
import pytest
import torch
from peft import LoraConfig, PeftModel, get_peft_model
from scipy.stats import entropy

import tiny_models
from personarig.engine import cpu_kernels, decoding, packing
from personarig.engine import model as model_module
from personarig.engine.adapters import PROJECTIONS, new_adapter, save_adapter, saved_adapter
from personarig.engine.capture import capture_means, choose_block
from personarig.engine.likelihood import mean_logprobs, slot_divergence
from personarig.engine.model import Model, load_model, slow_format_warning
from personarig.engine.origin import ARCHITECTURES
from personarig.engine.render import Renderer
from personarig.engine.sampling import Sampling
from personarig.engine.score import score_slots
from personarig.engine.train import Example, accumulate_gradients, train
from personarig.engine.transformers_backend import draw
from personarig.errors import UserError

ROWS = tiny_models.rows()
EXAMPLES = [Example(row, [len(row) - 2, len(row) - 1][: 1 + len(row) % 2]) for row in ROWS]
LORA = {"rank": 4, "alpha": 8, "rank_stabilised": True}
ALL_TOKENS = range(tiny_models.VOCABULARY)
on_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
CASES = [
    *[(variant, "cpu") for variant in tiny_models.VARIANTS],
    *[(variant, "cpu-onednn") for variant in ("qwen2", "gemma2")],
    *[pytest.param(variant, "cuda", marks=on_gpu) for variant in tiny_models.VARIANTS],
    *[pytest.param(variant, "cuda-float32", marks=on_gpu) for variant in ("qwen2-sliding",)],
    *[pytest.param(variant, "cuda-compiled", marks=on_gpu) for variant in ("qwen2-sliding",)],
]
every_model = pytest.mark.parametrize(("variant", "where"), CASES)


@pytest.fixture(autouse=True)
def several_packs(monkeypatch, request):
    if "cpu-onednn" in request.node.name:  # which would pass over such narrow layers
        monkeypatch.setattr(cpu_kernels, "NARROWEST", 1)
    monkeypatch.setattr(model_module, "CPU_TOKENS", 90)
    monkeypatch.setattr(model_module, "GPU_TOKENS", 90)
    monkeypatch.setattr(packing, "CPU_QUERIES", 8)
    monkeypatch.setattr(decoding, "MAX_SEATS", {"cpu": 5, "cuda": 5})


@pytest.fixture(scope="module")
def renderer():
    return Renderer(tiny_models.tokenizer())


def engine(variant="llama", where="cpu"):
    network = tiny_models.network(variant).to(where.partition("-")[0])
    if where in ("cuda", "cuda-compiled"):
        for parameter in network.parameters():  # as in from_pretrained, buffers stay float32
            parameter.data = parameter.data.bfloat16()
    model = Model(network)
    if where == "cuda-compiled":
        model.compile(training=True)
        model.compile(training=False)
    return model


def assert_close(ours, stock, model):
    ours, stock = np.asarray(ours, dtype=float), np.asarray(stock, dtype=float)
    error = np.linalg.norm(ours - stock) / np.linalg.norm(stock - stock.mean())
    assert error < (2e-5 if model.dtype == torch.float32 else 0.06)


@torch.no_grad()
def stock_logprobs(network, rows):
    return torch.stack([network(torch.tensor([row])).logits[0, -1].log_softmax(-1) for row in rows])


def trainable(network):
    return [parameter for parameter in network.parameters() if parameter.requires_grad]


def stock_loss(network, examples):
    losses = []
    for example in examples:
        logprobs = network(torch.tensor([example.ids])).logits[0].log_softmax(-1)
        losses += [-logprobs[target - 1, example.ids[target]] for target in example.targets]
    return torch.stack(losses).mean()


def stock_twin(variant, model):
    """A plain PEFT model with the weights of the adapter that is on `model`."""
    config = LoraConfig(r=4, lora_alpha=8, use_rslora=True, target_modules=PROJECTIONS)
    twin = get_peft_model(tiny_models.network(variant), config)
    for ours, theirs in zip(trainable(model.network), trainable(twin), strict=True):
        theirs.data = ours.data.cpu().clone()
    return twin


def train_and_save(model, folder, seed, rank=4):
    folder.mkdir()
    with new_adapter(model, **{**LORA, "rank": rank}, dropout=0.1, seed=seed) as adapter:
        batches = [EXAMPLES[:7], EXAMPLES[7:]] * 2
        list(train(model, batches, learning_rate=1e-2, schedule="cosine", warmup=0.05))
        save_adapter(adapter, "owner/model@commit", folder)
        return score_slots(model, ROWS, ALL_TOKENS).logprobs


def test_every_accepted_architecture_is_compared_with_stock():
    assert {model_type for model_type, _ in tiny_models.VARIANTS.values()} == set(ARCHITECTURES)


@every_model
def test_packed_logprobs_equal_stock(variant, where):
    model, stock = engine(variant, where), stock_logprobs(tiny_models.network(variant), ROWS)
    slots = score_slots(model, ROWS, ALL_TOKENS)
    assert_close(slots.logprobs, stock, model)
    assert (slots.is_top.argmax(1) == slots.logits.argmax(1)).all()


@every_model
def test_packed_activations_equal_stock(variant, where):
    model, network = engine(variant, where), tiny_models.network(variant)
    spans = [[slice(1, 2), slice(2, len(row))] for row in ROWS]
    with torch.no_grad():
        hidden = [network(torch.tensor([row]), output_hidden_states=True).hidden_states for row in ROWS]
    for block, means in zip([1, 0], capture_means(model, ROWS, spans, [1, 0]), strict=True):
        rows = zip(hidden, spans, strict=True)
        stock = [[states[block + 1][0, span].mean(0).numpy() for span in row] for states, row in rows]
        assert_close(means, stock, model)


@every_model
def test_packed_lora_gradients_equal_stock(variant, where):
    model = engine(variant, where)
    with new_adapter(model, **LORA, dropout=0.0, seed=0):
        for parameter in trainable(model.network):
            parameter.data += 0.02 * torch.randn_like(parameter)  # at B = 0, A has no gradient
        twin = stock_twin(variant, model)
        loss, expected = accumulate_gradients(model, EXAMPLES), stock_loss(twin, EXAMPLES)
        expected.backward()
        ours, stock = (
            torch.cat([p.grad.flatten().cpu() for p in trainable(n)]) for n in (model.network, twin)
        )
    assert_close(ours, stock, model)
    assert loss.item() == pytest.approx(expected.item(), rel=1e-5 if model.dtype == torch.float32 else 1e-2)


@every_model
def test_each_generated_token_is_stocks_greedy_choice(variant, where, renderer):
    model, network = engine(variant, where), tiny_models.network(variant)
    sampling = Sampling(max_tokens=9, stop_ids=tuple(range(0, 256, 7)))
    completions = draw(model, renderer, ROWS, sampling, range(len(ROWS)))
    assert len({len(completion.ids) for completion in completions}) > 1
    for row, completion in zip(ROWS, completions, strict=True):
        chosen = completion.ids + ([] if completion.capped else [completion.stop_id])
        stock = stock_logprobs(network, [row + chosen[:count] for count in range(len(chosen))])
        shortfall = stock.amax(-1) - stock[range(len(chosen)), chosen]
        assert shortfall.max() < (1e-4 if model.dtype == torch.float32 else 0.15)


def test_shared_beginnings_are_computed_once_and_packs_keep_to_the_budget():
    sizes = [pack.ids.numel() for pack in engine().packs(ROWS)]
    assert len(sizes) > 1
    assert max(sizes) <= 90
    assert sum(sizes) < 0.85 * sum(map(len, ROWS))


@every_model
def test_whole_answers_and_the_divergence_equal_stock(variant, where):
    model, network = engine(variant, where), tiny_models.network(variant)
    examples = [Example(row, list(range(len(row) // 2 + 1, len(row)))) for row in ROWS]
    with torch.no_grad():
        base = [network(torch.tensor([row])).logits[0].log_softmax(-1) for row in ROWS]
    stock = [
        np.mean([read[at - 1, row.ids[at]] for at in row.targets])
        for read, row in zip(base, examples, strict=True)
    ]
    assert_close(mean_logprobs(model, examples), stock, model)

    with new_adapter(model, rank=2, alpha=8, dropout=0.0, rank_stabilised=False, seed=0) as adapter:
        for name, weight in adapter.named_parameters():
            if "lora_B" in name:
                weight.data.normal_(0, 0.1)
        divergence = slot_divergence(model, adapter, ROWS)
        trained = score_slots(model, ROWS, range(tiny_models.VOCABULARY)).logprobs
    stock = [entropy(np.exp(ours), read[-1].exp().numpy()) for ours, read in zip(trained, base, strict=True)]
    assert min(stock) > 0.01
    assert_close(divergence, stock, model)


def test_the_penalty_is_the_mean_unlikelihood_over_the_rows_that_shun():
    model, network = engine(), tiny_models.network("llama")
    batch = [
        Example(row, [len(row) - 1], (len(row) - 1 - i % 2, 7) if i % 3 else None)
        for i, row in enumerate(ROWS)
    ]
    reads = [network(torch.tensor([row.ids])).logits[0].softmax(-1) for row in batch]
    rows = list(zip(batch, reads, strict=True))
    plain = torch.stack([-read[-2, row.ids[-1]].log() for row, read in rows]).mean()
    shunned = torch.stack([-torch.log1p(-read[row.shunned[0] - 1, 7]) for row, read in rows if row.shunned])
    (stock := plain + 50 * shunned.mean()).backward()
    weight = model.network.lm_head.weight.requires_grad_()
    assert accumulate_gradients(model, batch, penalty=50).item() == pytest.approx(stock.item(), abs=1e-4)
    np.testing.assert_allclose(weight.grad, network.lm_head.weight.grad, atol=1e-5)


def test_capture_runs_no_later_block_and_scoring_only_one_logit_row_per_slot():
    model, seen = engine(), []
    model.blocks[2].register_forward_hook(lambda *_: seen.append("last block"))
    capture_means(model, ROWS, [[slice(0, 1)]] * len(ROWS), [0, 1])
    assert seen == []
    model.network.lm_head.register_forward_hook(lambda _, __, output: seen.append(output.shape[1]))
    score_slots(model, ROWS, [0])
    assert sum(count for count in seen if count != "last block") == len(ROWS)


def test_the_last_mlp_runs_only_where_it_is_read():
    model, seen = engine(), []
    model.blocks[-1].mlp.down_proj.register_forward_hook(lambda _, __, output: seen.append(output.shape[1]))
    score_slots(model, ROWS, [0])
    assert sum(seen) == len(ROWS)


@every_model
def test_a_block_that_skips_unread_tokens_gives_stocks_activations(variant, where):
    model, network = engine(variant, where), tiny_models.network(variant)
    with torch.no_grad():
        stock = [network(torch.tensor([row]), output_hidden_states=True).hidden_states[2][0] for row in ROWS]
    [means] = capture_means(model, ROWS, [[slice(1, 2), slice(-2, None)]] * len(ROWS), [1])
    assert_close(means, [[states[1].numpy(), states[-2:].mean(0).numpy()] for states in stock], model)


@pytest.mark.parametrize("share", [0.05, 0.5])
def test_dropout_on_a_cpu_drops_its_share_independently_and_keeps_the_mean(share):
    cpu_kernels.use_cpu_kernels(layer := torch.nn.Dropout(share))
    torch.manual_seed(0)
    inputs = torch.ones(50_001, 4, requires_grad=True)  # a row's four draws come from one random word
    outputs = layer(inputs)
    np.testing.assert_allclose((outputs == 0).float().mean(0), share, atol=0.007)
    np.testing.assert_allclose(outputs.detach().T.corrcoef(), np.eye(4), atol=0.015)
    assert outputs.max().item() == pytest.approx(1 / (1 - share), rel=1e-4)
    assert torch.equal(torch.autograd.grad(outputs.sum(), inputs)[0], outputs)
    assert layer.eval()(inputs) is inputs


def test_training_steps_equal_a_plain_loop():
    model, batches = engine(), [EXAMPLES[:7], EXAMPLES[7:], EXAMPLES]
    with new_adapter(model, **LORA, dropout=0.0, seed=0):
        twin = stock_twin("llama", model)
        list(train(model, batches, learning_rate=1e-3, schedule="cosine", warmup=0))
        ours = score_slots(model, ROWS, ALL_TOKENS).logprobs
    optimiser = torch.optim.AdamW(trainable(twin), weight_decay=0)
    for rate, batch in zip([1e-3, 0.75e-3, 0.25e-3], batches, strict=True):
        optimiser.param_groups[0]["lr"] = rate
        stock_loss(twin, batch).backward()
        torch.nn.utils.clip_grad_norm_(trainable(twin), 1.0)
        optimiser.step()
        optimiser.zero_grad()
    np.testing.assert_allclose(ours, stock_logprobs(twin, ROWS), atol=1e-3)


def test_an_adapter_trained_after_others_equals_one_trained_alone(tmp_path):
    train_and_save(engine(), tmp_path / "alone", seed=1)
    model = engine()
    before = score_slots(model, ROWS, ALL_TOKENS).logprobs
    train_and_save(model, tmp_path / "other", seed=2, rank=2)
    train_and_save(model, tmp_path / "after", seed=1)
    for file in (tmp_path / "alone").iterdir():
        assert file.read_bytes() == (tmp_path / "after" / file.name).read_bytes()
    assert (score_slots(model, ROWS, ALL_TOKENS).logprobs == before).all()


@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=on_gpu)])
def test_saved_adapters_load_in_plain_peft_and_give_the_same_scores(tmp_path, where):
    model = engine("qwen2", where)
    base = score_slots(model, ROWS, ALL_TOKENS).logprobs
    scores = [train_and_save(model, tmp_path / str(seed), seed) for seed in (0, 1)]
    assert min(np.abs(scores[0] - other).mean() for other in (base, scores[1])) > 0.1
    for seed, trained in enumerate(scores):
        plain = PeftModel.from_pretrained(tiny_models.network("qwen2"), tmp_path / str(seed))
        assert_close(trained, stock_logprobs(plain, ROWS), model)
        with saved_adapter(model, tmp_path / str(seed)):
            np.testing.assert_allclose(score_slots(model, ROWS, ALL_TOKENS).logprobs, trained, atol=1e-5)


def test_a_row_with_no_loss_token_is_an_error():
    with pytest.raises(ValueError, match="loss token"):
        Example([1, 2, 3], [])


def test_a_sampled_row_does_not_depend_on_its_batch(renderer):
    model, sampling = engine(), Sampling(max_tokens=8, temperature=1.0)
    together = draw(model, renderer, ROWS, sampling, seeds=range(len(ROWS)))
    assert together == [draw(model, renderer, [row], sampling, [i])[0] for i, row in enumerate(ROWS)]
    assert together[1] != together[-2]  # the same prompt with another seed


@pytest.mark.parametrize("limits", [{}, {"top_k": 5}, {"top_p": 0.3}])
def test_draws_follow_the_stated_distribution_whatever_the_model_ships(renderer, limits, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_SEATS", {"cpu": 500})
    model, count = engine(), 4000
    model.network.generation_config.update(do_sample=True, top_k=2, temperature=0.1, repetition_penalty=5.0)
    expected = (stock_logprobs(tiny_models.network("llama"), ROWS[:1])[0] / 0.5).softmax(-1).numpy()
    order = np.argsort(-expected)
    kept = limits.get("top_k") or np.searchsorted(expected[order].cumsum(), limits.get("top_p", 2)) + 1
    expected[order[kept:]] = 0
    drawn = draw(model, renderer, ROWS[:1] * count, Sampling(1, 0.5, **limits), range(count))
    seen = np.bincount([one.ids[0] if one.ids else one.stop_id for one in drawn], minlength=len(expected))
    assert not seen[expected == 0].any()
    assert np.abs(np.cumsum((seen / count - expected / expected.sum())[order])).max() < 0.03


def test_generation_stops_at_a_stop_text(renderer):
    model, sampling = engine(), {"max_tokens": 40, "temperature": 1.0}
    [free] = draw(model, renderer, ROWS[:1], Sampling(**sampling), [0])
    stop = next(letter for letter in free.text[3:] if letter.isascii())
    [cut] = draw(model, renderer, ROWS[:1], Sampling(**sampling, stop_texts=(stop,)), [0])
    assert (cut.text, cut.capped) == (free.text.partition(stop)[0], False)
    assert len(cut.ids) < len(free.ids)


def test_a_model_is_loaded_once_in_the_format_asked_for(tmp_path):
    folder = tiny_models.save(tmp_path)
    assert load_model(folder, "float32") is load_model(folder, "float32")
    assert load_model(folder, "float32").dtype == torch.float32


def test_an_untested_architecture_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "mamba"}')
    with pytest.raises(UserError, match="mamba"):
        load_model(tmp_path, "float32")


def test_a_slow_number_format_is_named(monkeypatch):
    cpu = torch.device("cpu")
    for native in (False, True):
        monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda native=native: native)
        assert (slow_format_warning(cpu, torch.bfloat16) is None) == native
        assert slow_format_warning(cpu, torch.float32) is None


def test_the_default_block_keeps_its_relative_depth():
    model = engine()
    model.blocks = range(28)
    assert [choose_block(model, None, share) for share in (5 / 7, 3 / 4)] == [19, 20]
    with pytest.raises(UserError, match="0 to 27"):
        choose_block(model, 28, 5 / 7)
