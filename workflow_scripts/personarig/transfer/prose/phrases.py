"""How the verdict and the figures put numbers and names into words."""

import math

from personarig.transfer.reads.basic import Statistics
from personarig.transfer.reads.gates import Gate
from personarig.transfer.reads.verdict_rules import Rules


def format_p(p: float) -> str:
    return f"{p:.4f}" if p < 0.1 else f"{p:.2f}"


def describe_rho(rho: float) -> str:
    return "ρ undefined" if math.isnan(rho) else f"ρ = {rho:.2f}"


def describe_test(statistics: Statistics, read: str) -> str:
    n, rho, p = (statistics[f"{read}.{field}"] for field in ("n", "rho", "p"))
    return f"n = {n}, {describe_rho(rho)}" + ("" if math.isnan(p) else f", p = {format_p(p)}")


def describe_failure(gate: Gate) -> str:
    digits = 3 if f"{gate.value:.3g}" != f"{gate.bar:.3g}" else 9  # a near miss must not read as a tie
    rounded = round(gate.value, 12) + 0.0  # a correlation of exactly 0 comes out as ±1e-17
    value = "undefined, as the scores do not vary," if math.isnan(rounded) else f"{rounded:.{digits}g}"
    return f"is {value} and must be {gate.needs} {gate.bar:.{digits}g}"


def high_scorers(rules: Rules) -> str:
    """A supplied axis may measure anything."""
    return "characters judged more AI-like" if rules.judged else "characters higher on the supplied axis"


def known(statistics: Statistics, name: str) -> bool:
    value = statistics.get(name)
    return value is not None and not math.isnan(value)
