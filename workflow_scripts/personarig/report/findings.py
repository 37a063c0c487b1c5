"""The files in which every study states its result."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not math.isfinite(value) else value


@dataclass(frozen=True)
class Findings:
    statistics: dict[str, Any]  # flat, id -> value; "verdict.label" is always there
    summary: str  # the verdict in plain words
    notes: list[str]  # failed gates and limits, a sentence or two each

    def statistics_json(self) -> str:
        """An undefined statistic is null."""
        return json.dumps({name: _plain(value) for name, value in self.statistics.items()}, indent=1) + "\n"

    def write(self, folder: Path) -> None:
        verdict = {
            "label": self.statistics["verdict.label"],
            "post_hoc": bool(self.statistics.get("verdict.post_hoc")),
            **({"freeze": freeze} if (freeze := self.statistics.get("verdict.freeze")) else {}),
            "summary": self.summary,
            "notes": self.notes,
        }
        (folder / "statistics.json").write_text(self.statistics_json())
        (folder / "verdict.json").write_text(
            json.dumps(verdict, indent=1, ensure_ascii=False) + "\n", "utf-8"
        )
