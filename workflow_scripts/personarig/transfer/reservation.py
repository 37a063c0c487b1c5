"""Reserved conversations feed the axis and its gates, and never a fit."""

import random
from pathlib import Path

import pandas as pd


def read_stories(folder: Path, reserved: int) -> pd.DataFrame:
    """A cell's stories, kept or not, with a `reserved` column that is the same in every cell."""
    stories = pd.read_parquet(folder / "stories.parquet")
    chosen = random.Random(0).sample(sorted(stories["conversation"]), reserved)
    return stories.assign(reserved=stories["conversation"].isin(chosen))
