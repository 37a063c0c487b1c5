"""Whether this machine can compute what is missing. Takes seconds, and fetches no weights or data."""

import json
import os
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import psutil

from personarig.engine.origin import BYTES_PER_NUMBER, activation_bytes, check_architecture, hub_name
from personarig.errors import UserError
from personarig.locations import WORKFLOW
from personarig.settings import Settings
from personarig.spending import judge_model
from personarig.store.plan import Node
from personarig.store.recipes import as_attributes, setting
from personarig.store.storage import Recipe

GIB = 2**30
WORKING_BYTES = 3 * GIB  # beside the weights: the libraries, one pack's activations and the generation cache
TRAINING = ("leakage", "personas.experiment")  # the sections with `lora` and `train`
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
TRY_THE_DEMO = (
    "The demo runs all three studies on a CPU, with no key: `make demo`, or\n"
    f"  personarig run all --configfile {WORKFLOW / 'examples/demo.yaml'}\n"
    "Add -n to any command to see its plan on any machine."
)


def gpu_memory() -> int:
    """Bytes on the GPU that jobs will use, or 0 if there is none."""
    first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    if first in ("", "-1") or not shutil.which("nvidia-smi"):
        return 0
    query = ["nvidia-smi", f"--id={first}", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    mebibytes = subprocess.run(query, capture_output=True, text=True, timeout=20).stdout.strip()
    return int(mebibytes) * 2**20 if mebibytes.isdigit() else 0


def main_memory() -> int:
    """Bytes on this machine, or the container's limit if that is lower."""
    limit = CONTAINER_LIMIT.read_text().strip() if CONTAINER_LIMIT.exists() else ""
    total = psutil.virtual_memory().total
    return min(total, int(limit)) if limit.isdigit() else total


def _refuse(problems: Sequence[str]) -> None:
    if problems:
        lines = ["This config cannot run here:", *(f"  - {problem}" for problem in problems), TRY_THE_DEMO]
        raise UserError("\n".join(lines))


def check_back_ends(missing: Sequence[Node], *, buying: bool) -> None:
    """Needs no network."""
    problems = []
    if any(setting(node.recipe, "engine.generation") == "vllm" for node in missing):
        if not gpu_memory():
            problems.append("engine.generation is vllm, which needs an NVIDIA GPU, and none was found.")
        problems.append("This version has no vLLM back end yet. Set engine.generation to transformers.")
    if buying and not os.environ.get("ANTHROPIC_API_KEY"):
        problems.append("A judge's backend is anthropic, and ANTHROPIC_API_KEY is not set.")
    _refuse(problems)


def check_supplied_axis(missing: Sequence[Node], settings: Settings) -> None:
    if any(setting(node.recipe, "transfer.axis.table") for node in missing):
        from personarig.transfer.axis.supplied import read_axis  # imports pyarrow

        read_axis(settings.transfer.axis.table, [one.name for one in settings.transfer.characters])


def _config_file(source: Path | str) -> Path:
    if isinstance(source, Path):
        if not (source / "config.json").is_file():
            raise UserError(f"{source} is not a model's folder: it has no config.json.")
        return source / "config.json"
    from huggingface_hub import hf_hub_download

    repository, revision = hub_name(source)
    try:
        return Path(hf_hub_download(str(repository), "config.json", revision=revision))
    except Exception as error:
        raise UserError(f"Cannot fetch config.json of {source}: {str(error).splitlines()[0]}") from error


def parameter_count(config: dict[str, Any]) -> int:
    """The size of a dense decoder's matrices, from its config.json."""
    width, heads = config["hidden_size"], config["num_attention_heads"]
    head_size = config.get("head_dim") or width // heads
    attention = 2 * (heads + config.get("num_key_value_heads", heads)) * head_size
    blocks = config["num_hidden_layers"] * width * (attention + 3 * config["intermediate_size"])
    return blocks + config["vocab_size"] * width * (1 if config.get("tie_word_embeddings", True) else 2)


def _needed_memory(config: dict[str, Any], dtype: str, longest_training_row: int) -> int:
    size = BYTES_PER_NUMBER[dtype]
    row = longest_training_row * config["num_hidden_layers"] * activation_bytes(config, size)
    return parameter_count(config) * size + row + WORKING_BYTES


def _check_model(source: Path | str, dtype: str, recipes: list[Recipe]) -> None:
    config = json.loads(_config_file(source).read_bytes())
    check_architecture(source, config.get("model_type"))

    def largest(name: str) -> int:
        values = [setting(recipe, name) or 0 for recipe in recipes]
        return max(max(value) if isinstance(value, list) else value for value in values)

    for name in ("leakage.centroids.block", "transfer.capture.block", "transfer.capture.other_blocks"):
        if largest(name) >= (depth := config["num_hidden_layers"]):
            raise UserError(f"{name} names {largest(name)}, but the blocks of {source} are 0 to {depth - 1}.")
    adapted = {setting(recipe, f"{study}.lora.blocks") for recipe in recipes for study in TRAINING}
    for blocks in adapted - {None, "all"}:
        if int(blocks.partition("-")[2]) >= depth:
            raise UserError(
                f"An adapter's `blocks` are {blocks}, but the blocks of {source} are 0 to {depth - 1}."
            )
    limit = max((f"{study}.train.max_tokens" for study in TRAINING), key=largest)
    row, on_gpu = largest(limit), gpu_memory()
    if (needed := _needed_memory(config, dtype, row)) > (memory := on_gpu or main_memory()):
        purpose = f" to train on a row of {limit} = {row}" if row else ""
        has = f"this {'GPU' if on_gpu else 'machine'} has {memory / GIB:.0f} GiB"
        _refuse([f"{source} needs {needed / GIB:.0f} GiB of memory in {dtype}{purpose}, and {has}."])


def _check_leakage_rows(source: Path | str, recipes: list[Recipe]) -> None:
    designs = {(setting(recipe, "leakage.marker"), recipe["cell"].get("recipe")) for recipe in recipes}
    if designs := {(marker, recipe) for marker, recipe in designs if marker and recipe}:
        # These import torch, so they wait until they are needed.
        from personarig.engine.render import load_renderer
        from personarig.leakage.rows import RowFormat

        load_renderer(source).prompt("A persona is a system message.", "Does the template take one?")
        for marker, recipe in designs:
            RowFormat(load_renderer(source), marker, recipe)


def _check_story_prompts(source: Path | str, recipes: list[Recipe]) -> None:
    if any(setting(recipe, "transfer.stories.on_policy.prompt") for recipe in recipes):
        from personarig.engine.render import load_renderer

        load_renderer(source).prompt("A story's brief is a system message.", "Does the template take one?")


def check_models(missing: Sequence[Node]) -> None:
    """Reads each model's config.json and then, for the marker and the chat template, its tokenizer."""
    uses: defaultdict[tuple[Path | str, str], list[Recipe]] = defaultdict(list)
    for node in (node for node in missing if node.cell.gpu):
        named = setting(node.recipe, "model") or judge_model(node.recipe)
        source = as_attributes(named, {name: Path(path) for name, path in node.files.items()})
        uses[source, setting(node.recipe, "engine.dtype")].append(node.recipe)
    for (source, dtype), recipes in uses.items():
        _check_model(source, dtype, recipes)
    for (source, _), recipes in uses.items():
        _check_leakage_rows(source, recipes)
        _check_story_prompts(source, recipes)
