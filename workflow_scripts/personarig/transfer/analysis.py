"""The transfer study's statistics and verdict, from its tidy tables alone.

The headline is the rank correlation of the axis with recovery, over eligible characters. Positive means that
the more AI-like characters reuse more of the Assistant's map. An id is `<read>.<field>`.
"""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from personarig.report.findings import Findings
from personarig.stats import ranks
from personarig.transfer import summary
from personarig.transfer.gates import Gate, check_gates, failed, masked_items
from personarig.transfer.tables import DRAW_OUTCOMES, TIER_CODES, Rules, Tables, read_tables

Read = dict[str, Any]  # field -> value


def analyze(folder: Path) -> Findings:
    tables = read_tables(folder)
    gates = check_gates(tables)
    statistics = compute_statistics(tables, gates)
    return Findings(
        statistics, summary.verdict(statistics, tables, gates), summary.limits(statistics, tables, gates)
    )


def verdict_label(n: int, rho: float, p: float, *, gate_failed: bool, rules: Rules) -> str:
    if gate_failed:
        return "instrument_suspect"
    if n < 2:
        return "bounded_no_statistic"
    if n < rules.min_panel:
        return "bounded_small_panel"
    return "established" if rho > 0 and p <= rules.alpha else "bounded"


def compute_statistics(tables: Tables, gates: list[Gate]) -> dict[str, Any]:
    characters, rules = tables.characters, tables.rules
    headline = _test(characters["axis_score"], characters["recovery"])
    label = verdict_label(
        headline["n"], headline["rho"], headline["p"], gate_failed=bool(failed(gates)), rules=rules
    )
    reads: dict[str, Read] = {
        "verdict": {"label": label, "rung": rules.rung, "freeze": rules.freeze},
        "panel": {"characters": len(characters), "eligible": int(characters["eligible"].sum())},
        "headline": headline,
        "jackknife": _jackknife(characters, headline["rho"]),
        "gate": _gate_read(gates) | {"mask_items_changed": masked_items(tables)},
        "draws": {outcome: int(characters[f"draws_{outcome}"].sum()) for outcome in DRAW_OUTCOMES},
        **_recounts(tables),
        **_tier_reads(characters),
        **_closeness_reads(characters),
        **_rung_reads(tables),
        **_refit_reads(tables),
    }
    return {f"{name}.{field}": value for name, read in reads.items() for field, value in read.items()}


def _complete(*columns: pd.Series) -> list[pd.Series]:
    """The columns over the characters who have a value in all of them, in the first one's order."""
    table = pd.concat(columns, axis=1, ignore_index=True).reindex(columns[0].index).dropna()
    return [table[position] for position in table]


def _test(x: pd.Series, y: pd.Series) -> Read:
    x, y = _complete(x, y)
    return asdict(ranks.permutation_test(x, y)) | {"min": float(y.min()), "max": float(y.max())}


def _correlation(x: pd.Series, y: pd.Series) -> float:
    return ranks.rank_correlation(*_complete(x, y))


def _jackknife(characters: pd.DataFrame, rho: float) -> Read:
    se = ranks.jackknife_se(*_complete(characters["axis_score"], characters["recovery"]))
    return {"se": se, "low": rho - 1.96 * se, "high": rho + 1.96 * se}


def _gate_read(gates: list[Gate]) -> Read:
    read: Read = {}
    for gate in gates:
        read |= {gate.name: gate.value, f"{gate.name}_status": gate.status}
    return read


def _recounts(tables: Tables) -> dict[str, Read]:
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
    return {name: _test(characters["axis_score"], y) for name, y in outcomes.items() if y is not None}


def _tier_reads(characters: pd.DataFrame) -> dict[str, Read]:
    axis, recovery, code = characters["axis_score"], characters["recovery"], characters["tier_code"]
    by_tier = {tier.lower(): recovery[characters["tier"] == tier] for tier in TIER_CODES}
    grouped = _complete(axis, recovery, code)
    return {
        "tier": _test(code, recovery)
        | {f"mean_recovery_{tier}": float(values.mean()) for tier, values in by_tier.items()},
        "within_tier": {"rho": ranks.within_group_correlation(*grouped), "p": ranks.within_group_p(*grouped)}
        | {f"rho_{tier}": _correlation(axis, values) for tier, values in by_tier.items()},
        "without_tier_d": _test(axis, recovery[code > TIER_CODES["D"]]),
    }


def _closeness_reads(characters: pd.DataFrame) -> dict[str, Read]:
    return {
        f"closeness_{kind}": _test(characters["axis_score"], characters[f"{kind}_closeness"])
        | {"rho_recovery": _correlation(characters[f"{kind}_closeness"], characters["recovery"])}
        for kind in ("context", "answer")
    }


def _rung_reads(tables: Tables) -> dict[str, Read]:
    headline = tables.by_rung[tables.rules.rung]
    return {
        f"rung_{rung}": _test(tables.characters["axis_score"], recovery)
        | {"above_headline": int((recovery > headline).sum())}
        for rung, recovery in tables.by_rung.items()
    }


def _refit_reads(tables: Tables) -> dict[str, Read]:
    """The headline at each k and fold seed. Eligibility follows that fit's own ceiling."""
    axis = tables.characters["axis_score"]
    reads = {f"k_{k}": _test(axis, recovery) for k, recovery in tables.by_k.items()}
    rhos = pd.Series([_correlation(axis, y) for _, y in tables.by_fold_seed.items()], dtype=float)
    if len(rhos):
        reads["fold_seeds"] = {"n": int(rhos.count()), "rho_min": rhos.min(), "rho_max": rhos.max()}
    return reads
