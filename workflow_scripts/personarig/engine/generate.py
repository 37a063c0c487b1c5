"""Generation, by either back end. Every stage that writes text comes through here.

`Sampling` is all that shapes a draw. Only the stop tokens come from the model's generation_config.json,
and there is no repetition penalty. Each row has its own seed, so its batch affects only its rounding."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from personarig.engine.model_config import shipped_end_ids
from personarig.engine.render import THINKING_OPENS, THINKS, load_renderer
from personarig.engine.sampling import Completion, Sampling
from personarig.errors import UserError

RESULTS_VERSION = 1


class Engine(Protocol):
    @property
    def dtype(self) -> str: ...
    @property
    def generation(self) -> str: ...


def _end_ids(source: Path | str) -> list[int]:
    """Whatever the template, the tokenizer or the model calls the end."""
    renderer = load_renderer(source)
    ends = {renderer.end_of_turn, renderer.tokenizer.eos_token_id, *shipped_end_ids(source)}
    return sorted(end for end in ends if end is not None)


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
    completions = complete(source, engine.dtype, adapter, prompts, sampling, seeds or [0] * len(prompts))
    if sum(bool(THINKING_OPENS.match(one.text.lstrip())) for one in completions) > len(completions) / 2:
        raise UserError(f"{source} opens most of its answers with a thinking block. {THINKS}")
    return completions
