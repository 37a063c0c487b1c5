"""Fetches beforehand what model jobs would fetch, for nodes that have no network."""

from collections.abc import Iterable

from personarig.engine.origin import hub_name
from personarig.errors import UserError
from personarig.machines.environments import python_for
from personarig.needs import environment_of, source_of
from personarig.store.plan import Node

# Weights, configs, tokenizers and chat templates; not the copies in other formats that many models have.
MODEL_FILES = ["*.safetensors", "*.json", "*.jinja", "*.txt", "*.model"]
OTHER_FORMATS = ["consolidated*", "original/*", "onnx/*"]


def fetch(nodes: Iterable[Node], *, for_gpu: bool) -> list[str]:
    """Builds the cells' environments and downloads their models. Says where each is."""
    from huggingface_hub import snapshot_download

    running = [node for node in nodes if node.cell.gpu]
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
