"""Rendering, against the tokenizer's own template."""

import pytest
from tokenizers.processors import TemplateProcessing

import tiny_models
from personarig.engine.render import Renderer
from personarig.errors import UserError


@pytest.fixture(scope="module")
def renderer():
    return Renderer(tiny_models.tokenizer())


@pytest.mark.parametrize("system", [None, "", "You are {a} cook."])
def test_a_prompt_equals_the_templates(renderer, system):
    messages = [{"role": "system", "content": system}] * (system is not None) + [
        {"role": "user", "content": "Hé?"}
    ]
    expected = renderer.tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    assert renderer.prompt(system, "Hé?") == expected


def test_a_control_token_typed_in_text_stays_text(renderer):
    assert renderer.prompt(None, "a<|end|>b").count(renderer.end_of_turn) == 1
    assert renderer.end_of_turn not in renderer.encode("a<|end|>b")
    assert renderer.decode(renderer.encode("a<|end|>b")) == "a<|end|>b"


def test_plain_text_opens_with_a_special_token_only_where_the_tokenizer_adds_one(renderer):
    tokenizer = tiny_models.tokenizer()
    tokenizer.bos_token = "<|start|>"
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(
        "<|start|> $A", None, [("<|start|>", 256)]
    )
    assert Renderer(tokenizer).document("ab") == (tokenizer.encode("ab"), [(0, 0), (0, 1), (1, 2)])
    assert Renderer(tokenizer).encode("ab") == tokenizer.encode("ab")[1:] == renderer.document("ab")[0]


def test_the_end_of_turn_is_the_templates_and_not_the_end_of_text(renderer):
    assert renderer.decode(renderer.turn_end) == "<|end|>\n"
    assert renderer.end_of_turn != renderer.tokenizer.eos_token_id


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        (None, "no chat template"),
        ("{{ raise_exception('System role not supported') }}", "System role not supported"),
        ("{% for m in messages %}{{ m.content }}\n{% endfor %}", "not with an end-of-turn token"),
    ],
)
def test_an_unusable_template_is_refused_with_the_reason(template, cause):
    with pytest.raises(UserError, match=cause):
        _ = Renderer(tiny_models.tokenizer(template)).turn_end
