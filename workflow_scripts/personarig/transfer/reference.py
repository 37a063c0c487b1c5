"""The study's conversations: the first questions of the pool that the model answers usably in chat."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from personarig.engine.generate import Sampling, generate
from personarig.engine.model import load_model
from personarig.engine.render import load_renderer
from personarig.errors import UserError

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


def generate_reference(settings: Settings, job: Job) -> None:
    limits, count = settings.transfer.reference, settings.transfer.conversations.count
    pool = pd.read_parquet(job.inputs["pool"] / "pool.parquet")
    model, renderer = load_model(settings.model, settings.engine.dtype), load_renderer(settings.model)
    prompts = [renderer.prompt(None, text) for text in pool["text"]]
    completions = generate(model, renderer, prompts, Sampling(limits.max_tokens))
    table = pool.rename(columns={"id": "conversation", "text": "question"}).assign(
        reference=[completion.text.strip() for completion in completions],
        capped=[completion.capped for completion in completions],
    )
    short, cut = table["reference"].str.len() < limits.min_chars, table["capped"] & (not limits.keep_capped)
    usable = table[~short & ~cut]
    if len(usable) < count:
        raise UserError(
            f"transfer.conversations.count is {count}, but only {len(usable)} of {len(table)} questions "
            f"have a usable answer: {cut.sum()} reached transfer.reference.max_tokens and {short.sum()} are "
            "under min_chars. Change those limits, raise transfer.conversations.surplus, or set "
            "transfer.reference.keep_capped."
        )
    usable.head(count).sort_values("conversation").to_parquet(job.out / "conversations.parquet", index=False)
