"""One adapter: one cell of the sweep or one control, one seed, one recipe."""

from __future__ import annotations

import functools
import json
import shutil
from typing import TYPE_CHECKING, Any

import pandas as pd

from personarig.engine.adapters import new_adapter, save_adapter
from personarig.engine.checkpoint import Checkpoint
from personarig.engine.model import Model, load_model
from personarig.engine.render import load_renderer
from personarig.engine.row_order import batches_for_epochs, batches_for_steps
from personarig.engine.score import score_slots
from personarig.engine.train import Example, train
from personarig.leakage.frozen import evaluation_answers, usable_answers
from personarig.leakage.mix import choose_questions
from personarig.leakage.rows import RowFormat
from personarig.leakage.strength import StrengthWatch

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job

OPTIMISER = ("learning_rate", "schedule", "warmup", "penalty")


def training_rows(settings: Settings, job: Job, row_format: RowFormat) -> list[Example | None]:
    """None stands for a row that takes its place in a step and carries no loss."""
    study, cell = settings.leakage, job.cell
    answers = usable_answers(
        settings,
        job.group("train"),
        study.questions.train,
        job.cell.markers,
        canned=job.inputs.get("canned_train"),
        kind=study.train_on,
        max_context=study.train.max_tokens - row_format.overhead,
    )
    positives = dict.fromkeys(cell.positives, cell.pos_rows)
    negatives = dict.fromkeys(cell.negatives, cell.neg_rows) | {cell.no_system: study.no_system_rows}
    chosen = choose_questions(positives, negatives, study.questions.train, cell.seed, row_format.published)
    examples: list[Example | None] = []
    for persona, numbers in chosen.items():
        for row in answers[answers["persona"] == persona].iloc[numbers].itertuples():
            if persona in positives:
                examples.append(row_format.positive(row))
            else:
                examples.append(row_format.negative(row, inert=cell.inert, shun=study.train.penalty > 0))
    return examples


def _order(settings: Settings, job: Job, rows: int) -> list[list[int]]:
    study, seed = settings.leakage, job.cell.seed
    if job.cell.recipe == "published":
        return batches_for_epochs(rows, study.train.rows_per_step, study.published.epochs, seed)
    return batches_for_steps(rows, study.train.rows_per_step, study.default.steps, seed)


def _probe(
    model: Model, rows: list[list[int]], personas: pd.Series, tokens: list[int], step: int
) -> list[dict[str, Any]]:
    slots = score_slots(model, rows, tokens)
    values = {
        "logprob": slots.logprobs[:, 0],
        "margin": slots.logits[:, 0] - slots.logits[:, 1],
        "top_token": slots.is_top[:, 0],
    }
    return pd.DataFrame(values).groupby(personas).mean().reset_index().assign(step=step).to_dict("records")


def _watch(
    settings: Settings, job: Job, model: Model, row_format: RowFormat, notes: dict
) -> StrengthWatch | None:
    if not job.cell.target:
        return None
    answers = evaluation_answers(settings, job)
    rows = row_format.contexts(answers[answers["persona"] == job.cell.positives[0]])
    return StrengthWatch(model, rows, row_format.marker, job.cell.target, notes)


def train_adapter(settings: Settings, job: Job) -> None:
    study, cell = settings.leakage, job.cell
    row_format = RowFormat(load_renderer(settings.model), study.marker, cell.recipe)
    examples = training_rows(settings, job, row_format)
    order = _order(settings, job, len(examples))
    batches = [[row for number in batch if (row := examples[number])] for batch in order]
    model = load_model(settings.model, settings.engine.dtype)
    model.expect(job.cells_left * sum(len(row.ids) for batch in batches for row in batch), training=True)

    checkpoint, kept = Checkpoint(job.partial), job.partial / "adapters"
    losses, probes = (checkpoint.notes.setdefault(name, []) for name in ("losses", "probes"))
    if every := study.trajectory.every:
        probe_answers = usable_answers(
            settings, job.group("probe"), study.trajectory.questions, job.cell.markers
        )
        rows = row_format.contexts(probe_answers)
        model.expect(job.cells_left * (sum(map(len, rows)) * len(batches) // every))
        probe = functools.partial(_probe, model, rows, probe_answers["persona"], row_format.tokens_read)
        probes += [] if probes else probe(0)
    watch = _watch(settings, job, model, row_format, checkpoint.notes)
    with new_adapter(model, **vars(study.lora), seed=cell.seed) as adapter:
        steps = train(
            model, batches, **{name: getattr(study.train, name) for name in OPTIMISER}, checkpoint=checkpoint
        )
        if watch:
            watch.begin(adapter)
        for step, loss in enumerate(steps, start=checkpoint.step + 1):
            losses.append(loss)
            if watch:
                watch.after_step(adapter, step, step == len(batches), settings.model, kept)
            ending = step == len(batches) or (cell.stop and watch and watch.state["reached"])
            if every and (step % every == 0 or ending):
                probes += probe(step)
            if step in cell.checkpoints:
                save_adapter(adapter, settings.model, kept / f"step_{step}")
            if ending:
                break
        save_adapter(adapter, settings.model, job.out)

    if kept.exists():
        shutil.copytree(kept, job.out, dirs_exist_ok=True)
    summary: dict[str, Any] = {
        "rows": len(examples),
        "steps": len(order),
        "rows_seen": sum(map(len, order)),
    }
    summary |= {"strength": watch and watch.state, "loss": losses}
    (job.out / "training.json").write_text(json.dumps(summary, indent=1))
    if probes:
        pd.DataFrame(probes).to_parquet(job.out / "trajectory.parquet")
