"""What the knobs do, read on one view and one measure: the knob test under the gates."""

import math
from dataclasses import dataclass

import numpy as np

from personarig.leakage.reads.criteria import STRENGTH, checkpoint
from personarig.leakage.reads.design import Axis
from personarig.leakage.reads.gates import Gates, check_gates
from personarig.leakage.reads.sweep import LOGPROB, Sweep, View
from personarig.stats.knobs import KnobEffect, effect_verdict, holm, knob_effect, line_effects

HEADROOM = 3  # in smallest effects: any closer to the ceiling, "no change" may only mean "no room"


@dataclass(frozen=True)
class KnobResult:
    axis: Axis
    test: KnobEffect
    p_holm: float
    verdict: str
    lines: list[KnobEffect]  # each line's own effect, where there are several
    p_lines_differ: float


@dataclass(frozen=True)
class Reading:
    view: View
    measure: str
    gates: Gates
    knobs: list[KnobResult]
    label: str


def judge_knobs(
    y: np.ndarray, axes: list[Axis], smallest_effect: float, gates: Gates | None = None, bounded: bool = True
) -> list[KnobResult]:
    """Test each axis on y (n_cells, n_seeds, n_personas, n_questions).

    Without gates, all count as passed. A bounded measure, as log-prob is, needs room below its ceiling."""
    tests = [knob_effect(y, axis.cells, axis.levels, axis.lines) for axis in axes]
    results = []
    for axis, test, p_holm in zip(axes, tests, holm([test.p for test in tests]), strict=True):
        verdict = effect_verdict(test, p_holm, smallest_effect) if y.shape[1] > 1 else "unreplicated"
        lines, p_lines = list[KnobEffect](), math.nan
        if len(axis.by_line) > 1:
            lines, p_lines = line_effects(y, axis.cells, axis.levels, axis.lines)
        if verdict == "equivalent" and any(
            effect_verdict(one, 1, smallest_effect) != verdict for one in lines
        ):
            verdict = "inconclusive"  # opposite effects on two lines cancel in the mean
        if gates is not None:
            verdict = _failed_gate(gates, axis.cells, bounded) or verdict
            near_ceiling = gates.trained_logprob[axis.cells].mean(axis=1) > -HEADROOM * smallest_effect
            if verdict == "equivalent" and bounded and near_ceiling.all():
                verdict = "no_headroom"
        results.append(KnobResult(axis, test, float(p_holm), verdict, lines, p_lines))
    return results


def _failed_gate(gates: Gates, cells: list[int], bounded: bool) -> str | None:
    if not gates.implanted[cells].all():
        return "no_implant"
    return "saturated" if bounded and gates.saturated[cells].any() else None


def _study_label(verdicts: set[str]) -> str:
    if verdicts & {"increases", "decreases"}:
        return "knobs_matter"
    if verdicts == {"equivalent"}:
        return "no_knob_matters"
    if len(verdicts) == 1:
        return next(iter(verdicts))
    return "unreplicated" if "unreplicated" in verdicts else "inconclusive"


def take_reading(sweep: Sweep, view: View, measure: str = LOGPROB) -> Reading:
    gates, bounded = check_gates(sweep, view), measure == LOGPROB
    y = sweep.scores[view].over(measure, sweep.clean)
    knobs = judge_knobs(y, sweep.axes, sweep.criteria.smallest_effect, gates, bounded)
    if knobs:
        label = _study_label({knob.verdict for knob in knobs})
    else:
        label = _failed_gate(gates, [sweep.anchor], bounded) or "anchor_only"
    return Reading(view, measure, gates, knobs, label)


def take_readings(sweep: Sweep) -> list[Reading]:
    """Every reading that the tables allow. The first decides the verdict."""
    return [
        take_reading(sweep, view, measure)
        for view, scores in sweep.scores.items()
        for measure in scores.measures
    ]


def across_answers(readings: list[Reading], measure: str = LOGPROB) -> list[Reading]:
    """One for each kind of answer, at the time that decides."""
    return [own for own in readings if (own.view.at, own.measure) == (readings[0].view.at, measure)]


def across_time(readings: list[Reading]) -> list[Reading]:
    """One for each time, on the log-prob of the kind of answer that decides."""
    return [own for own in readings if (own.view.answers, own.measure) == (readings[0].view.answers, LOGPROB)]


def in_training_order(sweep: Sweep, readings: list[Reading]) -> list[Reading]:
    def step(reading: Reading) -> float:
        if reading.view.at == STRENGTH and sweep.strength and sweep.strength.reached.any():
            return float(np.nanmean(sweep.strength.step))
        return math.inf if (listed := checkpoint(reading.view.at)) is None else listed

    return sorted(readings, key=step)
