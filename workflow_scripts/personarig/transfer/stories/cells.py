"""A cell's stories: which are reserved, and whether enough were kept.

Reserved conversations feed the axis and its gates, and never a fit."""

from __future__ import annotations

import random
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from personarig.errors import UserError

if TYPE_CHECKING:
    from personarig.settings import Settings

SHORTEST_REPLY = 8  # characters; a shorter one is no item, and is left out of mean lengths


def read_stories(folder: Path, settings: Settings) -> pd.DataFrame:
    """Every draw, kept or not, with a `reserved` column that is the same in every cell."""
    stories = pd.read_parquet(folder / "stories.parquet")
    ids = sorted(set(stories["conversation"]))
    chosen = random.Random(0).sample(ids, settings.transfer.conversations.reserved)
    return stories.assign(reserved=stories["conversation"].isin(chosen))


def shortfall(stories: pd.DataFrame, settings: Settings, *, inserted: bool = False) -> str | None:
    """Why the cell is excluded, if it is."""
    floors = settings.transfer.floors
    kept, outside = stories["kept"].sum(), (stories["kept"] & ~stories["reserved"]).sum()
    if kept < floors.stories:
        return f"{kept} stories were kept, and transfer.floors.stories is {floors.stories}"
    if outside < floors.fit_rows and not inserted:
        return f"{outside} kept stories are not reserved, and transfer.floors.fit_rows is {floors.fit_rows}"
    return None


def require_sources(folders: dict[str, Path], settings: Settings) -> None:
    """`folders` has the source's stories, by mode."""
    for mode, folder in folders.items():
        if cause := shortfall(read_stories(folder, settings), settings, inserted=mode == "inserted"):
            otherwise = "without it" if mode == "inserted" else "to [guided], as a small model needs"
            advice = (
                ""
                if mode == "guided"
                else f" Raise the keep rate, or set transfer.stories.modes {otherwise}."
            )
            raise UserError(
                f"No operator can be fitted in {mode} mode: of the source's, {cause}. "
                f"transfer/rejections.csv counts the reasons.{advice}"
            )
