"""The headline's test again, on other characters, other fits and other measures of transfer."""

import pandas as pd

from personarig.transfer.reads.basic import (
    Read,
    complete,
    correlation,
    extent,
    fewest,
    largest_change,
    rank_test,
    total,
)
from personarig.transfer.reads.tables import METRICS, Tables, is_eligible


def recount_reads(tables: Tables) -> dict[str, Read]:
    return _other_outcomes(tables) | _retrieval(tables.characters) | _rungs(tables) | _other_fits(tables)


def _other_outcomes(tables: Tables) -> dict[str, Read]:
    characters = tables.characters
    outcomes = {
        "new_characters": characters["recovery"][~characters["anchor"]],
        "raw_r2": characters["transfer_r2"],
        "ceiling": characters["ceiling_r2"],
        "fit_rows": characters["fit_rows"],
        "identity_bias": characters["identity_bias_recovery"],
        "random_operator": characters["random_operator_recovery"],
        "inserted": tables.inserted,
    }
    reads = {name: rank_test(characters["axis_score"], y) for name, y in outcomes.items() if y is not None}
    if len(prefix := characters["prefix_ceiling_r2"].dropna()):
        eligible = total(is_eligible(prefix, tables.rules.eligible_ceiling))
        reads["prefix"] = {"n": len(prefix), "eligible": eligible} | extent(prefix)
    return reads


def _retrieval(characters: pd.DataFrame) -> dict[str, Read]:
    axis, reads = characters["axis_score"], {}
    for metric in METRICS:
        transfer, identity = complete(
            characters[f"hits_transfer_{metric}"], characters[f"hits_identity_{metric}"]
        )
        reads[f"retrieval_{metric}"] = rank_test(axis, characters[f"transfer_{metric}_recovery"]) | {
            "identity_wins": total(identity > transfer),
            "compared": len(identity),
        }
        reads[f"retrieval_identity_{metric}"] = rank_test(axis, characters[f"identity_{metric}_recovery"]) | {
            "rho_raw": correlation(axis, characters[f"identity_{metric}_accuracy"])
        }
    return reads


def _rungs(tables: Tables) -> dict[str, Read]:
    headline = _at_rung(tables, tables.rules.rung)
    return {
        f"rung_{rung}": rank_test(tables.characters["axis_score"], recovery)
        | {"above_headline": int((recovery > headline).sum())}
        for rung, recovery in tables.by_rung.items()
    }


def _at_rung(tables: Tables, rung: str) -> pd.Series:
    """rungs.csv comes first, so that a table rounded otherwise cannot put a rung above itself."""
    headline = tables.characters["recovery"]
    return tables.by_rung.get(rung, headline if rung == tables.rules.rung else headline.iloc[:0])


def _other_fits(tables: Tables) -> dict[str, Read]:
    """Eligibility follows each fit's own ceiling. The equalised fit records none, so takes the main one."""
    characters = tables.characters
    axis, reads = characters["axis_score"], {}
    for name, recovery in tables.by_refit.assign(equalised=characters["recovery_equalised"]).items():
        before = _at_rung(tables, "bias_refit") if name == "source_fraction" else characters["recovery"]
        reads[name] = rank_test(axis, recovery) | {"max_change": largest_change(before, recovery)}
    reads["equalised"]["rows"] = fewest(characters["matched_rows"])
    if "source_fraction" in reads:
        reads["source_fraction"]["fraction"] = tables.rules.source_fraction
    reads |= {f"k_{k}": rank_test(axis, recovery) for k, recovery in tables.by_k.items()}
    reads |= {f"block_{block}": rank_test(axis, recovery) for block, recovery in tables.by_block.items()}
    rhos = pd.Series([correlation(axis, y) for _, y in tables.by_fold_seed.items()], dtype=float)
    if len(rhos):
        reads["fold_seeds"] = {"n": int(rhos.count()), "rho_min": rhos.min(), "rho_max": rhos.max()}
    return reads
