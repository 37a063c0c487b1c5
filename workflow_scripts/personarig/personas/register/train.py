"""Stage: one adapter, on one seed's rows or on their control."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from personarig.engine.adapters import new_adapter, save_adapter
from personarig.engine.checkpoint import Checkpoint
from personarig.engine.model import load_model
from personarig.engine.render import Renderer, load_renderer
from personarig.engine.row_order import batches_for_epochs
from personarig.engine.train import Example, train
from personarig.errors import UserError
from personarig.personas.register.examples import answered

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job

COLUMNS = {"trained": ["question", "answer"], "control": ["control_question", "control_answer"]}


def training_examples(renderer: Renderer, rows: pd.DataFrame, arm: str, max_tokens: int) -> list[Example]:
    """A row that is too long under either name is dropped from both arms, which keeps them in step."""
    arms = {
        name: [answered(renderer, question, answer, ended=True) for question, answer in rows[columns].values]
        for name, columns in COLUMNS.items()
    }
    lengths = np.max([[len(example.ids) for example in examples] for examples in arms.values()], axis=0)
    if lengths.min() > max_tokens:
        raise UserError(
            f"The shortest training row has {lengths.min()} tokens. Raise "
            f"personas.experiment.train.max_tokens from {max_tokens}."
        )
    return [example for example, length in zip(arms[arm], lengths, strict=True) if length <= max_tokens]


def train_register(settings: Settings, job: Job) -> None:
    experiment, seed = settings.personas.experiment, job.cell.seed
    rows = pd.read_parquet(job.inputs["rows"] / "rows.parquet")
    examples = training_examples(
        load_renderer(settings.model), rows, job.cell.arm, experiment.train.max_tokens
    )
    order = batches_for_epochs(len(examples), experiment.train.rows_per_step, experiment.epochs, seed)
    batches = [[examples[number] for number in batch] for batch in order]

    model = load_model(settings.model, settings.engine.dtype)
    model.expect(job.cells_left * experiment.epochs * sum(len(row.ids) for row in examples), training=True)
    checkpoint = Checkpoint(job.partial)
    losses = checkpoint.notes.setdefault("loss", [])
    with new_adapter(model, **vars(experiment.lora), seed=seed) as adapter:
        optimiser = {
            name: getattr(experiment.train, name) for name in ("learning_rate", "schedule", "warmup")
        }
        for loss in train(model, batches, **optimiser, checkpoint=checkpoint):
            losses.append(loss)
        save_adapter(adapter, settings.model, job.out)

    summary = {
        "arm": job.cell.arm,
        "seed": seed,
        "rows": len(examples),
        "too_long": len(rows) - len(examples),
        "steps": len(batches),
        "loss": losses,
    }
    (job.out / "training.json").write_text(json.dumps(summary, indent=1) + "\n")
