"""Stored vectors, by conversation, and the rows that a source and a target are fitted on."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors.numpy import load_file

VECTORS = ("context", "answer")


class Activations:
    def __init__(self, folder: Path, file: str = "activations") -> None:
        index = json.loads((folder / "activations.json").read_bytes())
        self.block: int = index["block"]  # the verdict's
        self.dropped: int = index["dropped"]
        self.conversations = pd.Index(index["conversations"], dtype=str)
        self.vectors = load_file(folder / f"{file}.safetensors")

    def rows(self, kind: str, conversations: Sequence[str]) -> np.ndarray:
        return self.vectors[kind][self.conversations.get_indexer(conversations)]

    def outside(self, reserved: Collection[str]) -> list[str]:
        return sorted(set(self.conversations) - set(reserved))


def matched_rows(source: Activations, target: Activations, reserved: Collection[str]) -> list[str]:
    return sorted(set(target.outside(reserved)) & set(source.conversations))


def paired(source: Activations, target: Activations, conversations: Sequence[str]) -> list[np.ndarray]:
    """The source's contexts and answers, then the target's."""
    return [cell.rows(kind, conversations) for cell in (source, target) for kind in VECTORS]
