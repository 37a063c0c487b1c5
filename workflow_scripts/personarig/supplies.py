"""Fetches beforehand what model jobs would fetch, for nodes that have no network."""

import os
from collections.abc import Iterable

from personarig.engine.origin import hub_name
from personarig.errors import UserError
from personarig.machines.environments import python_for
from personarig.machines.launch import NEEDS_GPU
from personarig.needs import environment_of, source_of
from personarig.store.plan import Node

# Weights, configs, tokenizers and chat templates; not the copies in other formats that many models have.
MODEL_FILES = ["*.safetensors", "*.json", "*.jinja", "*.txt", "*.model"]
OTHER_FORMATS = ["consolidated*", "original/*", "onnx/*"]


def fetch(nodes: Iterable[Node]) -> list[str]:
    """Builds the cells' environments and downloads their models. Says where each is."""
    from huggingface_hub import snapshot_download

    running = [node for node in nodes if node.cell.gpu]
    for_gpu = os.environ.get(NEEDS_GPU) != "0"  # the nodes have one, though this machine may not
    environments = dict.fromkeys(map(environment_of, running))
    lines = [f"environment {path.stem}: {python_for(path, for_gpu=for_gpu)}" for path in environments]
    for source in dict.fromkeys(map(source_of, running)):
        name, revision = hub_name(source)
        try:
            folder = name and snapshot_download(
                name, revision=revision, allow_patterns=MODEL_FILES, ignore_patterns=OTHER_FORMATS
            )
        except Exception as error:
            raise UserError(f"Cannot download {source}: {str(error).splitlines()[0]}") from error
        lines.append(f"model {source}: {folder or 'a local folder'}")
    return lines
