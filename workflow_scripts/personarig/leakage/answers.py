"""Frozen answers: what the base model says, greedily, under one persona."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from personarig.engine.generate import generate
from personarig.engine.render import load_renderer
from personarig.engine.sampling import Sampling

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


def generate_answers(settings: Settings, job: Job) -> None:
    questions = pd.read_parquet(job.inputs["questions"] / f"{job.cell.split}.parquet")
    renderer = load_renderer(settings.model)
    prompts = [renderer.prompt(job.cell.prompt, text) for text in questions["text"]]
    completions = generate(
        settings.model, settings.engine, prompts, Sampling(settings.leakage.answers.max_tokens)
    )
    table = {
        "question": questions["id"],
        "question_text": questions["text"],
        "answer": [completion.text for completion in completions],
        "capped": [completion.capped for completion in completions],
        "prompt_ids": prompts,
        "answer_ids": [completion.ids for completion in completions],
    }
    pd.DataFrame(table).to_parquet(job.out / "answers.parquet")
