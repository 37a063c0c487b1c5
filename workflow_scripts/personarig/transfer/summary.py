"""The transfer study's verdict and its limits, in plain sentences made from the statistics."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from personarig.transfer.gates import FEWEST_MASKED_ITEMS, Gate, failed
from personarig.transfer.rungs import RUNGS
from personarig.transfer.tables import TIER_CODES, Tables

Statistics = Mapping[str, Any]


def describe_test(statistics: Statistics, read: str) -> str:
    n, rho, p = (statistics[f"{read}.{field}"] for field in ("n", "rho", "p"))
    return f"n = {n}, ρ undefined" if math.isnan(rho) else f"n = {n}, ρ = {rho:.2f}, p = {format_p(p)}"


def describe_failure(gate: Gate) -> str:
    digits = 3 if f"{gate.value:.3g}" != f"{gate.bar:.3g}" else 9  # a near miss must not read as a tie
    value = "undefined, as the scores do not vary," if math.isnan(gate.value) else f"{gate.value:.{digits}g}"
    return f"is {value} and must be {gate.needs} {gate.bar:.{digits}g}"


def format_p(p: float) -> str:
    return f"{p:.4f}" if p < 0.1 else f"{p:.2f}"


def verdict(statistics: Statistics, tables: Tables, gates: list[Gate]) -> str:
    sentences = [f"The {g.name} gate failed: {g.meaning} {describe_failure(g)}." for g in failed(gates)]
    sentences += [_conclusion(statistics, tables), _headline(statistics)]
    if means := _tier_means(statistics):
        sentences.append(f"Mean recovery by tier, which needs no judge: {means}.")
        sentences.append(f"For recovery against tier, {describe_test(statistics, 'tier')}.")
    return " ".join(sentences)


def limits(statistics: Statistics, tables: Tables, gates: list[Gate]) -> list[str]:
    return [
        *_left_out(tables),
        *_simpler_accounts(statistics, tables),
        *_sensitivity(statistics, tables),
        *_unchecked(statistics, gates),
        *tables.rules.notes,
    ]


def _listed(names: Iterable[str]) -> str:
    *rest, last = names
    return f"{', '.join(rest)} and {last}" if rest else last


def _conclusion(statistics: Statistics, tables: Tables) -> str:
    return {
        "instrument_suspect": "The AI-likeness axis therefore cannot be trusted, and no claim rests on it.",
        "bounded_no_statistic": "There is no test: it takes two eligible characters with an axis score.",
        "bounded_small_panel": (
            f"The panel is too small for a claim, which takes {tables.rules.min_panel} eligible characters."
        ),
        "established": (
            "On this panel and these conversations, characters judged more AI-like reuse more of the "
            "Assistant's map."
        ),
        "bounded": "This run does not show that more AI-like characters reuse more of the Assistant's map.",
    }[statistics["verdict.label"]]


def _headline(statistics: Statistics) -> str:
    count, eligible = statistics["panel.characters"], statistics["panel.eligible"]
    if not count:
        return "No character was fitted."
    opening = (
        f"{eligible} of {count} character{'s' * (count != 1)} {'is' if eligible == 1 else 'are'} eligible"
    )
    if statistics["headline.n"] < 2:
        return f"{opening}."
    return f"{opening}; for recovery against the axis, {describe_test(statistics, 'headline')}."


def _tier_means(statistics: Statistics) -> str:
    means = {tier: statistics[f"tier.mean_recovery_{tier.lower()}"] for tier in TIER_CODES}
    return ", ".join(f"{tier} {mean:.2f}" for tier, mean in means.items() if not math.isnan(mean))


def _left_out(tables: Tables) -> Iterator[str]:
    characters = tables.characters
    if len(names := characters["name"][~characters["eligible"]]):
        yield (
            f"Not eligible, with a ceiling below {tables.rules.eligible_ceiling:g}, and so left out of every "
            f"statistic of recovery: {_listed(names)}. More conversations usually raise ceilings."
        )
    if len(names := characters["name"][characters["axis_score"].isna()]):
        yield f"With no axis score, and so left out of every test of the axis: {_listed(names)}."


def _simpler_accounts(statistics: Statistics, tables: Tables) -> Iterator[str]:
    rho = statistics["headline.rho"]
    rivals = {
        "Tier": statistics["tier.rho"],
        "Closeness of a character's mean context to the Assistant's": statistics[
            "closeness_context.rho_recovery"
        ],
        "Closeness of a character's mean answer to the Assistant's": statistics[
            "closeness_answer.rho_recovery"
        ],
    }
    for rival, rival_rho in rivals.items():
        if rival_rho > 0 and rival_rho >= rho:
            comparison = f"ρ = {rival_rho:.2f} against {rho:.2f}"
            yield f"{rival} orders recovery at least as well as the axis does ({comparison})."
    if (p := statistics["within_tier.p"]) > tables.rules.alpha:
        yield f"Within tiers the axis adds nothing detectable (p = {format_p(p)})."


def _sensitivity(statistics: Statistics, tables: Tables) -> Iterator[str]:
    def misses(read: str) -> bool:
        return statistics[f"{read}.p"] > tables.rules.alpha

    if statistics["verdict.label"] == "established":
        if rungs := [rung for rung in RUNGS if misses(f"rung_{rung}")]:
            yield f"The ordering depends on the rung: it is not significant at {_listed(rungs)}."
        if ks := [k for k in tables.by_k if misses(f"k_{k}")]:
            yield f"The ordering depends on the components kept: it is not significant at k = {_listed(ks)}."
    if (seeds := statistics.get("fold_seeds.n", 0)) > 1:
        low, high = statistics["fold_seeds.rho_min"], statistics["fold_seeds.rho_max"]
        yield f"Over {seeds} fold seeds, ρ runs from {low:.2f} to {high:.2f}. The verdict uses the first."


def _unchecked(statistics: Statistics, gates: list[Gate]) -> Iterator[str]:
    if names := [gate.name for gate in gates if gate.status == "not_applicable"]:
        yield f"Gates that do not apply, for want of data, and so fail nothing: {_listed(names)}."
    changed = statistics["gate.mask_items_changed"]
    if changed is not None and changed < FEWEST_MASKED_ITEMS:
        yield f"The name-mask gates are uninformative: masking changed only {changed} of their items."
