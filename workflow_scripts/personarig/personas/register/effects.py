"""Preference for the register: (costume − plain answer) in mean log-probability per token, trained − base.

Positive means that training moved the model towards the costume. An effect is a value for each pair,
averaged over seeds, then over each domain's pairs, and then over domains with equal weight."""

import numpy as np
import pandas as pd

from personarig.errors import UserError
from personarig.stats.bootstrap import mean_interval

CELL = ["arm", "domain", "name", "kind", "policy"]
PAIR = ["arm", "seed", "domain", "pair_id"]
EFFECT_COLUMNS = ["arm", "effect", "domain", "seed", "value", "low", "high", "pairs"]
IN_REGISTER_ABOVE = 50


def preferences(scores: pd.DataFrame) -> pd.DataFrame:
    """From every model's scores to a row for each adapter, pair and name."""
    is_base = scores["arm"] == "base"
    base = scores[is_base].set_index(["pair_id", "name"])[["costume", "plain"]].add_prefix("base_")
    table = scores[~is_base].join(base, on=["pair_id", "name"], validate="m:1").reset_index(drop=True)
    shifts = table[["costume", "plain"]].to_numpy(float) - table[base.columns].to_numpy(float)
    if not np.isfinite(shifts).all():
        raise UserError("Some scores are not finite. Lower personas.experiment.train.learning_rate.")
    moved = table.assign(moved=shifts.any(axis=1)).groupby(["arm", "seed"])["moved"].any()
    for arm, seed in moved.index[~moved]:
        raise UserError(
            f"The {arm} adapter of seed {seed} scores exactly as the base model does, so its training had no "
            "effect. Raise personas.experiment.epochs or its train.learning_rate."
        )
    return table.assign(preference=shifts[:, 0] - shifts[:, 1])


def pair_effects(table: pd.DataFrame) -> pd.DataFrame:
    """A column for each effect. `condition_kept` is undefined in a domain with only one policy."""

    def mean_where(column: str, value: str) -> pd.Series:
        return table["preference"].where(table[column] == value).groupby([table[key] for key in PAIR]).mean()

    columns = {
        "condition_kept": mean_where("policy", "costume") - mean_where("policy", "plain"),
        "general_drift": mean_where("kind", "plain"),
        "under_names": mean_where("kind", "persona"),
        "unseen_name": mean_where("kind", "unseen"),
    }
    return pd.DataFrame(columns).reset_index()


def _estimate(rows: pd.DataFrame, draws: int) -> tuple[float, float, float, int]:
    by_pair = rows.groupby(["domain", "pair_id"])["value"].mean()
    domains = [pairs.to_numpy() for _, pairs in by_pair.groupby("domain")]
    return (
        float(np.mean([pairs.mean() for pairs in domains])),
        *mean_interval(*domains, draws=draws),
        len(by_pair),
    )


def effects(table: pd.DataFrame, draws: int, min_pairs: int) -> pd.DataFrame:
    """Each effect of each arm: over all, in each domain, and for each seed. A null stands for all."""
    enough = table[table.groupby("domain")["pair_id"].transform("nunique") >= min_pairs]
    long = pair_effects(enough).melt(PAIR, var_name="effect").dropna()
    found = []
    for (arm, effect), rows in long.groupby(["arm", "effect"]):
        found.append((arm, effect, None, None, *_estimate(rows, draws)))
        found += [(arm, effect, name, None, *_estimate(own, draws)) for name, own in rows.groupby("domain")]
        found += [(arm, effect, None, seed, *_estimate(own, draws)) for seed, own in rows.groupby("seed")]
    return pd.DataFrame(found, columns=EFFECT_COLUMNS).astype({"domain": "string", "seed": "Int64"})


def cell_means(table: pd.DataFrame) -> pd.DataFrame:
    groups = table.groupby(CELL, sort=False)
    return groups.agg(preference=("preference", "mean"), pairs=("pair_id", "nunique")).reset_index()


def register_rates(ratings: pd.DataFrame) -> pd.DataFrame:
    """Seeds are pooled. A draw that failed is counted by its outcome, and is in no rate."""
    outcomes = {name: ratings["outcome"] == name for name in ("scored", "refused", "unusable", "lost")}
    counted = ratings[[*CELL, "capped"]].assign(**outcomes, in_register=ratings["score"] > IN_REGISTER_ABOVE)
    rates = counted.groupby(CELL, sort=False).sum().reset_index()
    return rates.assign(rate=rates["in_register"] / rates["scored"])
