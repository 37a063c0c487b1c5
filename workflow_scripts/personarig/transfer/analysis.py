"""The transfer study's statistics and verdict, from its tidy tables alone.

The headline is the rank correlation of the axis with recovery, over eligible characters. Positive means that
the more AI-like characters reuse more of the Assistant's map. An id is `<read>.<field>`.
"""

from pathlib import Path
from typing import Any

import pandas as pd

from personarig.report.findings import Findings
from personarig.stats.ranks import jackknife_se
from personarig.transfer.prose.caveats import caveats
from personarig.transfer.prose.summary import verdict
from personarig.transfer.reads.basic import Read, complete, fewest, rank_test, total
from personarig.transfer.reads.confounds import confound_reads
from personarig.transfer.reads.gates import Gate, check_gates, failed, masked_items
from personarig.transfer.reads.intervals import interval_reads
from personarig.transfer.reads.recounts import recount_reads
from personarig.transfer.reads.shuffled_axis import shuffled_axis_reads
from personarig.transfer.reads.tables import DRAW_OUTCOMES, KEPT, USAGE, Tables, read_tables
from personarig.transfer.reads.verdict_rules import verdict_label


def analyze(folder: Path) -> Findings:
    tables = read_tables(folder)
    gates = check_gates(tables)
    statistics = compute_statistics(tables, gates)
    return Findings(statistics, verdict(statistics, tables, gates), caveats(statistics, tables, gates))


def compute_statistics(tables: Tables, gates: list[Gate]) -> dict[str, Any]:
    characters, rules = tables.characters, tables.rules
    headline = rank_test(characters["axis_score"], characters["recovery"])
    label = verdict_label(
        headline["n"], headline["rho"], headline["p"], gate_failed=bool(failed(gates)), rules=rules
    )
    reads: dict[str, Read] = {
        "verdict": {
            "label": label,
            "post_hoc": bool(rules.earlier_freezes),
            "rung": rules.rung,
            "block": rules.block,
            "freeze": rules.freeze,
        },
        "panel": {"characters": len(characters), "eligible": int(characters["eligible"].sum())},
        "headline": headline,
        "jackknife": _jackknife(characters, headline["rho"]),
        "gate": _gate_read(gates) | {"mask_items_changed": masked_items(tables)},
        **interval_reads(tables),
        **shuffled_axis_reads(tables),
        **recount_reads(tables),
        **confound_reads(characters),
        **_counts(tables),
    }
    return {f"{name}.{field}": value for name, read in reads.items() for field, value in read.items()}


def _jackknife(characters: pd.DataFrame, rho: float) -> Read:
    se = jackknife_se(*complete(characters["axis_score"], characters["recovery"]))
    return {"se": se, "low": rho - 1.96 * se, "high": rho + 1.96 * se}


def _gate_read(gates: list[Gate]) -> Read:
    read: Read = {}
    for gate in gates:
        read |= {gate.name: gate.value, f"{gate.name}_status": gate.status}
    return read


def _counts(tables: Tables) -> dict[str, Read]:
    characters, usage = tables.characters, tables.usage
    stories, kept = tables.rejections["stories"], tables.rejections["outcome"] == KEPT
    return {
        "training_rows": {
            f"{side}_min": fewest(characters[f"{side}_training_rows"]) for side in ("source", "target")
        },
        "stories": {"kept": total(stories * kept), "rejected": total(stories * ~kept)},
        "draws": {outcome: total(characters[f"draws_{outcome}"]) for outcome in DRAW_OUTCOMES},
        "judge": {column: total(usage[column]) for column in USAGE if column != "dollars"}
        # One job with no price leaves the total unknown.
        | {"dollars": float(usage["dollars"].sum(skipna=False, min_count=1))},
    }
