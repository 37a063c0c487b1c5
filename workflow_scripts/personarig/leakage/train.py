"""One adapter: one cell of the sweep, one seed, one recipe."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

import pandas as pd

from personarig.engine.adapters import new_adapter, save_adapter
from personarig.engine.model import Model, load_model
from personarig.engine.render import load_renderer
from personarig.engine.score import score_slots
from personarig.engine.train import Example, train
from personarig.leakage.frozen import usable_answers
from personarig.leakage.mix import batches_for_epochs, batches_for_steps, choose_questions
from personarig.leakage.rows import RowFormat

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


def training_rows(settings: Settings, job: Job, row_format: RowFormat) -> list[Example]:
    study, cell = settings.leakage, job.cell
    max_context = study.train.max_tokens - row_format.overhead
    answers = usable_answers(settings, job.group("train"), study.questions.train, max_context)
    positives = dict.fromkeys(cell.positives, cell.pos_rows)
    negatives = dict.fromkeys(cell.negatives, cell.neg_rows) | {cell.no_system: study.no_system_rows}
    chosen = choose_questions(positives, negatives, study.questions.train, cell.seed, row_format.published)
    examples = []
    for persona, numbers in chosen.items():
        render = row_format.positive if persona in positives else row_format.negative
        examples += [render(row) for row in answers[answers["persona"] == persona].iloc[numbers].itertuples()]
    return examples


def _probe(model: Model, answers: pd.DataFrame, row_format: RowFormat, step: int) -> pd.DataFrame:
    slots = score_slots(model, row_format.contexts(answers), row_format.tokens_read)
    values = {"logprob": slots.logprobs[:, 0], "margin": slots.logits[:, 0] - slots.logits[:, 1]}
    return pd.DataFrame(values).groupby(answers["persona"]).mean().reset_index().assign(step=step)


def train_adapter(settings: Settings, job: Job) -> None:
    study, seed = settings.leakage, job.cell.seed
    row_format = RowFormat(load_renderer(settings.model), study.marker, job.cell.recipe)
    examples = training_rows(settings, job, row_format)
    if row_format.published:
        order = batches_for_epochs(len(examples), study.train.rows_per_step, study.published.epochs, seed)
    else:
        order = batches_for_steps(len(examples), study.train.rows_per_step, study.default.steps, seed)
    batches = [[examples[number] for number in batch] for batch in order]

    probed_steps: set[int] = set()
    if study.trajectory.every:
        probe_answers = usable_answers(settings, job.group("probe"), study.trajectory.questions)
        probed_steps = {*range(0, len(batches), study.trajectory.every), len(batches)}

    model = load_model(settings.model, settings.engine.dtype)
    model.expect(job.cells_left * sum(len(row.ids) for batch in batches for row in batch), training=True)
    losses = []
    probes = [_probe(model, probe_answers, row_format, 0)] if probed_steps else []
    with new_adapter(model, **vars(study.lora), seed=seed) as adapter:
        optimiser = {name: getattr(study.train, name) for name in ("learning_rate", "schedule", "warmup")}
        for step, loss in enumerate(train(model, batches, **optimiser), start=1):
            losses.append(loss)
            if step in probed_steps:
                probes.append(_probe(model, probe_answers, row_format, step))
        save_adapter(adapter, settings.model, job.out)

    summary = {
        "rows": len(examples),
        "steps": len(batches),
        "rows_seen": sum(map(len, batches)),
        "loss": losses,
    }
    (job.out / "training.json").write_text(json.dumps(summary, indent=1))
    if probes:
        pd.concat(probes, ignore_index=True).to_parquet(job.out / "trajectory.parquet")
