"""Tokenizers and chat templates in the manner of other model families, written for these tests."""

import string

from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers
from tokenizers.processors import TemplateProcessing
from transformers import PreTrainedTokenizerFast

SPLIT_OFF_SYSTEM = (
    "{% set has_system = messages[0].role == 'system' %}"
    "{% set turns = messages[1:] if has_system else messages %}"
)
FOLDED = "{% if has_system and loop.first %}{{ messages[0].content + '\n\n' }}{% endif %}"
GEMMA_3 = (
    "{{ bos_token }}" + SPLIT_OFF_SYSTEM + "{% for m in turns %}"
    "<start_of_turn>{{ 'model' if m.role == 'assistant' else 'user' }}\n" + FOLDED + "{{ m.content | trim }}"
    "<end_of_turn>\n{% endfor %}{% if add_generation_prompt %}<start_of_turn>model\n{% endif %}"
)
GEMMA_2 = "{% if messages[0].role == 'system' %}{{ raise_exception('No system role') }}{% endif %}" + GEMMA_3
LLAMA_3 = (
    "{{ bos_token }}" + SPLIT_OFF_SYSTEM + "<|start_header_id|>system<|end_header_id|>\n\n"
    "Date: {{ date_string if date_string is defined else strftime_now('%d %b %Y') }}\n"
    "{{ messages[0].content | trim if has_system }}<|eot_id|>{% for m in turns %}"
    "<|start_header_id|>{{ m.role }}<|end_header_id|>\n\n{{ m.content | trim }}<|eot_id|>{% endfor %}"
    # As first released: it opens another turn whether or not it is asked to.
    "<|start_header_id|>assistant<|end_header_id|>{{ '\n\n' }}"
)
MISTRAL = (
    "{{ bos_token }}"
    + SPLIT_OFF_SYSTEM
    + "{% for m in turns %}{% if m.role == 'user' %}[INST]{{ ' ' }}"
    + FOLDED
    + "{{ m.content }}[/INST]{% else %}{{ ' ' + m.content + eos_token }}{% endif %}{% endfor %}"
)
ZEPHYR = (
    "{% for m in messages %}{{ '<|' + m.role + '|>\n' + m.content + eos_token + '\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|assistant|>\n' }}{% endif %}"
)
QWEN_3 = (
    "{% set empty = '<think>\n\n</think>\n\n' %}{% for m in messages %}<|im_start|>{{ m.role }}\n"
    "{{ empty if m.role == 'assistant' }}{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{{ empty if enable_thinking is false }}{% endif %}"
)
GEMMA_TOKENS = {
    "special": ["<bos>", "<eos>", "<start_of_turn>", "<end_of_turn>"],
    "plain": ["\n"],
    "spaces": "never",
}
LLAMA_TOKENS = [
    "<|begin_of_text|>",
    "<|end_of_text|>",
    "<|start_header_id|>",
    "<|end_header_id|>",
    "<|eot_id|>",
]
QWEN_TOKENS = {
    "special": [None, "<|endoftext|>", "<|im_start|>", "<|im_end|>"],
    "plain": ["<think>", "</think>"],
}
STYLES = {
    "gemma2": {"template": GEMMA_2, **GEMMA_TOKENS},
    "gemma3": {"template": GEMMA_3, **GEMMA_TOKENS},
    "llama3": {"template": LLAMA_3, "special": LLAMA_TOKENS},
    "mistral": {"template": MISTRAL, "special": ["<s>", "</s>", "[INST]", "[/INST]"], "spaces": "first"},
    "zephyr": {"template": ZEPHYR, "special": ["<s>", "</s>"], "spaces": "first"},
    "qwen3": {"template": QWEN_3, **QWEN_TOKENS},
}


def _bytes():
    """Every byte, and a space joined to a letter or to the marker."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    core = _joining("Ġ", alphabet)
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    return core


def _pieces(spaces):
    """SentencePiece, which may put a space before a text and take it off again."""
    alphabet = ["▁", *string.printable[:94], *(f"<0x{byte:02X}>" for byte in range(256))]
    core = _joining("▁", alphabet, byte_fallback=True)
    core.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme=spaces, split=False)
    strip = [decoders.Strip(" ", left=1)] * (spaces != "never")
    core.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), *strip]
    )
    return core


def _joining(space, alphabet, **options):
    merges = [(space, letter) for letter in string.ascii_letters + "~"]
    vocabulary = [*alphabet, *map("".join, merges)]
    return Tokenizer(
        models.BPE({piece: number for number, piece in enumerate(vocabulary)}, merges, **options)
    )


def _made(template, special, plain=(), spaces=None):
    core, (bos, eos, *_) = _pieces(spaces) if spaces else _bytes(), special
    core.add_special_tokens([token for token in special if token])
    core.add_tokens([AddedToken(token, normalized=False) for token in plain])
    if bos:
        core.post_processor = TemplateProcessing(f"{bos} $A", None, [(bos, core.token_to_id(bos))])
    return PreTrainedTokenizerFast(
        tokenizer_object=core, bos_token=bos, eos_token=eos, chat_template=template
    )


def tokenizer(style, template=None):
    return _made(**STYLES[style] | ({"template": template} if template else {}))
