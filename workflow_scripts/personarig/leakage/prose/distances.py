"""What the cosine checks show, and whether training has any part in it."""

from collections.abc import Iterator
from typing import Any

from personarig.leakage.prose.phrases import DISTANCE_TO, counted, span
from personarig.leakage.reads.cosines import Checks

AS_STRONG = 0.1  # how far the base model's ρ may fall short of the delta's and still account for it


def _from_base(check: dict[str, Any]) -> bool:
    """A delta is the trained minus the base log-prob, so the base model's ρ enters it with the other sign."""
    return check["rho_base"] >= -check["rho"] - AS_STRONG


def cosine_sentences(cosines: Checks, *, misleading: bool) -> Iterator[str]:
    """Those on checks that pass through the base model alone, or else all the others."""
    for prefix, by_cell in cosines.items():
        if checks := [check for check in by_cell.values() if not check["skipped"]]:
            passing = [check for check in checks if check["passes"]]
            if (bool(passing) and all(map(_from_base, passing))) == misleading:
                yield _sentence(f"distance from {DISTANCE_TO[prefix]}", checks, passing)


def _sentence(distance: str, checks: list[dict[str, Any]], passing: list[dict[str, Any]]) -> str:
    rho, base = (span([check[name] for check in passing or checks], "+") for name in ("rho", "rho_base"))
    cells = counted(len(checks), "cell")
    if not passing:
        return f"Leakage is not shown to fall with {distance} (ρ = {rho} in {cells})."
    finding = f"Leakage falls with {distance} in {len(passing)} of {cells} (ρ = {rho})"
    evidence = f"its own log-probs give ρ = {base}"
    explained = sum(map(_from_base, passing))
    if explained == len(passing):
        return (
            f"{finding}, but this cosine correlation belongs to the base model: {evidence}, "
            "and a delta subtracts them."
        )
    return f"{finding}. The base model accounts for that in {explained or 'none'} of them: {evidence}."
