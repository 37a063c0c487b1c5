"""Stage: one model's own answers to the first validation pairs of each domain, under every name."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from personarig.engine.generate import generate
from personarig.engine.render import load_renderer
from personarig.engine.sampling import Sampling
from personarig.engine.seeds import row_seed

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


def sample_register(settings: Settings, job: Job) -> None:
    samples, renderer = settings.personas.experiment.samples, load_renderer(settings.model)
    table = pd.read_parquet(job.inputs["questions"] / "questions.parquet")
    scored = pd.read_parquet(job.inputs["scored"] / "scores.parquet")["pair_id"]  # the rest are too long
    table = table[table["pair_id"].isin(scored)].groupby(["domain", "name"]).head(samples.pairs)
    prompts = [renderer.prompt(None, question) for question in table["question"]]
    # Training seeds draw apart, or pooling them would not lessen the noise of sampling.
    seeds = [
        row_seed(samples.seed, job.cell.seed, *row) for row in table[["pair_id", "name"]].values.tolist()
    ]
    sampling = Sampling(samples.max_tokens, samples.temperature)
    completions = generate(
        settings.model, settings.engine, prompts, sampling, seeds, job.inputs.get("adapter")
    )
    table = table.drop(columns=["costume_answer", "plain_answer"]).assign(
        arm=job.cell.arm,
        seed=job.cell.seed,
        answer=[completion.text for completion in completions],
        capped=[completion.capped for completion in completions],
    )
    table.astype({"seed": "Int64"}).to_parquet(job.out / "samples.parquet", index=False)
