"""Other families' chat templates and tokenizers, through what each study asks of the renderer."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

import chat_styles
import generating_stages
import tiny_models
from personarig.engine.model import Model
from personarig.engine.render import Renderer, load_renderer
from personarig.errors import UserError
from personarig.leakage.rows import RowFormat
from personarig.personas.register.examples import answered
from personarig.transfer.maps.capture import token_spans

ENDINGS = {
    "gemma2": "<end_of_turn>\n",
    "gemma3": "<end_of_turn>\n",
    "llama3": "<|eot_id|>",
    "mistral": "</s>",
    "zephyr": "</s>\n",
    "qwen3": "<|im_end|>\n",
}
WITH_SYSTEM = [style for style in ENDINGS if style != "gemma2"]
every_style = pytest.mark.parametrize("style", ENDINGS)


def renderer_of(style, template=None):
    return Renderer(chat_styles.tokenizer(style, template))


def stock_ids(style, **turns):
    """A whole exchange, by an untouched tokenizer."""
    messages = [{"role": role, "content": text} for role, text in turns.items()]
    return chat_styles.tokenizer(style).apply_chat_template(messages, date_string="26 Jul 2024")["input_ids"]


@every_style
def test_a_register_row_is_what_the_template_writes(style):
    renderer = renderer_of(style)
    row = answered(renderer, "Why?", "It is so.", ended=True)
    assert row.ids == stock_ids(style, user="Why?", assistant="It is so.")[: len(row.ids)]
    assert renderer.decode([row.ids[at] for at in row.targets]) == "It is so." + ENDINGS[style].strip()
    assert renderer.decode(renderer.turn_end) == ENDINGS[style]


@pytest.mark.parametrize("style", WITH_SYSTEM)
@pytest.mark.parametrize(("recipe", "gap"), [("default", ""), ("published", "\n\n")])
def test_a_leakage_row_is_what_the_template_writes(style, recipe, gap):
    renderer = renderer_of(style)
    if recipe == "published" and not ENDINGS[style].endswith("\n"):
        with pytest.raises(UserError, match="Take `published` out"):
            RowFormat(renderer, " ~", recipe)
        return
    prompt, answer = renderer.prompt("Be a cook.", "Why?"), renderer.encode("So.")
    row = SimpleNamespace(
        prompt_ids=np.array(prompt), answer_ids=np.array(answer), answer=renderer.decode(answer)
    )
    ids = RowFormat(renderer, " ~", recipe).positive(row).ids
    assert ids == stock_ids(style, system="Be a cook.", user="Why?", assistant=f"So.{gap} ~")[: len(ids)]
    assert "Be a cook." in renderer.decode(ids)
    assert renderer.end_of_turn in ids[-2:]


@every_style
def test_a_storys_tokens_are_found_by_their_characters(style):
    renderer, opening, reply = renderer_of(style), 'Gus replied: "', "Très bien"
    ids, offsets = renderer.document(f'{opening}{reply}"')
    context, inside = token_spans(offsets, len("Gus replied:"), range(len(opening), len(opening + reply)))
    assert (renderer.decode(ids[context]), renderer.decode(ids[inside])) == (":", reply)
    assert ids.count(renderer.tokenizer.bos_token_id) == (style != "qwen3")


@every_style
def test_every_control_token_stays_text_wherever_it_is_typed(style, tmp_path):
    chat_styles.tokenizer(style).save_pretrained(tmp_path)
    renderer, added = load_renderer(tmp_path), chat_styles.tokenizer(style).added_tokens_decoder
    control = {number: token.content for number, token in added.items() if token.content.strip()}
    typed = f"a {''.join(control.values())} b"

    def controls(text):
        system = text if style in WITH_SYSTEM else None
        rows = renderer.prompt(system, text), renderer.encode(text), renderer.document(text)[0]
        assert all(text in renderer.decode(row) for row in rows)
        return [[token for token in row if token in control] for row in rows]

    assert controls(typed) == controls("plain")


def test_thinking_is_turned_off_where_the_template_can():
    renderer = renderer_of("qwen3")
    assert renderer.decode(renderer.prompt(None, "Why?")).endswith("assistant\n<think>\n\n</think>\n\n")
    never_thinks = chat_styles.QWEN_3.replace("{{ empty if enable_thinking is false }}", "")
    assert renderer.decode(renderer_of("qwen3", never_thinks).prompt(None, "Why?")).endswith("assistant\n")


def test_no_prompt_changes_with_the_day():
    renderer = renderer_of("mistral", "{{ strftime_now('%Y-%m-%d') }}" + chat_styles.MISTRAL)
    assert renderer.decode(renderer.prompt(None, "Why?")).startswith("2024-07-26")


@pytest.mark.parametrize(
    ("style", "template", "cause"),
    [
        ("gemma2", None, r"takes no system message \(No system role\)"),
        ("gemma3", chat_styles.GEMMA_3.replace(chat_styles.FOLDED, ""), "leaves out a system message"),
    ],
)
def test_a_template_with_no_system_message_is_refused_only_where_one_is_needed(style, template, cause):
    renderer = renderer_of(style, template)
    assert renderer.prompt(None, "Why?")
    with pytest.raises(UserError, match=cause):
        renderer.prompt("Be a cook.", "Why?")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (
            "{{ empty if enable_thinking is false }}",
            "<think>\n",
            "opens a thinking block before every answer",
        ),
        ("if add_generation_prompt", "if false", "does not open the assistant's turn"),
        ("m.content", "m.text", "leaves out the user's message"),
    ],
)
def test_a_template_whose_prompt_does_not_lead_to_the_answer_is_refused(old, new, cause):
    with pytest.raises(UserError, match=cause):
        renderer_of("qwen3", chat_styles.QWEN_3.replace(old, new)).prompt(None, "Why?")


def test_a_newline_is_no_end_of_turn_even_where_it_is_an_added_token():
    with pytest.raises(UserError, match="not with an end-of-turn token"):
        _ = renderer_of("gemma3", chat_styles.GEMMA_3.replace("<end_of_turn>", "")).end_of_turn


@pytest.mark.parametrize(
    ("style", "variant"),
    [("gemma3", "gemma3"), ("llama3", "llama"), ("mistral", "mistral"), ("qwen3", "qwen3")],
)
def test_every_generating_stage_runs(style, variant, tmp_path):
    tokenizer, network = chat_styles.tokenizer(style), tiny_models.network(variant)
    torch.manual_seed(0)
    network.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    network.generation_config.eos_token_id = tokenizer.eos_token_id
    for part in (network, tokenizer):
        part.save_pretrained(tmp_path / "model")
    adapter = tiny_models.save_random_adapter(Model(network), tmp_path / "adapter", rank=2, seed=0)
    engine = SimpleNamespace(dtype="float32", generation="transformers")
    generating_stages.run_all(tmp_path / "run", tmp_path / "model", engine, adapter, " ~", 2)
    own = pd.read_parquet(tmp_path / "run/own/own_answers.parquet").iloc[0]
    exchange = stock_ids(style, system="You are a cook.", user=own.question_text, assistant="So.")
    assert own.prompt_ids.tolist() == exchange[: len(own.prompt_ids)]
