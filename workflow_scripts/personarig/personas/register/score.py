"""Stage: one model's mean log-probability per token of each question's costume and plain answer.

The end of the turn is not scored. It would weigh more in the shorter answer, and training always lifts it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from personarig.engine.likelihood import mean_logprobs
from personarig.engine.render import load_renderer
from personarig.errors import UserError
from personarig.personas.register.arms import model_of
from personarig.personas.register.examples import answered

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job

ANSWERS = ["costume_answer", "plain_answer"]


def score_register(settings: Settings, job: Job) -> None:
    table = pd.read_parquet(job.inputs["questions"] / "questions.parquet")
    renderer, limit = load_renderer(settings.model), settings.personas.experiment.train.max_tokens
    both = [
        [answered(renderer, question, answer, ended=False) for answer in answers]
        for question, *answers in table[["question", *ANSWERS]].values
    ]
    longest = pd.Series([max(len(example.ids) for example in two) for two in both])
    fits = longest.groupby(table["pair_id"]).transform("max") <= limit  # a pair goes under all names or none
    if not fits.any():
        raise UserError(
            f"No validation pair fits in personas.experiment.train.max_tokens = {limit}. Raise it."
        )
    examples = [example for row in table.index[fits] for example in both[row]]
    with model_of(settings, job) as model:
        model.expect(job.cells_left * sum(len(example.ids) for example in examples))
        costume, plain = mean_logprobs(model, examples).reshape(-1, 2).T
    scores = table[fits].drop(columns=["question", *ANSWERS])
    scores = scores.assign(arm=job.cell.arm, seed=job.cell.seed, costume=costume, plain=plain)
    scores.astype({"seed": "Int64"}).to_parquet(job.out / "scores.parquet", index=False)
