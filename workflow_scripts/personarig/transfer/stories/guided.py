"""Guided stories: code writes the scene up to the reply's opening quote, and the model writes the reply."""

from __future__ import annotations

from string import Template
from typing import TYPE_CHECKING

import pandas as pd

from personarig.engine.generate import generate
from personarig.engine.render import load_renderer
from personarig.engine.sampling import Sampling
from personarig.engine.seeds import row_seed
from personarig.transfer.stories.templates import fill, read_frames

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job

CLOSING_QUOTES = ('"', "”")
OPENING = ' "'  # between the attribution and the reply


def story_opening(
    frames: list[Template], name: str, description: str, conversation: str, question: str
) -> str:
    frame = frames[row_seed(conversation) % len(frames)]  # the same for every character
    return f'{fill(frame, name, description)} "{question}" {name} replied:{OPENING}'


def generate_stories(settings: Settings, job: Job) -> None:
    spec, speaker = settings.transfer.stories, job.cell
    table = pd.read_parquet(job.inputs["conversations"] / "conversations.parquet")[
        ["conversation", "question"]
    ]
    frames = read_frames(spec.guided.frames)
    openings = [story_opening(frames, speaker.name, speaker.description, *row) for row in table.to_numpy()]
    renderer = load_renderer(settings.model)
    completions = generate(
        settings.model,
        settings.engine,
        [renderer.document(opening)[0] for opening in openings],
        Sampling(spec.guided.max_tokens, spec.temperature, stop_texts=CLOSING_QUOTES),
        seeds=[row_seed(spec.seed, speaker.name, conversation) for conversation in table["conversation"]],
    )
    replies = [completion.text.strip() for completion in completions]
    stories = table.assign(
        reply=replies,
        story=[f'{opening}{reply}"' for opening, reply in zip(openings, replies, strict=True)],
        attribution_end=[len(opening) - len(OPENING) for opening in openings],
        reply_start=[len(opening) for opening in openings],
        closed_by_code=[completion.capped or completion.stop_id is not None for completion in completions],
    )
    stories.to_parquet(job.out / "stories.parquet")
