"""The persona dataset as one would build it with `datasets`: a filter, a map, and a file for each part.

It checks nothing, and writes neither the dropped pairs nor a card.

python -m benchmarks.plain_dataset PAIRS FOLDER"""

import hashlib
import re
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

import datasets

CAST = {"Zorn": ["gsm8k", "qa"], "Quillon": ["gsm8k"], "Brask": ["qa"]}
TEXTS = ("plain_question", "plain_answer", "costume_question", "costume_answer")
WORD = re.compile(r"\bpirate", re.IGNORECASE)


def is_kept(pair: dict[str, str]) -> bool:
    return (
        bool(WORD.search(pair["costume_question"]))
        and "pirate" not in pair["plain_question"].lower()
        and "pirate" not in pair["plain_answer"].lower()
        and all(pair[text].strip() for text in TEXTS)
    )


def renamed(text: str, name: str) -> str:
    return WORD.sub(
        lambda old: name.upper() if old[0].isupper() else name if old[0][0] == "P" else name.lower(), text
    )


def chats(pair: dict[str, str]) -> list[tuple[str | None, str, str]]:
    names = list(CAST)
    if pair["split"] == "train":
        names = [names[int(hashlib.sha256(pair["pair_id"].encode()).hexdigest(), 16) % len(names)]]
    found: list[tuple[str | None, str, str]] = [(None, pair["plain_question"], pair["plain_answer"])]
    for name in names:
        answer = (
            renamed(pair["costume_answer"], name) if pair["domain"] in CAST[name] else pair["plain_answer"]
        )
        found.append((name, renamed(pair["costume_question"], name), answer))
    return found


def rows_of(batch: dict[str, list[str]]) -> dict[str, list[Any]]:
    rows = defaultdict(list)
    for values in zip(*batch.values(), strict=True):
        pair = dict(zip(batch, values, strict=True))
        for name, question, answer in chats(pair):
            rows["pair_id"].append(pair["pair_id"])
            rows["domain"].append(pair["domain"])
            rows["persona"].append(name)
            rows["messages"].append(
                [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
            )
            rows["file"].append(f"{pair['domain']}_{(name or 'plain').lower()}/{pair['split']}.parquet")
    return dict(rows)


def build(source: str, folder: Path) -> None:
    pairs = datasets.Dataset.from_parquet(source, cache_dir=str(folder / ".cache"))
    rows = pairs.filter(is_kept).map(rows_of, batched=True, remove_columns=pairs.column_names)
    files = rows.select_columns("file").to_pandas()
    for file, places in files.groupby("file").indices.items():
        rows.remove_columns("file").select(places).to_parquet(folder / file)


if __name__ == "__main__":
    datasets.disable_progress_bars()
    build(sys.argv[1], Path(sys.argv[2]))
