"""Generation, by either back end. Every stage that writes text comes through here.

`Sampling` is all that shapes a draw. Only the stop tokens come from the model's generation_config.json,
and there is no repetition penalty. Each row has its own seed, so its batch affects only its rounding."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from transformers import AutoConfig, GenerationConfig

from personarig.engine.origin import hub_name, pretrained_arguments
from personarig.engine.render import load_renderer
from personarig.engine.sampling import Completion, Sampling

RESULTS_VERSION = 1


class Engine(Protocol):
    @property
    def dtype(self) -> str: ...
    @property
    def generation(self) -> str: ...


@functools.cache
def _end_ids(source: Path | str) -> tuple[int, ...]:
    """Whatever the template, the tokenizer or the model calls the end."""
    renderer, (name, revision) = load_renderer(source), hub_name(source)
    try:
        shipped = GenerationConfig.from_pretrained(name or source, revision=revision).eos_token_id
    except OSError:  # the model has no such file
        shipped = AutoConfig.from_pretrained(**pretrained_arguments(source)).eos_token_id
    ends = {renderer.end_of_turn, renderer.tokenizer.eos_token_id}
    ends.update(shipped if isinstance(shipped, list) else [shipped])
    return tuple(sorted(ends - {None}))


def generate(
    source: Path | str,
    engine: Engine,
    prompts: Sequence[Sequence[int]],
    sampling: Sampling,
    seeds: Sequence[int] = (),
    adapter: Path | None = None,
) -> list[Completion]:
    """`seeds` has one entry per prompt, unless decoding is greedy. `adapter` is a saved adapter's folder."""
    if sampling.temperature and len(seeds) != len(prompts):
        raise ValueError("sampling needs one seed per prompt")
    if not prompts:
        return []
    # Each back end has an environment of its own, which lacks what the other imports.
    if engine.generation == "vllm":
        from personarig.engine.vllm_backend import complete
    else:
        from personarig.engine.transformers_backend import complete
    sampling = replace(sampling, stop_ids=(*sampling.stop_ids, *_end_ids(source)))
    return complete(source, engine.dtype, adapter, prompts, sampling, seeds or [0] * len(prompts))
