"""What a model's small files say, read without its weights and without running any code of its own."""

import functools
from pathlib import Path
from typing import Any

from transformers import AutoConfig, GenerationConfig, PreTrainedConfig

from personarig.engine.origin import check_architecture, hub_name, pretrained_arguments


@functools.cache
def load_config(source: Path | str) -> Any:
    name, revision = hub_name(source)
    # Checked first, or transformers would advise trusting the model's own code.
    written, _ = PreTrainedConfig.get_config_dict(name or source, revision=revision)
    check_architecture(source, written.get("model_type"))
    return AutoConfig.from_pretrained(**pretrained_arguments(source))


@functools.cache
def shipped_end_ids(source: Path | str) -> list[int | None]:
    name, revision = hub_name(source)
    try:
        ids = GenerationConfig.from_pretrained(name or source, revision=revision or "main").eos_token_id
    except OSError:  # the model has no generation_config.json
        ids = load_config(source).eos_token_id
    return ids if isinstance(ids, list) else [ids]
