"""The model that a cell scores or samples: an adapter of either arm, or the base model."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from personarig.engine.adapters import saved_adapter
from personarig.engine.model import Model, load_model

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


@contextlib.contextmanager
def model_of(settings: Settings, job: Job) -> Iterator[Model]:
    model, adapter = load_model(settings.model, settings.engine.dtype), job.inputs.get("adapter")
    with saved_adapter(model, adapter) if adapter else contextlib.nullcontext():
        yield model
