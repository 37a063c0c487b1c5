"""Could something else make the ordering: tier, closeness, reply length, intruded or unscored items?"""

import math
from dataclasses import asdict

import numpy as np
import pandas as pd

from personarig.stats import ranks
from personarig.transfer.reads.basic import (
    Read,
    complete,
    correlation,
    extent,
    largest_change,
    rank_test,
    total,
)
from personarig.transfer.reads.tables import INTRUSION_SCOPES, TIER_CODES

CALIPER = 1.15  # the longest mean reply over the shortest
TOP_SCORE = 100


def confound_reads(characters: pd.DataFrame) -> dict[str, Read]:
    return {
        **_tiers(characters),
        **_closeness(characters),
        **_length(characters),
        **_intrusion(characters),
        **_unscored(characters),
    }


def with_length(characters: pd.DataFrame) -> list[pd.Series]:
    return complete(characters["axis_score"], characters["recovery"], characters["mean_reply_chars"])


def _tiers(characters: pd.DataFrame) -> dict[str, Read]:
    axis, recovery, code = characters["axis_score"], characters["recovery"], characters["tier_code"]
    by_tier = {tier.lower(): recovery[characters["tier"] == tier] for tier in TIER_CODES}
    grouped = complete(axis, recovery, code)
    return {
        "tier": rank_test(code, recovery)
        | {f"mean_recovery_{tier}": float(values.mean()) for tier, values in by_tier.items()},
        "within_tier": {"rho": ranks.within_group_correlation(*grouped), "p": ranks.within_group_p(*grouped)}
        | {f"rho_{tier}": correlation(axis, values) for tier, values in by_tier.items()},
        "without_tier_d": rank_test(axis, recovery[code > TIER_CODES["D"]]),
    }


def _closeness(characters: pd.DataFrame) -> dict[str, Read]:
    return {
        f"closeness_{kind}": rank_test(characters["axis_score"], characters[f"{kind}_closeness"])
        | {"rho_recovery": correlation(characters[f"{kind}_closeness"], characters["recovery"])}
        for kind in ("context", "answer")
    }


def _length(characters: pd.DataFrame) -> dict[str, Read]:
    axis, recovery, length = with_length(characters)

    def subset(members: pd.Index) -> Read:
        return rank_test(axis[members], recovery) | {
            "members": list(members),
            "rho_length": correlation(axis[members], length),
        }

    return {
        "length_axis": rank_test(characters["axis_score"], characters["mean_reply_chars"]),
        "length_recovery": rank_test(characters["mean_reply_chars"], characters["recovery"]),
        "length_partial": asdict(ranks.partial_test(axis, recovery, length)) | extent(recovery),
        "length_caliper": subset(_caliper(length)),
        "length_iqr": subset(length.index[length.between(*length.quantile([0.25, 0.75]))]),
    }


def _caliper(length: pd.Series) -> pd.Index:
    """The longest run of similar lengths, shortest first. Ties go to the smaller ratio, then the earlier."""
    ordered = length[length > 0].sort_values(kind="stable")
    values, runs = ordered.to_numpy(), []
    for start, shortest in enumerate(values):
        ratios = values[start:] / shortest
        size = int((ratios <= CALIPER).sum())
        runs.append((-size, ratios[size - 1], start, start + size))
    *_, start, stop = min(runs, default=(0, 0, 0, 0))
    return ordered.index[start:stop]


def _intrusion(characters: pd.DataFrame) -> dict[str, Read]:
    axis, recovery, reads = characters["axis_score"], characters["recovery"], {}
    for scope in INTRUSION_SCOPES:
        clean = characters[f"axis_score_clean_{scope}"]
        reads[f"intrusion_{scope}"] = rank_test(clean, recovery) | {
            "items": total(characters[f"items_{scope}_intruded"]),
            "max_shift": largest_change(axis, clean),
        }
    intruded, kept = complete(characters["stories_intruded"], characters["stories_kept"])
    reads["intrusion_capture"] = {
        "rate": float(intruded.sum() / (kept.sum() or math.nan)),
        "rho_axis": correlation(characters["intrusion_rate"], axis),
        "rho_recovery": correlation(characters["intrusion_rate"], recovery),
    }
    return reads


def _unscored(characters: pd.DataFrame) -> dict[str, Read]:
    """How far the correlation could move if each character's unscored items were all 0, or all 100."""
    items, scored = characters["axis_items"], characters["axis_items_scored"]
    unscored, axis = items - scored, characters["axis_score"]
    if unscored.isna().all():
        return {}
    missing = (unscored / items.where(items > 0)).fillna(0)
    low = (axis * (1 - missing)).mask(missing == 1, 0)
    columns = complete(low, low + TOP_SCORE * missing, characters["recovery"])
    extremes = ranks.correlation_extremes(*map(np.asarray, columns))
    return {"unscored": {"items": total(unscored), "characters": total(unscored > 0)} | asdict(extremes)}
