"""The model's answer, in plain chat, to each question of the pool."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from personarig.engine.generate import generate
from personarig.engine.render import load_renderer
from personarig.engine.sampling import Sampling

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


def generate_reference(settings: Settings, job: Job) -> None:
    pool = pd.read_parquet(job.inputs["pool"] / "pool.parquet")
    renderer = load_renderer(settings.model)
    prompts = [renderer.prompt(None, text) for text in pool["text"]]
    completions = generate(
        settings.model, settings.engine, prompts, Sampling(settings.transfer.reference.max_tokens)
    )
    table = pool.rename(columns={"id": "conversation", "text": "question"}).assign(
        reference=[completion.text.strip() for completion in completions],
        capped=[completion.capped for completion in completions],
    )
    table.to_parquet(job.out / "answers.parquet", index=False)
