"""Free stories: the model writes the whole scene, with its own reply or with the reference answer."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

import pandas as pd

from personarig.engine.sampling import Sampling
from personarig.engine.seeds import row_seed
from personarig.transfer.stories.templates import fill, read_prompt

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


def _write(settings: Settings, job: Job, table: pd.DataFrame) -> list[tuple[str, bool]]:
    # These import torch, which a wave with nothing to draw does without.
    from personarig.engine.generate import generate
    from personarig.engine.render import load_renderer

    cell, stories = job.cell, settings.transfer.stories
    spec = getattr(stories, cell.mode)
    template, rows = read_prompt(spec.prompt, cell.mode), list(table.itertuples())
    renderer = load_renderer(settings.model)
    completions = generate(
        settings.model,
        settings.engine,
        [
            renderer.prompt(fill(template, cell.name, cell.description, row.reference), row.question)
            for row in rows
        ],
        Sampling(spec.max_tokens, stories.temperature),
        seeds=[row_seed(stories.seed, cell.name, cell.mode, row.conversation, row.draw) for row in rows],
    )
    return [(completion.text.strip(), completion.capped) for completion in completions]


def generate_stories(settings: Settings, job: Job) -> None:
    table = pd.read_parquet(job.inputs["conversations"] / "conversations.parquet").drop(columns="capped")
    draws = dict.fromkeys(table["conversation"], 0)
    if "earlier" in job.inputs:
        draws = json.loads((job.inputs["earlier"] / "redraw.json").read_bytes())
    table = table[table["conversation"].isin(draws)]
    table = table.assign(draw=table["conversation"].map(draws).astype(int))
    written = pd.DataFrame(_write(settings, job, table) if draws else [], table.index, ["story", "capped"])
    table.join(written.astype({"story": str, "capped": bool})).to_parquet(
        job.out / "stories.parquet", index=False
    )
