"""The study's conversations: the first questions of the pool that are usable."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from personarig.errors import UserError
from personarig.transfer.stories.templates import fill, read_prompt

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


def _prompt_too_long(settings: Settings, table: pd.DataFrame, modes: list[str]) -> pd.Series:
    """Measured on the source's prompts, so that the panel has no say in which conversations are used."""
    too_long = pd.Series(False, table.index)
    for mode in modes:
        from personarig.engine.render import load_renderer  # slow to import, and guided stories need none

        stories, source = settings.transfer.stories, settings.transfer.assistant
        template, renderer = read_prompt(getattr(stories, mode).prompt, mode), load_renderer(settings.model)
        too_long |= pd.Series(
            len(renderer.prompt(fill(template, source.name, source.description, row.reference), row.question))
            > stories.max_prompt_tokens
            for row in table.itertuples()
        )
    return too_long


def select_conversations(settings: Settings, job: Job) -> None:
    limits, count = settings.transfer.reference, settings.transfer.conversations.count
    table = pd.read_parquet(job.inputs["answers"] / "answers.parquet")
    faults = {
        "reached transfer.reference.max_tokens": table["capped"] & (not limits.keep_capped),
        "are under transfer.reference.min_chars": table["reference"].str.len() < limits.min_chars,
        "pass transfer.stories.max_prompt_tokens": _prompt_too_long(settings, table, job.cell.free_modes),
    }
    usable = table[~pd.DataFrame(faults).any(axis=1)]
    if len(usable) < count:
        tally = ", ".join(f"{rows.sum()} {fault}" for fault, rows in faults.items() if rows.any())
        raise UserError(
            f"transfer.conversations.count is {count}, but only {len(usable)} of {len(table)} questions "
            f"have a usable answer: {tally}. Change those limits, or raise transfer.conversations.surplus."
        )
    usable.head(count).sort_values("conversation").to_parquet(job.out / "conversations.parquet", index=False)
