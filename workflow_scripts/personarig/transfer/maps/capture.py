"""Vectors for each kept story: the token that ends the attribution, the mean over the reply and, in a free
story, the token before the question."""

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
OTHER_DEPTH_SHARES = (2 / 7, 4 / 7, 6 / 7)


def token_spans(
    offsets: list[tuple[int, int]], attribution_end: int, reply: range, question_start: int | None = None
) -> list[slice] | None:
    """The context token, the run of tokens wholly inside the reply, and the prefix token if there is a
    question's place. None unless all are there, with the prefix first and the reply last."""

    def last_before(place: int) -> int:
        return max((number for number, (_, end) in enumerate(offsets) if end <= place), default=-1)

    context = last_before(attribution_end)
    inside = [
        number for number, (start, end) in enumerate(offsets) if reply.start <= start and end <= reply.stop
    ]
    if not inside or not 0 <= context < inside[0] or inside[-1] - inside[0] >= len(inside):
        return None
    spans = [slice(context, context + 1), slice(inside[0], inside[-1] + 1)]
    if question_start is None:
        return spans
    prefix = last_before(question_start)
    return [*spans, slice(prefix, prefix + 1)] if 0 <= prefix < context else None


def capture_activations(settings: Settings, job: Job) -> None:
    stories = pd.read_parquet(job.inputs["stories"] / "stories.parquet").query("kept")
    model, renderer = load_model(settings.model, settings.engine.dtype), load_renderer(settings.model)
    spec = settings.transfer.capture
    block, others = choose_block(model, spec.block, DEPTH_SHARE), spec.other_blocks
    if others is None:
        others = [choose_block(model, None, share) for share in OTHER_DEPTH_SHARES]
    blocks = [block, *sorted(set(others) - {block})]
    kinds = ["context", "answer", *["prefix"] * ("question_start" in stories)]
    conversations, rows, spans = [], [], []
    for story in stories.itertuples():
        ids, offsets = renderer.document(story.story)
        reply = range(story.reply_start, story.reply_start + len(story.reply))
        if found := token_spans(
            offsets, story.attribution_end, reply, getattr(story, "question_start", None)
        ):
            conversations.append(story.conversation)
            rows.append(ids[: found[1].stop])
            spans.append(found)
    model.expect(job.cells_left * sum(map(len, rows)) * (max(blocks) + 1) // len(model.blocks))
    shape = (len(blocks), len(rows), len(kinds), model.config.hidden_size)
    for number, means in zip(blocks, capture_means(model, rows, spans, blocks).reshape(shape), strict=True):
        stored, name = (kinds, "activations") if number == block else (kinds[:2], f"block_{number}")
        vectors = {kind: np.ascontiguousarray(means[:, position]) for position, kind in enumerate(stored)}
        save_file(vectors, job.out / f"{name}.safetensors")
    index = {"block": block, "dropped": len(stories) - len(rows), "conversations": conversations}
    (job.out / "activations.json").write_text(json.dumps(index, indent=1))
