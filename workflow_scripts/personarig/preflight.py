"""Whether this machine can compute what is missing. Takes seconds, and fetches no weights or data."""

import os
import shutil
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import psutil

from personarig.engine import vllm_limits
from personarig.engine.origin import check_architecture
from personarig.errors import UserError
from personarig.locations import WORKFLOW
from personarig.machines import cards
from personarig.machines.environments import own_python
from personarig.needs import (
    GIB,
    TRAINING,
    adapter_bytes,
    device_bytes,
    environment_of,
    model_config,
    source_of,
    stored_bytes,
    training_setting,
)
from personarig.settings import Settings
from personarig.store.plan import Node
from personarig.store.recipes import setting
from personarig.store.storage import Recipe

SAMPLING = ("personas.pairs.rewrite", "personas.experiment.samples", "transfer.stories")
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
TRY_THE_DEMO = (
    "The demo runs all three studies on a CPU, with no key: `make demo`, or\n"
    f"  personarig run all --configfile {WORKFLOW / 'examples/demo.yaml'}\n"
    "Add -n to any command to see its plan on any machine."
)


def gpu_memory() -> int:
    """Bytes on the smallest GPU that jobs may use, or 0 if there is none."""
    return min((card.memory for card in cards.visible()), default=0)


def main_memory() -> int:
    """Bytes on this machine, or the container's limit if that is lower."""
    limit = CONTAINER_LIMIT.read_text().strip() if CONTAINER_LIMIT.exists() else ""
    total = psutil.virtual_memory().total
    return min(total, int(limit)) if limit.isdigit() else total


def _refuse(problems: Sequence[str]) -> None:
    if problems:
        lines = ["This config cannot run here:", *(f"  - {problem}" for problem in problems), TRY_THE_DEMO]
        raise UserError("\n".join(lines))


def _check_vllm_limits(node: Node, *, on_gpu: bool) -> None:
    for section in SAMPLING:
        vllm_limits.check_temperature(setting(node.recipe, f"{section}.temperature") or 0)
    for study in TRAINING if "adapter" in node.inputs else ():
        rank = setting(node.inputs["adapter"].recipe, f"{study}.lora.rank") or 0
        vllm_limits.check_adapter(rank, setting(node.recipe, "engine.dtype"), on_gpu=on_gpu)


def check_back_ends(missing: Sequence[Node], *, buying: bool, here: bool) -> None:
    """Needs no network. `here` is whether models will run on this machine."""
    problems = []
    uses_vllm = [node for node in missing if node.cell.gpu and environment_of(node).stem == "vllm"]
    for node in uses_vllm:
        _check_vllm_limits(node, on_gpu=not here or bool(cards.visible()))
    if uses_vllm and here and not cards.visible() and not own_python("vllm"):
        problems.append(
            "engine.generation is vllm, which needs an NVIDIA GPU, and none was found. "
            "Add --profile runpod or --profile slurm to use one elsewhere."
        )
    if buying and not os.environ.get("ANTHROPIC_API_KEY"):
        problems.append("A judge's backend is anthropic, and ANTHROPIC_API_KEY is not set.")
    _refuse(problems)


def check_supplied_axis(missing: Sequence[Node], settings: Settings) -> None:
    if any(setting(node.recipe, "transfer.axis.table") for node in missing):
        from personarig.transfer.axis.supplied import read_axis  # imports pyarrow

        read_axis(settings.transfer.axis.table, [one.name for one in settings.transfer.characters])


def _check_model(source: Path | str, recipes: list[Recipe]) -> None:
    config = model_config(source)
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


def _check_memory(missing: Sequence[Node]) -> None:
    """For models that will run on this machine."""
    largest = max((node for node in missing if node.cell.gpu), key=device_bytes, default=None)
    on_gpu = gpu_memory()
    if largest and (needed := device_bytes(largest)) > (memory := on_gpu or main_memory()):
        rank, dtype = training_setting(largest, "lora.rank"), setting(largest.recipe, "engine.dtype")
        purpose = f" to train an adapter of rank {rank}" if rank else ""
        has = f"this {'GPU' if on_gpu else 'machine'} has {memory / GIB:.0f} GiB"
        _refuse(
            [f"{source_of(largest)} needs {needed / GIB:.0f} GiB of memory in {dtype}{purpose}, and {has}."]
        )


def check_disk(missing: Sequence[Node], results: Path) -> None:
    if not (running := [node for node in missing if node.cell.gpu]):
        return
    # A saved step is three times its adapter, and the next one is written beside it.
    needed = sum(map(stored_bytes, running)) + 6 * max(map(adapter_bytes, running))
    folder = next(one for one in (results.resolve(), *results.resolve().parents) if one.exists())
    if needed > (free := shutil.disk_usage(folder).free):
        raise UserError(
            f"The results need about {needed / 1e9:,.1f} GB, and the disk of {results} has "
            f"{free / 1e9:,.1f} GB free, so nothing was started. Free some (see `personarig gc`), or set "
            "`results` to another folder."
        )


def _check_template(source: Path | str, recipes: list[Recipe]) -> None:
    # These import transformers, so they wait until they are needed.
    from personarig.engine.render import load_renderer
    from personarig.leakage.rows import RowFormat

    renderer = load_renderer(source)
    designs = {(setting(recipe, "leakage.marker"), recipe["cell"].get("recipe")) for recipe in recipes}
    designs = {(marker, recipe) for marker, recipe in designs if marker and recipe}
    has_system = designs or any(setting(recipe, "transfer.stories.on_policy.prompt") for recipe in recipes)
    renderer.prompt("A persona is a system message." if has_system else None, "Does the template work?")
    if any(setting(recipe, "engine.generation") for recipe in recipes):
        _ = renderer.turn_end  # refuses a template that has no end-of-turn token
    for marker, recipe in designs:
        RowFormat(renderer, marker, recipe)


def check_models(missing: Sequence[Node], *, here: bool) -> None:
    """Reads each model's config.json and then, for the marker and the chat template, its tokenizer."""
    uses: defaultdict[Path | str, list[Recipe]] = defaultdict(list)
    for node in (node for node in missing if node.cell.gpu):
        uses[source_of(node)].append(node.recipe)
    for source, recipes in uses.items():
        _check_model(source, recipes)
    if here:
        _check_memory(missing)
    for source, recipes in uses.items():
        _check_template(source, recipes)
