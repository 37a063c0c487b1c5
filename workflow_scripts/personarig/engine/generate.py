"""Generation on a transformers model. A finished row gives up its seat to a waiting one.

`Sampling` is all that shapes a draw. Only the stop tokens come from the model's generation_config.json,
and there is no repetition penalty. Each row has its own seed, so its batch affects only its rounding."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor
from transformers import TopKLogitsWarper, TopPLogitsWarper

from personarig.engine.decoding import Cache
from personarig.engine.model import Model
from personarig.engine.packing import Row
from personarig.engine.progress import Progress
from personarig.engine.render import Renderer

RESULTS_VERSION = 1

STOP_TEXT_WINDOW = 8  # tokens; one character can take four


@dataclass(frozen=True)
class Sampling:
    max_tokens: int
    temperature: float = 0.0  # 0 is greedy
    top_p: float = 1.0
    top_k: int = 0  # 0 keeps every token
    stop_ids: tuple[int, ...] = ()  # besides the end of the turn or text
    stop_texts: tuple[str, ...] = ()  # a character or two each


@dataclass
class Completion:
    ids: list[int] = field(default_factory=list)  # without a stop id
    text: str = ""  # up to the first stop text
    stop_id: int | None = None
    capped: bool = False  # cut off by max_tokens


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


def _extend(completion: Completion, token: int, sampling: Sampling, renderer: Renderer) -> bool:
    """Adds the token, and says whether the row goes on."""
    if token in sampling.stop_ids:
        completion.stop_id = token
    else:
        completion.ids.append(token)
        recent = renderer.decode(completion.ids[-STOP_TEXT_WINDOW:]) if sampling.stop_texts else ""
        if not any(stop in recent for stop in sampling.stop_texts):
            if len(completion.ids) < sampling.max_tokens:
                return True
            completion.capped = True
    completion.text = renderer.decode(completion.ids)
    for stop in sampling.stop_texts:
        completion.text = completion.text.partition(stop)[0]
    return False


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
def generate(
    model: Model, renderer: Renderer, prompts: Sequence[Row], sampling: Sampling, seeds: Sequence[int] = ()
) -> list[Completion]:
    """`seeds` has one entry per prompt, unless decoding is greedy."""
    if sampling.temperature and len(seeds) != len(prompts):
        raise ValueError("sampling needs one seed per prompt")
    if not prompts:
        return []
    ends = np.hstack(
        [renderer.end_of_turn, renderer.tokenizer.eos_token_id, model.network.generation_config.eos_token_id]
    )
    sampling = replace(sampling, stop_ids=(*sampling.stop_ids, *ends.tolist()))
    completions = [Completion() for _ in prompts]
    generators = [np.random.default_rng(seed) for seed in seeds or [0] * len(prompts)]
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
        going_on = [_extend(completions[row], token, sampling, renderer) for row, token in chosen]
        seated = _close_gaps(cache, seated, going_on)
        progress.report(len(prompts) - len(waiting) - len(seated))
    return completions
