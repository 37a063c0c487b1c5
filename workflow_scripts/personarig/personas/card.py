"""The dataset card, whose header tells `datasets.load_dataset` where each part's splits are."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import yaml

from personarig.personas.counts import FATES, SPLITS, Counts
from personarig.personas.joined_pairs import has_documents
from personarig.personas.shards import shards_of

if TYPE_CHECKING:
    from personarig.settings import Settings

RULES = """\
Each row holds `pair_id`, `domain`, `persona` (null in the plain parts) and `messages`, which is a question
and its answer. Open a part with `datasets.load_dataset(folder, part)`. A split with no rows has no file.

- A persona is asked by its name, which replaces the costume word at the start of a word and keeps its
  letter case. It takes the costume answer, with the same replacement, in some domains, and the plain answer
  in the others.
- A training pair is in its domain's plain part and under one persona: the SHA-256 of its `pair_id`, modulo
  the number of personas, says which.
- Validation (`shard_09999`) is not partitioned: every part of a domain holds the same pairs.
- The plain parts are filtered too, so they differ from any parts of the same name in the source."""
DOCUMENTS = """
- `text` is the whole document, or null where the source held separate turns. A persona's row is the costume
  document with the word replaced in its turns, and with the plain answer put in where the persona takes that.
  No other byte differs."""


def write_card(settings: Settings, counts: Counts, folder: Path) -> None:
    pairs = settings.personas.pairs
    parts = [[part.name, part.persona or "none", part.answer, *part.rows.values()] for part in counts.parts]
    fates = [
        [FATES[fate], *(of_domain[fate] for of_domain in counts.fates.values())]
        for fate in counts.possible_fates
    ]
    rejected = " Rejected rewrites are in `rejected.parquet`." if counts.rewritten else ""
    blocks = [
        f"---\n{yaml.safe_dump({'configs': _configs(counts, folder)}, sort_keys=False)}---",
        f"# Named personas in one costume: {settings.personas.costume}",
        RULES + (DOCUMENTS if pairs.source is not None and has_documents(pairs) else ""),
        "## Where the text came from",
        _origin(settings),
        "## Parts",
        _table(["part", "persona", "answer", *SPLITS], parts),
        "## What became of the pairs",
        _table(["fate", *counts.fates], fates),
        f"`dropped.parquet` holds each filtered pair, with the first filter that caught it.{rejected}",
        "## Checks",
        f"Training pairs whose question is also in validation: {counts.overlap} (see `overlap.parquet`).",
        _table(["name", "source pairs that already held it"], counts.names.items()),
    ]
    (folder / "README.md").write_text("\n\n".join(blocks) + "\n", "utf-8")


def _configs(counts: Counts, folder: Path) -> list[dict[str, object]]:
    configs: list[dict[str, object]] = []
    for part in counts.parts:
        data_files = [
            {"split": split, "path": [f"{part.name}/{shard.name}" for shard in shards]}
            for split in SPLITS
            if (shards := shards_of(folder / part.name, split))
        ]
        if data_files:
            configs.append({"config_name": part.name, "data_files": data_files})
    return configs


def _origin(settings: Settings) -> str:
    pairs = settings.personas.pairs
    if pairs.source is not None:
        return (
            f"The pairs came ready-made from {_source(pairs.source, pairs.credit)} No text was generated "
            "here. See the source for its licence, and for whether a model wrote the costume answers."
        )
    model = "a local model" if isinstance(settings.model, Path) else f"`{settings.model}`"
    sources = "\n".join(f"- `{each.name}`: {_source(each.source, each.credit)}" for each in pairs.domains)
    return (
        f"The plain questions and answers keep the licences of their sources.\n\n{sources}\n\n"
        f"The costume answers are model-written: {model} rewrote the plain ones. Only the automatic checks "
        "below were applied, so a rewrite may be wrong or out of costume. Code added the costume requests."
    )


def _source(source: Path | str, credit: str | None) -> str:
    place = "local files" if isinstance(source, Path) else f"the Hub dataset `{source}`"
    return f"{place}. {credit or ''}".strip()


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in lines)
