"""Two vectors per kept story: the token that ends the attribution, and the mean over the reply."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from safetensors.numpy import save_file

from personarig.engine.capture import capture_means, choose_block
from personarig.engine.model import load_model
from personarig.engine.render import load_renderer

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job

DEPTH_SHARE = 5 / 7  # the published block, number 19 of 28


def token_spans(offsets: list[tuple[int, int]], attribution_end: int, reply: range) -> list[slice] | None:
    """The context token and the run of tokens wholly inside the reply, or None if there are none."""
    before = [number for number, (_, end) in enumerate(offsets) if end <= attribution_end]
    inside = [
        number for number, (start, end) in enumerate(offsets) if reply.start <= start and end <= reply.stop
    ]
    if not before or not inside or before[-1] >= inside[0] or inside[-1] - inside[0] >= len(inside):
        return None
    return [slice(before[-1], before[-1] + 1), slice(inside[0], inside[-1] + 1)]


def capture_activations(settings: Settings, job: Job) -> None:
    stories = pd.read_parquet(job.inputs["stories"] / "stories.parquet").query("kept")
    model, renderer = load_model(settings.model, settings.engine.dtype), load_renderer(settings.model)
    block = choose_block(model, settings.transfer.capture.block, DEPTH_SHARE)
    conversations, rows, spans = [], [], []
    for story in stories.itertuples():
        ids, offsets = renderer.document(story.story)
        reply = range(story.reply_start, story.reply_start + len(story.reply))
        if found := token_spans(offsets, story.attribution_end, reply):
            conversations.append(story.conversation)
            rows.append(ids[: found[-1].stop])
            spans.append(found)
    model.expect(job.cells_left * sum(map(len, rows)) * (block + 1) // len(model.blocks))
    means = capture_means(model, rows, spans, block).reshape(len(rows), 2, model.config.hidden_size)
    vectors = {"context": np.ascontiguousarray(means[:, 0]), "answer": np.ascontiguousarray(means[:, 1])}
    save_file(vectors, job.out / "activations.safetensors")
    index = {"block": block, "dropped": len(stories) - len(rows), "conversations": conversations}
    (job.out / "activations.json").write_text(json.dumps(index, indent=1))
