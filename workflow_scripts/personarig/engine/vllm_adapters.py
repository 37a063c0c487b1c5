"""A saved adapter as vLLM needs to be told of it. Imports no PEFT, which vLLM's environment lacks."""

import functools
import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import safe_open
from transformers import AutoModelForCausalLM

from personarig.engine.model_config import load_config
from personarig.engine.origin import ADAPTER_FILES

WEIGHT_NAME = re.compile(r"base_model\.model\.(?P<module>.+)\.lora_(?P<side>[AB])\.weight")


@dataclass(frozen=True)
class SavedAdapter:
    """Known by its bytes, as a folder's name may be used again for another."""

    digest: str
    rank: int


@functools.cache
def _projections(source: Path | str) -> dict[str, torch.nn.Linear]:
    with torch.device("meta"):
        network = AutoModelForCausalLM.from_config(load_config(source), trust_remote_code=False)
    inside = network.get_decoder().named_modules(prefix=network.base_model_prefix)
    return {name: module for name, module in inside if isinstance(module, torch.nn.Linear)}


def _fits(source: Path | str, name: str, shape: list[int], rank: int) -> bool:
    if not (parts := WEIGHT_NAME.fullmatch(name)) or not (
        module := _projections(source).get(parts["module"])
    ):
        return False
    return shape == ([rank, module.in_features] if parts["side"] == "A" else [module.out_features, rank])


def read_adapter(source: Path | str, folder: Path) -> SavedAdapter:
    config, weights = (folder / name for name in ADAPTER_FILES)
    rank = json.loads(config.read_bytes())["r"]
    with safe_open(weights, "pt") as tensors:
        shapes = {name: tensors.get_slice(name).get_shape() for name in tensors.keys()}  # noqa: SIM118
    # vLLM would skip a weight that it has no place for, and might so answer as the base model.
    if not shapes or not all(_fits(source, name, shape, rank) for name, shape in shapes.items()):
        raise ValueError(f"the adapter in {folder} was not made for this model")
    return SavedAdapter(hashlib.sha256(config.read_bytes() + weights.read_bytes()).hexdigest(), rank)
