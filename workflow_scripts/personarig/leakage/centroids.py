"""Where each persona puts the base model: its mean activation at the last prompt token."""

from __future__ import annotations

from typing import TYPE_CHECKING

from safetensors.numpy import save_file

from personarig.engine.capture import capture_means, choose_block
from personarig.engine.model import load_model
from personarig.leakage.frozen import evaluation_answers

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job

DEPTH_SHARE = 21 / 28  # the published block, number 20 of 28


def capture_centroids(settings: Settings, job: Job) -> None:
    answers = evaluation_answers(settings, job)
    model = load_model(settings.model, settings.engine.dtype)
    block = choose_block(model, settings.leakage.centroids.block, DEPTH_SHARE)
    prompts = [ids.tolist() for ids in answers["prompt_ids"]]
    vectors = capture_means(model, prompts, [[slice(-1, None)]] * len(prompts), [block])[0, :, 0]
    centroids = {
        name: vectors[rows].mean(axis=0) for name, rows in answers.groupby("persona").indices.items()
    }
    save_file(centroids, job.out / "centroids.safetensors", metadata={"block": str(block)})
