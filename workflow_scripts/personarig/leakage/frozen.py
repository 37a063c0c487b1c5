"""The stored answers that may be used. A question that fails for one persona is dropped for all."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from personarig.engine.render import load_renderer
from personarig.errors import UserError
from personarig.leakage.marker import marker_id

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job

MAX_OVERLONG_SHARE = 0.1


def _with_canned(settings: Settings, frozen: pd.DataFrame, folder: Path) -> pd.DataFrame:
    """Each persona's prompts with the one answer that all share. Another model may have written it."""
    canned, renderer = pd.read_parquet(folder / "answers.parquet"), load_renderer(settings.model)
    canned = canned[["question", "answer", "capped"]].assign(
        answer_ids=[np.array(renderer.encode(text), dtype=int) for text in canned["answer"]]
    )
    return frozen.drop(columns=["answer", "capped", "answer_ids"]).merge(canned, on="question", how="left")


def _faults(
    settings: Settings, answers: pd.DataFrame, markers: Sequence[str], max_context: float
) -> pd.DataFrame:
    ids = {marker_id(load_renderer(settings.model).encode, marker) for marker in markers}
    marked = answers["answer_ids"].map(lambda tokens: not ids.isdisjoint(tokens.tolist()))
    for marker in markers:
        for text in ("question_text", "answer"):
            marked |= answers[text].str.contains(marker.strip() or marker, regex=False)
    faults = {
        "marked": marked,
        "capped": answers["capped"] & (not settings.leakage.answers.keep_capped),
        "overlong": answers["prompt_ids"].map(len) + answers["answer_ids"].map(len) > max_context,
        "uncanned": (answers["kind"] == "canned") & (answers["answer"] == ""),
    }
    return pd.DataFrame(faults).groupby(answers["question"], sort=False).any()


def usable_answers(
    settings: Settings,
    folders: Mapping[str, Path],
    count: int,
    markers: Sequence[str],
    *,
    canned: Path | None = None,
    kind: str = "frozen",
    max_context: float = float("inf"),
) -> pd.DataFrame:
    """Every persona's answers to the first `count` usable questions, by persona and then in pool order.

    With `canned`, a question must be usable in both kinds, and `kind` says which is returned."""
    tables = [
        pd.read_parquet(path / "answers.parquet").assign(persona=name) for name, path in folders.items()
    ]
    answers = pd.concat(tables, ignore_index=True).assign(kind="frozen")
    if canned:
        answers = pd.concat(
            [answers, _with_canned(settings, answers, canned).assign(kind="canned")], ignore_index=True
        )
    faults = _faults(settings, answers, markers, max_context)
    if faults["overlong"].mean() > MAX_OVERLONG_SHARE:
        raise UserError(
            f"{faults['overlong'].sum()} of {len(faults)} questions give rows that are too long to "
            "keep their slot. Raise leakage.train.max_tokens or lower leakage.questions.max_chars."
        )
    usable = faults.index[~faults.any(axis=1)]
    if len(usable) < count:
        uncanned = f" {faults['uncanned'].sum()} have no answer under leakage.canned." * bool(
            faults["uncanned"].any()
        )
        raise UserError(
            f"{count} questions are needed, but only {len(usable)} of {len(faults)} are usable: "
            f"{faults['capped'].sum()} have an answer that reached leakage.answers.max_tokens, and "
            f"{faults['marked'].sum()} hold the marker.{uncanned} Raise that limit or "
            "leakage.questions.reserve, or set leakage.answers.keep_capped."
        )
    wanted = answers["question"].isin(usable[:count]) & (answers["kind"] == kind)
    return answers[wanted].drop(columns="kind").reset_index(drop=True)


def evaluation_answers(settings: Settings, job: Job, kind: str = "frozen") -> pd.DataFrame:
    """On the questions that suit every marker of the sweep, so that all cells are read on the same ones."""
    count, canned = settings.leakage.questions.eval, job.inputs.get("canned_eval")
    return usable_answers(settings, job.group("eval"), count, job.cell.markers, canned=canned, kind=kind)
