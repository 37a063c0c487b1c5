"""LoRA adapters in PEFT's format, put on a loaded model for a while and taken off without a trace."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model, get_peft_model_state_dict, set_peft_model_state_dict
from safetensors.torch import load_file, save_file

from personarig.engine.model import Model
from personarig.engine.origin import ADAPTER_FILES, hub_name
from personarig.errors import UserError

RESULTS_VERSION = 1

PROJECTIONS = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]
CONFIG_FILE, WEIGHTS_FILE = ADAPTER_FILES

Weights = dict[str, torch.Tensor]


@contextlib.contextmanager
def _attached(model: Model, config: LoraConfig) -> Iterator[Any]:
    adapter: Any = get_peft_model(model.network, config).eval()
    for module in adapter.modules():
        if hasattr(module, "cast_input_dtype_enabled"):
            module.cast_input_dtype_enabled = False  # autocast would only cast the input back
    model.note_adapter()
    try:
        yield adapter
    finally:
        adapter.unload().eval()
        model.note_adapter()


def new_adapter(
    model: Model,
    *,
    rank: int,
    alpha: float,
    dropout: float,
    rank_stabilised: bool,
    seed: int,
    blocks: str = "all",
) -> contextlib.AbstractContextManager[Any]:
    """The seed fixes the first weights and the dropout after them, whatever the process ran before.

    `blocks` is "all", or the first and last that are adapted, as in "20-27"."""
    first, last = (0, 0) if blocks == "all" else map(int, blocks.split("-"))
    if last >= len(model.blocks):
        raise UserError(
            f"`blocks` is {blocks}, but the model's blocks are numbered 0 to {len(model.blocks) - 1}."
        )
    torch.manual_seed(seed)
    config = LoraConfig(
        r=rank,
        lora_alpha=alpha,  # type: ignore[arg-type]
        lora_dropout=dropout,
        use_rslora=rank_stabilised,
        target_modules=PROJECTIONS,
        layers_to_transform=None if blocks == "all" else list(range(first, last + 1)),
        task_type="CAUSAL_LM",
    )
    return _attached(model, config)


@contextlib.contextmanager
def saved_adapter(model: Model, folder: Path) -> Iterator[Any]:
    config = LoraConfig.from_pretrained(str(folder))
    config.base_model_name_or_path = None
    weights = load_file(folder / WEIGHTS_FILE)
    with _attached(model, config) as adapter:
        # PEFT would only warn, and the adapter would have no effect.
        if weights.keys() != _weights(adapter).keys():
            raise ValueError(f"the adapter in {folder} was not made for this model")
        set_peft_model_state_dict(adapter, weights)
        yield adapter


def copy_weights(adapter: Any) -> Weights:
    return {name: tensor.clone() for name, tensor in _weights(adapter).items()}


def save_adapter(adapter: Any, base: Path | str, folder: Path, weights: Weights | None = None) -> None:
    """Its weights now, or an earlier copy of them.

    Unlike `save_pretrained`, this gives equal bytes in every process and names no local path."""
    folder.mkdir(parents=True, exist_ok=True)
    name, revision = hub_name(base)
    config = adapter.active_peft_config.to_dict()
    config |= {"base_model_name_or_path": name, "revision": revision, "inference_mode": True}
    (folder / CONFIG_FILE).write_text(json.dumps(config, indent=1, sort_keys=True, default=sorted) + "\n")
    save_file(weights or _weights(adapter), folder / WEIGHTS_FILE, metadata={"format": "pt"})


def _weights(adapter: Any) -> Weights:
    return get_peft_model_state_dict(adapter, save_embedding_layers=False)
