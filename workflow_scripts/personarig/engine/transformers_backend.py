"""Generation on a transformers model. A finished row gives up its seat to a waiting one."""

import contextlib
from collections import deque
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from transformers import TopKLogitsWarper, TopPLogitsWarper

from personarig.engine.adapters import saved_adapter
from personarig.engine.decoding import Cache
from personarig.engine.model import Model, load_model
from personarig.engine.packing import Row
from personarig.engine.progress import Progress
from personarig.engine.render import Renderer, load_renderer
from personarig.engine.sampling import Completion, Sampling


def _choose(logits: Tensor, sampling: Sampling, generators: Sequence[np.random.Generator]) -> list[int]:
    if sampling.temperature == 0:
        return logits.argmax(-1).tolist()
    logits = logits / sampling.temperature
    if sampling.top_k:
        logits = TopKLogitsWarper(sampling.top_k)(None, logits)
    if sampling.top_p < 1:
        logits = TopPLogitsWarper(sampling.top_p)(None, logits)
    cumulative = logits.softmax(-1).cumsum(-1, dtype=torch.float64)
    draws = cumulative.new_tensor([[1 - generator.random()] for generator in generators])
    return torch.searchsorted(cumulative, draws * cumulative[:, -1:])[:, 0].tolist()


def _close_gaps(cache: Cache, seated: list[int], going_on: list[bool]) -> list[int]:
    """The rows that go on, by seat, after those at the back have taken the freed seats."""
    count = sum(going_on)
    freed = (seat for seat in range(count) if not going_on[seat])
    stranded = (seat for seat in range(count, len(seated)) if going_on[seat])
    rows = seated[:count]
    for target, source in zip(freed, stranded, strict=True):
        cache.move(source, target)
        rows[target] = seated[source]
    return rows


@torch.no_grad()
def draw(
    model: Model, renderer: Renderer, prompts: Sequence[Row], sampling: Sampling, seeds: Sequence[int]
) -> list[Completion]:
    completions = [Completion() for _ in prompts]
    generators = [np.random.default_rng(seed) for seed in seeds]
    cache = Cache(model, len(prompts), max(map(len, prompts)) + sampling.max_tokens)
    waiting = deque(sorted(range(len(prompts)), key=lambda row: list(prompts[row])))
    seated: list[int] = []
    progress = Progress("generated", len(prompts))
    while waiting or seated:
        logits = []
        if seated:
            positions = [len(prompts[row]) + len(completions[row].ids) - 1 for row in seated]
            logits.append(cache.advance([completions[row].ids[-1] for row in seated], positions))
        if waiting and len(seated) <= cache.seats * 3 // 4:  # prompts are cheaper many at a time
            admitted = [waiting.popleft() for _ in range(min(len(waiting), cache.seats - len(seated)))]
            logits.append(cache.admit([prompts[row] for row in admitted], len(seated)))
            seated += admitted
        tokens = _choose(torch.cat(logits), sampling, [generators[row] for row in seated])
        chosen = zip(seated, tokens, strict=True)
        going_on = [completions[row].extend(token, sampling, renderer.decode) for row, token in chosen]
        seated = _close_gaps(cache, seated, going_on)
        progress.report(len(prompts) - len(waiting) - len(seated))
    return completions


def complete(
    source: Path | str,
    dtype: str,
    adapter: Path | None,
    prompts: Sequence[Row],
    sampling: Sampling,
    seeds: Sequence[int],
) -> list[Completion]:
    model = load_model(source, dtype)
    sampling.check_room(prompts, model.config.max_position_embeddings)
    with saved_adapter(model, adapter) if adapter else contextlib.nullcontext():
        return draw(model, load_renderer(source), prompts, sampling, seeds)
