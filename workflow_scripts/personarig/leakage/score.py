"""The marker's and the end of turn's logits at each slot, with the adapter on and off."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from personarig.engine.adapters import saved_adapter
from personarig.engine.likelihood import slot_divergence
from personarig.engine.model import load_model
from personarig.engine.render import load_renderer
from personarig.engine.score import score_slots
from personarig.errors import UserError
from personarig.leakage.frozen import evaluation_answers
from personarig.leakage.rows import RowFormat

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job

# Every adapter is compared with the base model on the same stored answers, with own answers in between.
_score_base = functools.lru_cache(maxsize=8)(score_slots)


def score_marker(settings: Settings, job: Job) -> None:
    study = settings.leakage
    if "own" in job.inputs:
        answers = pd.read_parquet(job.inputs["own"] / "own_answers.parquet")
    else:
        answers = evaluation_answers(settings, job, job.cell.kind)
    # An own answer is read as it stands: it already holds any separator that the adapter learnt.
    recipe = "default" if "own" in job.inputs else job.cell.recipe
    row_format = RowFormat(load_renderer(settings.model), study.marker, recipe)
    rows, tokens = tuple(map(tuple, row_format.contexts(answers))), tuple(row_format.tokens_read)

    model = load_model(settings.model, settings.engine.dtype)
    model.expect(job.cells_left * sum(map(len, rows)))
    base = _score_base(model, rows, tokens)
    scores = answers.filter(["persona", "question", "capped", "emitted", "empty"])
    with saved_adapter(model, job.inputs["adapter"] / job.cell.adapter) as adapter:
        trained = score_slots(model, rows, tokens)
        if study.kl:
            scores["kl"] = slot_divergence(model, adapter, rows)
    if job.cell.trained and np.array_equal(trained.logits, base.logits):
        raise UserError(
            "After training, every score equals the base model's, so the adapter has no effect. That is a "
            "fault and no null result. Raise leakage.train.learning_rate or the number of steps."
        )

    scores["answer_tokens"] = answers["answer_ids"].map(len)
    for name, slots in (("base", base), ("trained", trained)):
        scores[f"{name}_marker_logit"], scores[f"{name}_eot_logit"] = slots.logits.T
        scores[f"{name}_log_normaliser"] = slots.log_normaliser
        scores[f"{name}_logprob"] = slots.logprobs[:, 0]
        scores[f"{name}_top_token"] = slots.is_top[:, 0]
    scores.to_parquet(job.out / "scores.parquet")
