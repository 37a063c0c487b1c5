"""Where a model comes from, and whether the engine can run it. Imports no torch."""

from pathlib import Path
from typing import Any

from personarig.errors import UserError

# Packing is right only if attention is all that mixes tokens. Each of these is tested against stock.
ARCHITECTURES = ("gemma", "gemma2", "gemma3_text", "llama", "mistral", "qwen2", "qwen3")
ADAPTER_FILES = ("adapter_config.json", "adapter_model.safetensors")  # as PEFT names them


def hub_name(source: Path | str) -> tuple[str | None, str | None]:
    """The name and revision in "owner/name@revision". A local folder has neither."""
    if isinstance(source, Path):
        return None, None
    name, _, revision = source.partition("@")
    return name, revision or None


def pretrained_arguments(source: Path | str) -> dict[str, Any]:
    name, revision = hub_name(source)
    return {"pretrained_model_name_or_path": name or source, "revision": revision, "trust_remote_code": False}


def check_architecture(source: object, model_type: object) -> None:
    if model_type not in ARCHITECTURES:
        raise UserError(
            f"{source} has the architecture '{model_type}'. personarig runs {', '.join(ARCHITECTURES)}: "
            "the ones on which packed rows are known to give the same numbers as single rows."
        )
