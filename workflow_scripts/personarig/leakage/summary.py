"""The leakage verdict and its caveats in plain sentences, made from the numbers."""

import math
from collections.abc import Iterator

import numpy as np

from personarig.leakage.gates import SPREAD_PASS, SPREAD_WARNING, grid_spread
from personarig.leakage.readings import LOGPROB, MARGIN, KnobResult, Reading
from personarig.leakage.sweep import Sweep

HEADLINES = {
    "no_implant": "The source did not learn the marker in every run, so leakage cannot be judged.",
    "saturated": "Held-out personas reach the ceiling, so log-prob cannot show what the settings do.",
    "no_headroom": "No knob moves leakage, but held-out personas are too near the ceiling for that to count.",
    "knobs_matter": "At least one knob changes how far the marker spreads.",
    "no_knob_matters": "No knob matters: every effect is smaller than the smallest effect of interest.",
    "unreplicated": "With one seed, the effects are shown but nothing is claimed.",
    "inconclusive": "No knob is shown to change leakage, and not every knob is shown to leave it alone.",
    "anchor_only": "The sweep is the anchor alone, so no knob was tested.",
}
MEANINGS = {
    "no_implant": "no verdict, as the source did not learn the marker in one of its runs",
    "saturated": "no verdict, as at least one of its runs is saturated",
    "unreplicated": "no claim, as one seed does not measure training noise",
    "no_headroom": "no change, but too near the ceiling to show one",
    "equivalent": "too small to matter",
    "increases": "it increases leakage",
    "decreases": "it decreases leakage",
    "inconclusive": "inconclusive",
}


def number(value: float, sign: str = "", decimals: int = 2) -> str:
    """With a true minus sign, and no sign on a value that rounds to zero."""
    return f"{value:{sign if round(value, decimals) else ''}z.{decimals}f}".replace("-", "−")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _span(values: np.ndarray) -> str:
    low, high = number(values.min()), number(values.max())
    return low if low == high else f"{low} to {high}"


def write_summary(sweep: Sweep, readings: list[Reading]) -> str:
    deciding = readings[0]
    sentences = [HEADLINES[deciding.label], _ceiling_sentence(sweep, deciding)]
    margins = [r.knobs for r in readings if (r.answers, r.measure) == (deciding.answers, MARGIN)]
    for knob, *on_margin in zip(deciding.knobs, *margins, strict=True):
        change = f"{knob.axis.knob} from {knob.axis.labels[0]} to {knob.axis.labels[-1]}"
        sentences.append(f"Taking {change} changes leakage by {_effect(knob)}.")
        if on_margin and knob.verdict in ("saturated", "no_headroom"):
            sentences.append(f"The margin, which has no ceiling, changes by {_effect(on_margin[0])}.")
    return " ".join(sentences)


def _effect(knob: KnobResult) -> str:
    test = knob.test
    interval = f" (90% interval {number(test.low90, '+')} to {number(test.high90, '+')})"
    return (
        f"{number(test.effect, '+')} nats{'' if math.isnan(test.se) else interval}: {MEANINGS[knob.verdict]}"
    )


def _ceiling_sentence(sweep: Sweep, reading: Reading) -> str:
    leakage = sweep.scores[reading.answers].run_means(LOGPROB, sweep.clean).mean(axis=1)
    gates = reading.gates
    return (
        f"On {reading.answers} answers, training changes the marker's log-prob by "
        f"{_span(gates.source_delta.mean(axis=1))} nats for the source and by {_span(leakage)} for "
        f"{counted(len(sweep.clean), 'held-out persona')}, which leaves the latter "
        f"{_span(-gates.trained_logprob.mean(axis=1))} nats below the ceiling of probability 1 "
        f"({gates.saturated.sum()} of {counted(gates.saturated.size, 'run')} saturated)."
    )


def write_notes(sweep: Sweep, readings: list[Reading]) -> list[str]:
    on_logprob = [reading for reading in readings if reading.measure == LOGPROB]
    notes = [note for other in on_logprob[1:] for note in _disagreement(readings[0], other)]
    for reading in on_logprob:
        notes += _failed_gates(sweep, reading)
    if sweep.criteria.recipe == "published":
        notes += _spread_notes(sweep)
    return [*notes, *sweep.criteria.notes]


def _disagreement(deciding: Reading, other: Reading) -> Iterator[str]:
    def contrast(subject: str, first: str, second: str) -> str:
        return (
            f"{subject} reads {first} on {deciding.answers} answers but {second} on {other.answers} answers"
        )

    def verdict(knob: KnobResult) -> str:
        return f"{knob.verdict} ({number(knob.test.effect, '+')} nats)"

    differences = [
        contrast(first.axis.name, verdict(first), verdict(second))
        for first, second in zip(deciding.knobs, other.knobs, strict=True)
        if first.verdict != second.verdict
    ]
    if not deciding.knobs and deciding.label != other.label:
        differences.append(contrast("the anchor", deciding.label, other.label))
    if differences:
        yield (
            f"The kinds of answer disagree: {'; '.join(differences)}. "
            f"The verdict follows {deciding.answers} answers."
        )


def _cell_names(sweep: Sweep, chosen: np.ndarray) -> str:
    if chosen.all() and len(chosen) > 1:
        return "every cell"
    return ", ".join(sweep.cells[index].name for index in np.flatnonzero(chosen))


def _failed_gates(sweep: Sweep, reading: Reading) -> Iterator[str]:
    gates, criteria = reading.gates, sweep.criteria

    def failure(gate: str, failed: np.ndarray) -> str:
        runs = (
            f"{failed.sum()} of {counted(failed.size, 'run')} ({_cell_names(sweep, np.any(failed, axis=1))})"
        )
        return f"The {gate} gate fails on {reading.answers} answers in {runs}"

    if (weak := ~gates.implanted).any():
        yield (
            f"{failure('implant', weak)}: the source gained {_span(gates.source_delta[weak])} nats, "
            f"and must gain more than {criteria.implant_bar:g}."
        )
    if (saturated := gates.saturated).any():
        yield (
            f"{failure('saturation', saturated)}: held-out personas have a mean log-prob of "
            f"{_span(gates.trained_logprob[saturated])} (above {number(criteria.saturation_logprob)}) and a "
            f"top-token rate of {_span(gates.top_token_rate[saturated])} (at least "
            f"{number(criteria.saturation_top_rate)}). Their delta only mirrors the base model's log-prob."
        )


def _spread_notes(sweep: Sweep) -> Iterator[str]:
    spread = grid_spread(sweep)
    failed, passed = spread.cells < SPREAD_WARNING, spread.cells >= SPREAD_PASS
    for outcome, cells in (("fails", failed), ("warns", ~failed & ~passed)):
        if cells.any():
            yield (
                f"The published spread gate {outcome} in {_cell_names(sweep, cells)}: "
                f"the deltas have an SD of {_span(spread.cells[cells])} nats, "
                f"where {SPREAD_PASS} passes and less than {SPREAD_WARNING} fails."
            )
    if passed.any() and spread.base >= SPREAD_PASS:
        yield (
            f"Passing the published spread gate (an SD of {_span(spread.cells[passed])} nats) shows little: "
            f"the base model's own log-probs have an SD of {number(spread.base)}."
        )
