"""The frozen answers that may be used. A question that fails for one persona is dropped for all."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from personarig.engine.render import load_renderer
from personarig.errors import UserError
from personarig.leakage.marker import marker_id

if TYPE_CHECKING:
    from personarig.settings import Settings

MAX_OVERLONG_SHARE = 0.1


def usable_answers(
    settings: Settings, folders: Mapping[str, Path], count: int, max_context: int | None = None
) -> pd.DataFrame:
    """Every persona's answers to the first `count` usable questions, by persona and then in pool order."""
    study = settings.leakage
    marker = marker_id(load_renderer(settings.model).encode, study.marker)
    tables = [
        pd.read_parquet(path / "answers.parquet").assign(persona=name) for name, path in folders.items()
    ]
    answers = pd.concat(tables, ignore_index=True)
    lengths = answers["prompt_ids"].map(len) + answers["answer_ids"].map(len)
    faults = {
        "marked": answers["answer"].str.contains(study.marker.strip() or study.marker, regex=False)
        | answers["answer_ids"].map(lambda ids: marker in ids),
        "capped": answers["capped"] & (not study.answers.keep_capped),
        "overlong": lengths > (float("inf") if max_context is None else max_context),
    }
    by_question = pd.DataFrame(faults).groupby(answers["question"], sort=False).any()
    if by_question["overlong"].mean() > MAX_OVERLONG_SHARE:
        raise UserError(
            f"{by_question['overlong'].sum()} of {len(by_question)} questions give rows that are too long to "
            "keep their slot. Raise leakage.train.max_tokens or lower leakage.questions.max_chars."
        )
    usable = by_question.index[~by_question.any(axis=1)]
    if len(usable) < count:
        raise UserError(
            f"{count} questions are needed, but only {len(usable)} of {len(by_question)} are usable: "
            f"{by_question['capped'].sum()} have an answer that reached leakage.answers.max_tokens, and "
            f"{by_question['marked'].sum()} one that holds the marker. Raise that limit or "
            "leakage.questions.reserve, or set leakage.answers.keep_capped."
        )
    return answers[answers["question"].isin(usable[:count])].reset_index(drop=True)
