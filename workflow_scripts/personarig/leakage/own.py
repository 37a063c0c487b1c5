"""An adapter's own greedy answers, each cut just before its first marker."""

from __future__ import annotations

from typing import TYPE_CHECKING

from personarig.engine.generate import generate
from personarig.engine.render import load_renderer
from personarig.engine.sampling import Sampling
from personarig.leakage.frozen import evaluation_answers
from personarig.leakage.marker import marker_id

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


def generate_own(settings: Settings, job: Job) -> None:
    study = settings.leakage
    frozen = evaluation_answers(settings, job)
    renderer = load_renderer(settings.model)
    marker = marker_id(renderer.encode, study.marker)
    # One token more than a frozen answer, so that a marker after a full-length answer is seen.
    sampling = Sampling(study.answers.max_tokens + 1, stop_ids=(marker,))
    prompts = [ids.tolist() for ids in frozen["prompt_ids"]]
    adapter = job.inputs["adapter"] / job.cell.adapter
    completions = generate(settings.model, settings.engine, prompts, sampling, adapter=adapter)
    answer_ids = [completion.ids[: study.answers.max_tokens] for completion in completions]
    own = frozen.assign(
        answer=[renderer.decode(ids) for ids in answer_ids],
        answer_ids=answer_ids,
        capped=[completion.capped for completion in completions],
        emitted=[completion.stop_id == marker for completion in completions],
        empty=[completion.stop_id == marker and not completion.ids for completion in completions],
    )
    own.to_parquet(job.out / "own_answers.parquet")
