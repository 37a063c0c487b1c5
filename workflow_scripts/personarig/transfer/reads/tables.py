"""Read and check a folder of the transfer study's tidy tables. Only characters.csv must be there.

Recovery is a held-out R² divided by the ceiling. It is NaN wherever that ceiling is below the eligibility
floor, so no statistic or figure can divide by a ceiling that is only noise.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from personarig.transfer.reads.table_files import read_table, require_known
from personarig.transfer.reads.verdict_rules import Rules, read_rules
from personarig.transfer.rungs import RUNGS

TIER_CODES = {"A": 3, "B": 2, "C": 1, "D": 0}
CAP = "cap"
KEPT = "kept"
DRAW_OUTCOMES = ("scored", "refused", "unusable", "lost")
METRICS = {"euclidean": "Euclidean", "cosine": "cosine"}  # in ids, and in words
INTRUSION_SCOPES = ("story", "reply")
REFITS = ("without_intruded", "source_fraction", "reverse")
ERRORS = ("total", "ceiling_error", "transfer_error")
USAGE = ("requests", "input_tokens", "output_tokens", "dollars")

_FIT = ("ceiling_r2", "transfer_r2")
_CHARACTER_NUMBERS = (
    *("axis_score", "axis_items", "axis_items_scored"),
    *(f"draws_{outcome}" for outcome in DRAW_OUTCOMES),
    *("stories_kept", "stories_intruded", "mean_reply_chars"),
    *("fit_rows", "matched_rows", "source_training_rows", "target_training_rows"),
    *_FIT,
    *("recovery_equalised", "identity_bias_r2", "random_operator_r2", "prefix_ceiling_r2"),
    *("context_closeness", "answer_closeness", "retrieval_pool", "retrieval_trials"),
    *(f"hits_{predictor}_{metric}" for predictor in ("own", "transfer", "identity") for metric in METRICS),
    *(f"items_{scope}_intruded" for scope in INTRUSION_SCOPES),
    *(f"axis_score_clean_{scope}" for scope in INTRUSION_SCOPES),
)


@dataclass(frozen=True)
class Tables:
    """Characters come in the order of their lower-case names. What a folder lacks is empty or NaN."""

    rules: Rules
    characters: pd.DataFrame  # characters.csv, with the columns that `_read_characters` derives
    # Recovery, with a row for each character of the panel:
    by_rung: pd.DataFrame
    by_k: pd.DataFrame  # a column per k that all characters share, then "cap" for their largest
    by_fold_seed: pd.DataFrame
    by_block: pd.DataFrame
    by_refit: pd.DataFrame
    inserted: pd.Series | None
    # A row for each conversation, in the order of their ids, and a column for each character of the panel:
    item_scores: pd.DataFrame
    errors: dict[str, pd.DataFrame]  # for each of ERRORS
    # As in their files:
    gates: pd.DataFrame
    rejections: pd.DataFrame
    usage: pd.DataFrame


def read_tables(folder: Path) -> Tables:
    rules = read_rules(folder / "analysis.json")
    floor = rules.eligible_ceiling
    characters = _read_characters(folder / "characters.csv", floor)
    panel = characters.index

    def read(name: str, key: str, numbers: Sequence[str], known: Sequence[str] = ()) -> pd.DataFrame:
        table = read_table(folder / name, ["character", key], numbers)
        require_known(table["character"], panel, folder / name)
        if known:
            require_known(table[key], known, folder / name)
        return table

    def with_recovery(table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(recovery=_recovery(table["transfer_r2"], table["ceiling_r2"], floor))

    def recoveries(name: str, key: str, known: Sequence[str] = ()) -> pd.DataFrame:
        return _widen(with_recovery(read(name, key, _FIT, known)), key).reindex(panel)

    def by_conversation(table: pd.DataFrame, values: str) -> pd.DataFrame:
        wide = table.pivot(index="conversation", columns="character", values=values)
        return wide.reindex(columns=panel).astype(float)

    r2 = _widen(read("rungs.csv", "rung_name", ["r2"], RUNGS), "rung_name", "r2").reindex(panel)
    by_rung = {rung: _recovery(r2[rung], characters["ceiling_r2"], floor) for rung in RUNGS if rung in r2}
    errors = read("errors.csv", "conversation", ERRORS).dropna()
    # These two may name a character whose on-policy cell was excluded.
    inserted = with_recovery(read_table(folder / "inserted.csv", ["character"], _FIT)).set_index("character")
    items = read_table(folder / "items.csv", ["character", "conversation"], ["score"])
    gates = read_table(
        folder / "gates.csv", ["gate", "character"], ["mean_score", "unmasked_mean_score", "items_changed"]
    )
    require_known(gates["gate"], ["flatness", "name_mask"], folder / "gates.csv")
    return Tables(
        rules,
        characters,
        by_rung=pd.DataFrame(by_rung, index=panel),
        by_k=_by_k(with_recovery(read("across_k.csv", "k", _FIT))).reindex(panel),
        by_fold_seed=recoveries("fold_seeds.csv", "fold_seed"),
        by_block=recoveries("layers.csv", "block"),
        by_refit=recoveries("refits.csv", "refit", REFITS),
        inserted=inserted["recovery"].reindex(panel) if inserted.index.isin(panel).any() else None,
        item_scores=by_conversation(items, "score").dropna(how="all"),
        errors={column: by_conversation(errors, column) for column in ERRORS},
        gates=gates,
        rejections=read_table(
            folder / "rejections.csv", ["character", "mode", "outcome"], ["stories"], unique=False
        ).dropna(),
        usage=read_table(folder / "usage.csv", ["job"], USAGE, unique=False),
    )


def is_eligible(ceiling: pd.Series, floor: float) -> pd.Series:
    return (ceiling >= floor) & (ceiling > 0)


def _recovery(r2: pd.Series, ceiling: pd.Series, floor: float) -> pd.Series:
    return r2 / ceiling.where(is_eligible(ceiling, floor))


def _share(part: pd.Series, whole: pd.Series) -> pd.Series:
    return part / whole.where(whole > 0)


def _read_characters(path: Path, floor: float) -> pd.DataFrame:
    text, required = ["name", "tier", "anchor"], ["axis_score", *_FIT]
    table = read_table(path, ["character"], _CHARACTER_NUMBERS, text=text, required=required)
    table["name"] = table["name"].where(table["name"] != "", table["character"])
    table = table.set_index("character").sort_values(
        "name", key=lambda names: names.map(str.lower), kind="stable"
    )
    tier = table["tier"].str.upper()
    anchor = table["anchor"].str.lower().str.replace(r"[.,]0+$", "", regex=True)
    require_known(tier, [*TIER_CODES, ""], path)
    require_known(anchor, ["0", "1", "false", "true", ""], path)
    ceiling, trials = table["ceiling_r2"], table["retrieval_trials"].fillna(table["retrieval_pool"])
    retrieval = {}
    for metric in METRICS:
        for predictor in ("transfer", "identity"):
            hits = table[f"hits_{predictor}_{metric}"]
            retrieval[f"{predictor}_{metric}_accuracy"] = _share(hits, trials)
            retrieval[f"{predictor}_{metric}_recovery"] = _share(hits, table[f"hits_own_{metric}"])
    return table.assign(
        tier=tier,
        anchor=anchor.isin(["1", "true"]),
        tier_code=tier.map(TIER_CODES).astype(float),
        eligible=is_eligible(ceiling, floor),
        recovery=_recovery(table["transfer_r2"], ceiling, floor),
        recovery_equalised=table["recovery_equalised"].where(is_eligible(ceiling, floor)),
        identity_bias_recovery=_recovery(table["identity_bias_r2"], ceiling, floor),
        random_operator_recovery=_recovery(table["random_operator_r2"], ceiling, floor),
        intrusion_rate=_share(table["stories_intruded"], table["stories_kept"]),
        **retrieval,
    )


def _widen(table: pd.DataFrame, column: str, values: str = "recovery") -> pd.DataFrame:
    return table.pivot(index="character", columns=column, values=values).rename(columns=str).astype(float)


def _by_k(table: pd.DataFrame) -> pd.DataFrame:
    """The cap on k follows each character's row count, so the caps are compared with each other."""
    if table.empty:
        return pd.DataFrame()
    caps = table.loc[table.groupby("character")["k"].idxmax()].set_index("character")
    shared = table.groupby("k")["character"].transform("size") == len(caps)
    return (
        _widen(table[shared & (table["k"] < caps["k"].max())], "k")
        .reindex(caps.index)
        .assign(**{CAP: caps["recovery"]})
    )
