"""Each failed gate: what it found, and the setting to change."""

from collections.abc import Callable, Iterator

import numpy as np

from personarig.leakage.prose.phrases import cell_names, number, runs, span, where
from personarig.leakage.reads.criteria import END, STRENGTH
from personarig.leakage.reads.gates import SPREAD_PASS, SPREAD_WARNING, WIDEST_BLEND, blend_gap, grid_spread
from personarig.leakage.reads.readings import HEADROOM, Reading
from personarig.leakage.reads.sweep import LOGPROB, Sweep
from personarig.wording import listed

RATE, TARGET = "leakage.train.learning_rate", "leakage.default.strength.target"


def budget(sweep: Sweep) -> str:
    return "leakage.default.steps" if sweep.criteria.recipe == "default" else "leakage.published.epochs"


def failure_notes(sweep: Sweep, readings: list[Reading]) -> Iterator[str]:
    on_logprob = [reading for reading in readings if reading.measure == LOGPROB]
    yield from _target(sweep)
    yield from _implant(sweep, [reading for reading in on_logprob if reading.view.at != STRENGTH])
    yield from _saturation(sweep, on_logprob)
    yield from _undecided(sweep, readings[0])
    if sweep.criteria.recipe == "published":
        yield from _spread(sweep)


def _also(sweep: Sweep, others: list[Reading], failed: Callable[[Reading], np.ndarray]) -> str:
    if len(others) > 3:
        return f" It also fails in {len(others)} other readings."
    places = [f"{where(sweep, own.view)} ({failed(own).sum()} of {failed(own).size})" for own in others]
    return f" It also fails {listed(places)}." if places else ""


def _target(sweep: Sweep) -> Iterator[str]:
    strength, target = sweep.strength, sweep.criteria.target
    if strength is None or target is None:
        return
    if (short := ~strength.reached).any():
        yield (
            f"The implant gate fails at matched strength in {runs(sweep, short)}: the source had not gained "
            f"{target:g} nats when training ended. Raise {budget(sweep)} or {RATE}, or lower {TARGET}."
        )
    gap = blend_gap(strength, target)
    if (wide := gap > WIDEST_BLEND).any():
        yield (
            f"Matched strength is rough in {runs(sweep, wide)}: a blended step lies {span(gap[wide])} nats "
            f"from the target of {target:g}, where at most {WIDEST_BLEND} is safe. Lower {RATE}."
        )


def _implant(sweep: Sweep, readings: list[Reading]) -> Iterator[str]:
    if failing := [reading for reading in readings if not reading.gates.implanted.all()]:
        first, weak = failing[0], ~failing[0].gates.implanted
        early = all(reading.view.at != END for reading in failing)
        yield (
            f"The implant gate fails {where(sweep, first.view)} in {runs(sweep, weak)}: the source gained "
            f"{span(first.gates.source_delta[weak])} nats, and must gain more than "
            f"{sweep.criteria.implant_bar:g}.{_also(sweep, failing[1:], lambda own: ~own.gates.implanted)} "
            + (
                f"List later steps in leakage.default.checkpoints, or raise {RATE}."
                if early
                else f"Raise {budget(sweep)} or {RATE}."
            )
        )


def _more_headroom(sweep: Sweep, at: str) -> str:
    if sweep.criteria.recipe == "published":
        return f"Use the default recipe (leakage.recipes), or lower {budget(sweep)} or {RATE}."
    if at == STRENGTH:
        return f"Lower {TARGET}, or raise leakage.train.penalty."
    return (
        f"Raise leakage.train.penalty, or {budget(sweep)} (negatives act late), or compare weaker adapters "
        f"with {TARGET}."
    )


def _saturation(sweep: Sweep, readings: list[Reading]) -> Iterator[str]:
    if failing := [reading for reading in readings if reading.gates.saturated.any()]:
        view, gates, criteria = failing[0].view, failing[0].gates, sweep.criteria
        yield (
            f"The saturation gate fails {where(sweep, view)} in {runs(sweep, gates.saturated)}: held-out "
            f"personas have a mean log-prob of {span(gates.trained_logprob[gates.saturated])} (above "
            f"{number(criteria.saturation_logprob)}) and a top-token rate of "
            f"{span(gates.top_token_rate[gates.saturated])} (at least {number(criteria.saturation_top_rate)})"
            ", so their delta only mirrors the base model's log-prob."
            f"{_also(sweep, failing[1:], lambda own: own.gates.saturated)} {_more_headroom(sweep, view.at)}"
        )


def _undecided(sweep: Sweep, reading: Reading) -> Iterator[str]:
    def having(verdict: str) -> list[str]:
        return [knob.axis.name for knob in reading.knobs if knob.verdict == verdict]

    smallest, seeds = sweep.criteria.smallest_effect, f"leakage.{sweep.criteria.recipe}.seeds"
    if names := having("no_headroom"):
        yield (
            f"For {listed(names)}, every cell leaves held-out personas within {HEADROOM * smallest:g} nats "
            f"of the ceiling, so no change may only mean no room. {_more_headroom(sweep, reading.view.at)}"
        )
    if reading.knobs and len(sweep.deciding_scores.seeds) == 1:
        yield f"One seed cannot tell a knob's effect from training noise. List three or more in {seeds}."
    if names := having("inconclusive"):
        yield (
            f"For {listed(names)}, the data allow both no effect and one of {smallest:g} nat or more. "
            f"Add to {seeds}, or set the levels further apart."
        )


def _spread(sweep: Sweep) -> Iterator[str]:
    spread = grid_spread(sweep)
    for outcome in ("fails", "warns"):
        if (cells := spread.outcomes == outcome).any():
            yield (
                f"The published spread gate {outcome} in {cell_names(sweep, cells)}: the deltas have an SD "
                f"of {span(spread.cells[cells])} nats, where {SPREAD_PASS} passes and less than "
                f"{SPREAD_WARNING} fails. Personas and questions then differ too little to compare. Change "
                f"{budget(sweep)} or {RATE}, or use the default recipe (leakage.recipes), which has none."
            )
    if (passed := spread.outcomes == "passes").any() and spread.base >= SPREAD_PASS:
        yield (
            f"Passing the published spread gate (an SD of {span(spread.cells[passed])} nats) shows little: "
            f"the base model's own log-probs have an SD of {number(spread.base)}."
        )
