"""Text in which the model has slipped into another script."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from personarig.settings import Settings


def intruded(texts: pd.Series, settings: Settings) -> pd.Series:
    ranges = [[int(end, 16) for end in text.split("-")] for text in settings.transfer.recounts.intrusion]
    if not ranges:
        return pd.Series(False, texts.index)
    pattern = re.compile("[" + "".join(f"\\U{first:08x}-\\U{last:08x}" for first, last in ranges) + "]")
    return texts.map(pattern.search).notna()
