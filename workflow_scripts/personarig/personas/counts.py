"""What a build counted. The card, the verdict and the figure are made from this alone."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

SPLITS = ("train", "validation")
REJECTIONS = {
    "cut_off": "rewrite cut off",
    "empty": "rewrite empty",
    "unchanged": "rewrite unchanged",
    "lost_number": "rewrite lost the final number",
}
FILTERS = {
    "request_lacks_word": "costume question lacks the word",
    "word_in_question": "word in the plain question",
    "word_in_answer": "word in the plain answer",
    "blank_text": "blank question or answer",
}
FATES = {**REJECTIONS, **FILTERS, "kept": "kept"}


@dataclass
class PartCount:
    name: str
    domain: str
    persona: str | None
    answer: str  # "costume" or "plain"
    rows: dict[str, int]  # by split


@dataclass
class Counts:
    rewritten: bool  # the pairs were made by the model, and not supplied
    fates: dict[str, dict[str, int]] = field(default_factory=dict)  # domain -> fate -> pairs
    names: dict[str, int] = field(default_factory=dict)  # persona -> pairs that already held its name
    parts: list[PartCount] = field(default_factory=list)
    overlap: int = 0  # training pairs whose question is also in validation

    @property
    def possible_fates(self) -> list[str]:
        return [fate for fate in FATES if self.rewritten or fate not in REJECTIONS]

    def total(self, *fates: str) -> int:
        return sum(of_domain[fate] for of_domain in self.fates.values() for fate in fates)

    def losses(self) -> str:
        lost = [fate for fate in FATES if fate != "kept" and self.total(fate)]
        return "; ".join(f"{FATES[fate]}: {self.total(fate):,}" for fate in lost) or "none"

    def write(self, folder: Path) -> None:
        (folder / "counts.json").write_text(json.dumps(asdict(self), indent=1) + "\n")

    @classmethod
    def read(cls, folder: Path) -> Self:
        saved = json.loads((folder / "counts.json").read_bytes())
        return cls(**{**saved, "parts": [PartCount(**part) for part in saved["parts"]]})
