"""Stage: each validation pair under every persona's name, under the unseen name, and plain.

All of them get the same two answers. Where the costume answer holds a persona's name, the costume word is
put back. Otherwise the names would be compared on different tokens, and one could be copied."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from personarig.errors import UserError
from personarig.personas.counts import Counts, PartCount
from personarig.personas.register.dataset import PLAIN, pair_ids, read_turns
from personarig.personas.register.names import holds_name, rename
from personarig.sources.order import seeded_order

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job


def _questions(settings: Settings, dataset: Path, parts: Sequence[PartCount]) -> pd.DataFrame:
    """Of one domain. `policy` is costume or plain for a persona, and none otherwise."""
    experiment = settings.personas.experiment
    by_name = {part.persona or PLAIN: part for part in parts}
    ids = seeded_order(pair_ids(dataset / by_name[PLAIN].name, "validation"), 0)[
        : experiment.validation_pairs
    ]
    turns = {name: read_turns(dataset / part.name, "validation", ids) for name, part in by_name.items()}
    plain = turns.pop(PLAIN)
    wearer = next(name for name in turns if by_name[name].answer == "costume")
    unseen = rename(turns[wearer]["question"], wearer, experiment.unseen_name)
    asked = [
        *((name, "persona", by_name[name].answer, table["question"]) for name, table in turns.items()),
        (experiment.unseen_name, "unseen", "none", unseen),
        (PLAIN, "plain", "none", plain["question"]),
    ]
    texts = plain["question"] + "\n" + plain["answer"]
    pairs = plain[["pair_id"]].assign(
        domain=parts[0].domain,
        plain_answer=plain["answer"],
        costume_answer=rename(turns[wearer]["answer"], wearer, settings.personas.costume),
        word_restored=holds_name(turns[wearer]["answer"], wearer),
        # Such a pair would put a name where none was asked for.
        left_out=np.any([holds_name(texts, name) for name in (*turns, experiment.unseen_name)], axis=0),
    )
    return pd.concat(
        pairs.assign(name=name, kind=kind, policy=policy, question=questions)
        for name, kind, policy, questions in asked
    )


def _refuse_a_seen_name(name: str, job: Job) -> None:
    for folder in job.group("rows").values():
        rows = pd.read_parquet(folder / "rows.parquet")
        if any(seen := holds_name(rows["question"] + "\n" + rows["answer"], name)):
            raise UserError(
                f"personas.experiment.unseen_name: {name} is in the training text, as in the pair "
                f"'{rows['pair_id'][seen].iloc[0]}'. Choose a rarer name."
            )


def register_questions(settings: Settings, job: Job) -> None:
    dataset = job.inputs["dataset"]
    _refuse_a_seen_name(settings.personas.experiment.unseen_name, job)
    counts, tables, skipped = Counts.read(dataset), [], {}
    for domain in counts.fates:
        parts = [part for part in counts.parts if part.domain == domain]
        if not any(part.rows["validation"] for part in parts):
            skipped[domain] = "it has no validation pair"
        elif all(part.answer == "plain" for part in parts):
            skipped[domain] = "no persona takes its costume answers, so the dataset holds none"
        elif (table := _questions(settings, dataset, parts))["left_out"].all():
            skipped[domain] = "the plain text of all its validation pairs holds one of the names"
        else:
            tables.append(table)
    if not tables:
        reasons = "; ".join(f"{domain}: {reason}" for domain, reason in skipped.items())
        raise UserError(
            f"The register experiment has nothing to score ({reasons}), so nothing was trained. Change "
            "personas.pairs or personas.cast, or set personas.experiment.enabled false."
        )
    table = pd.concat(tables, ignore_index=True)
    kept, pairs = table[~table["left_out"]], table.drop_duplicates("pair_id")
    kept.drop(columns=["left_out", "word_restored"]).to_parquet(job.out / "questions.parquet", index=False)
    summary = {
        "pairs": kept["pair_id"].nunique(),
        "naming": int(pairs["left_out"].sum()),
        "word_restored": int((pairs["word_restored"] & ~pairs["left_out"]).sum()),
        "overlap": counts.overlap,
        "skipped": skipped,
    }
    (job.out / "questions.json").write_text(json.dumps(summary, indent=1) + "\n")
