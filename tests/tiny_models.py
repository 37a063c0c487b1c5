"""Small random models and a byte-level chat tokenizer, made on the spot."""

import numpy as np
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from personarig.engine.adapters import new_adapter, save_adapter

VOCABULARY = 259
WINDOW = {"sliding_window": 6}
MIXED = {**WINDOW, "layer_types": ["sliding_attention", "full_attention", "sliding_attention"]}
VARIANTS = {
    "qwen2": ("qwen2", {}),
    "qwen2-sliding": ("qwen2", {**MIXED, "use_sliding_window": True}),
    "qwen3": ("qwen3", {}),
    "llama": ("llama", {}),
    "mistral": ("mistral", WINDOW),
    "gemma": ("gemma", {}),
    "gemma2": ("gemma2", {**MIXED, "attn_logit_softcapping": 0.5, "final_logit_softcapping": 3.0}),
    "gemma3": ("gemma3_text", MIXED),
}
TEMPLATE = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)


def network(variant):
    """The same weights at every call, with stock eager attention."""
    model_type, extra = VARIANTS[variant]
    sizes = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 3, "head_dim": 16}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    tokens = {"vocab_size": VOCABULARY, "bos_token_id": None, "eos_token_id": 257, "pad_token_id": None}
    config = AutoConfig.for_model(model_type, **sizes, **heads, **tokens, **extra)
    made = AutoModelForCausalLM.from_config(config, attn_implementation="eager")
    # Not the library's initialisation, which may change between versions.
    rng = np.random.default_rng(0)
    for name, parameter in sorted(made.named_parameters()):
        if "norm" not in name:
            parameter.data = torch.tensor(rng.normal(0, 0.12, parameter.shape), dtype=torch.float32)
    return made.eval()


def tokenizer(template=TEMPLATE):
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    core = Tokenizer(models.BPE({letter: index for index, letter in enumerate(alphabet)}, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    core.add_special_tokens(["<|start|>", "<|end|>", "<|stop|>"])
    return PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<|stop|>", chat_template=template)


def save(folder, variant="llama"):
    network(variant).save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    return folder


def save_random_adapter(model, folder, *, rank, seed, spread=0.1, blocks="all"):
    options = {"alpha": 8, "dropout": 0.0, "rank_stabilised": True}
    with new_adapter(model, rank=rank, seed=seed, blocks=blocks, **options) as adapter:
        for name, weight in adapter.named_parameters():
            if "lora_B" in name:
                weight.data.normal_(0, spread)
        save_adapter(adapter, folder, folder)
    return folder


def rows(count=14, seed=0):
    """Rows of mixed length: some share a beginning, two are equal, one is another's beginning."""
    rng = np.random.default_rng(seed)
    openings = [rng.integers(0, 256, size).tolist() for size in (0, 4, 11)]
    made = [openings[i % 3] + rng.integers(0, 256, rng.integers(3, 25)).tolist() for i in range(count - 2)]
    return [*made, made[1], made[2][:9]]
