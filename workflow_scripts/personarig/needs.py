"""What a cell that runs a model needs of a machine: environment, time, memory and disk."""

import functools
import json
import math
from pathlib import Path
from typing import Any

from personarig.engine.memory import BYTES_PER_NUMBER, BYTES_PER_TRAINED_WEIGHT, Footprint
from personarig.engine.origin import hub_name
from personarig.errors import UserError
from personarig.locations import WORKFLOW
from personarig.spending import judge_model
from personarig.store.plan import Node
from personarig.store.recipes import as_attributes, setting
from personarig.store.shards import Needs

GIB = 2**30
WORKING_BYTES = 3 * GIB  # beside the weights: the libraries, one pack's activations and the generation cache
HOST_BYTES = 8 * GIB  # main memory beside the weights, mostly for compiling
TRAINING = ("leakage", "personas.experiment")  # the sections with `lora` and `train`
# Tokens a second on an H100 for a model of this size. Those of generation are guesses.
REFERENCE_PARAMETERS = 7.6e9
TRAINED, READ, GENERATED = 14_000, 45_000, {"vllm": 6_000, "transformers": 2_000}
SMALLEST_SCALE = 0.25  # a smaller model is no faster, as it cannot fill the card
CELL_SECONDS = 3
STORED_BYTES_PER_TOKEN = 8


def source_of(node: Node) -> Path | str:
    named = setting(node.recipe, "model") or judge_model(node.recipe)
    return as_attributes(named, {name: Path(path) for name, path in node.files.items()})


def environment_of(node: Node) -> Path:
    name = "vllm" if setting(node.recipe, "engine.generation") == "vllm" else "torch"
    return WORKFLOW / "envs" / f"{name}.txt"


@functools.cache
def model_config(source: Path | str) -> dict[str, Any]:
    if isinstance(source, Path):
        if not (source / "config.json").is_file():
            raise UserError(f"{source} is not a model's folder: it has no config.json.")
        return json.loads((source / "config.json").read_bytes())
    from huggingface_hub import hf_hub_download

    repository, revision = hub_name(source)
    try:
        return json.loads(
            Path(hf_hub_download(str(repository), "config.json", revision=revision)).read_bytes()
        )
    except Exception as error:
        raise UserError(f"Cannot fetch config.json of {source}: {str(error).splitlines()[0]}") from error


def _projections(config: dict[str, Any]) -> list[int]:
    """The other side of each of a block's matrices, whose one side is the model's width."""
    heads = config["num_attention_heads"]
    head_size = config.get("head_dim") or config["hidden_size"] // heads
    attention = [heads * head_size, config.get("num_key_value_heads", heads) * head_size]
    return [*attention * 2, *[config["intermediate_size"]] * 3]


def parameter_count(config: dict[str, Any]) -> int:
    """The size of a dense decoder's matrices, from its config.json."""
    embeddings = config["vocab_size"] * (1 if config.get("tie_word_embeddings", True) else 2)
    return config["hidden_size"] * (config["num_hidden_layers"] * sum(_projections(config)) + embeddings)


def training_setting(node: Node, name: str) -> int:
    """0 for a cell that does not train."""
    return max(setting(node.recipe, f"{study}.{name}") or 0 for study in TRAINING)


def _adapter_weights_per_rank(config: dict[str, Any]) -> int:
    return config["num_hidden_layers"] * sum(config["hidden_size"] + side for side in _projections(config))


def device_bytes(node: Node) -> int:
    """The weights and, if the cell trains, its adapter's state and the least that one whole row takes."""
    config, size = model_config(source_of(node)), BYTES_PER_NUMBER[setting(node.recipe, "engine.dtype")]
    trained = _adapter_weights_per_rank(config) * training_setting(node, "lora.rank")
    longest = training_setting(node, "train.max_tokens")
    row = Footprint.of(config, size).least_to_train(config["num_hidden_layers"], longest)
    return parameter_count(config) * size + trained * BYTES_PER_TRAINED_WEIGHT + row + WORKING_BYTES


def adapter_bytes(node: Node) -> int:
    return 4 * _adapter_weights_per_rank(model_config(source_of(node))) * node.cell.work.adapter_ranks


def stored_bytes(node: Node) -> int:
    work, width = node.cell.work, model_config(source_of(node))["hidden_size"]
    return adapter_bytes(node) + 4 * width * work.vectors + int(STORED_BYTES_PER_TOKEN * work.generated)


def needs_of(node: Node, *, offline: bool) -> Needs:
    """`offline` is for a dry run, which takes the model to have the reference size."""
    work, source = node.cell.work, source_of(node)
    parameters = REFERENCE_PARAMETERS if offline else parameter_count(model_config(source))
    generated = work.generated / GENERATED[setting(node.recipe, "engine.generation") or "transformers"]
    scale = max(parameters / REFERENCE_PARAMETERS, SMALLEST_SCALE)
    weights = parameters * BYTES_PER_NUMBER[setting(node.recipe, "engine.dtype")]
    return Needs(
        environment_of(node),
        seconds=CELL_SECONDS + scale * (work.trained / TRAINED + work.read / READ + generated),
        memory_mb=math.ceil((weights + HOST_BYTES) / 1e9) * 1000,
        gpu_gb=0 if offline else math.ceil(device_bytes(node) / GIB),
        repository=source if isinstance(source, str) else None,
    )
