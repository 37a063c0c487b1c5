"""A saved adapter as vLLM needs to be told of it. Imports no PEFT, which vLLM's environment lacks."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from safetensors import safe_open

from personarig.engine.model_config import load_config
from personarig.engine.origin import ADAPTER_FILES


@dataclass(frozen=True)
class SavedAdapter:
    """Known by its bytes, as a folder's name may be used again for another."""

    digest: str
    rank: int


def _places(source: Path | str, rank: int) -> dict[str, list[int]]:
    """The name and shape of every weight that an adapter may have, in each architecture that is run.

    Worked out and not read off a model, as vLLM alters transformers' classes so that none can be built."""
    config = load_config(source)
    width, inner = config.hidden_size, config.intermediate_size
    head_size = getattr(config, "head_dim", None) or width // config.num_attention_heads
    queries, keys = head_size * config.num_attention_heads, head_size * config.num_key_value_heads
    sizes = {
        "self_attn.q_proj": (width, queries),
        "self_attn.k_proj": (width, keys),
        "self_attn.v_proj": (width, keys),
        "self_attn.o_proj": (queries, width),
        "mlp.gate_proj": (width, inner),
        "mlp.up_proj": (width, inner),
        "mlp.down_proj": (inner, width),
    }
    return {
        f"base_model.model.model.layers.{block}.{module}.lora_{side}.weight": shape
        for block in range(config.num_hidden_layers)
        for module, (inputs, outputs) in sizes.items()
        for side, shape in (("A", [rank, inputs]), ("B", [outputs, rank]))
    }


def read_adapter(source: Path | str, folder: Path) -> SavedAdapter:
    config, weights = (folder / name for name in ADAPTER_FILES)
    rank = json.loads(config.read_bytes())["r"]
    with safe_open(weights, "pt") as tensors:
        shapes = {name: tensors.get_slice(name).get_shape() for name in tensors.keys()}  # noqa: SIM118
    # vLLM would skip a weight that it has no place for, and might so answer as the base model.
    if not shapes or not shapes.items() <= _places(source, rank).items():
        raise ValueError(f"the adapter in {folder} was not made for this model")
    return SavedAdapter(hashlib.sha256(config.read_bytes() + weights.read_bytes()).hexdigest(), rank)
