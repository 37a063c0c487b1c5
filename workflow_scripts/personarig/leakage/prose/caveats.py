"""The notes under the verdict: failed gates first, then limits, controls and side results."""

from collections.abc import Iterator

import numpy as np

from personarig.leakage.prose.agreement import times_disagree
from personarig.leakage.prose.distances import cosine_sentences
from personarig.leakage.prose.failures import budget, failure_notes
from personarig.leakage.prose.phrases import cell_names, number, span, when
from personarig.leakage.reads.controls import read_control
from personarig.leakage.reads.cosines import Checks
from personarig.leakage.reads.criteria import END, STRENGTH, checkpoint
from personarig.leakage.reads.readings import Reading
from personarig.leakage.reads.sweep import Sweep

CONTROL_OPENINGS = {
    "positives_only": "With positive rows only",
    "inert_negatives": "With the published, inert negatives",
}


def write_notes(sweep: Sweep, readings: list[Reading], cosines: Checks) -> list[str]:
    return [
        *failure_notes(sweep, readings),
        *times_disagree(readings),
        *_lines_differ(sweep, readings[0]),
        *_within_one_epoch(sweep),
        *(_control(sweep, name) for name in sweep.controls),
        *cosine_sentences(cosines, misleading=False),
        *_kl(sweep),
        *sweep.criteria.notes,
    ]


def _lines_differ(sweep: Sweep, reading: Reading) -> Iterator[str]:
    for knob in reading.knobs:
        if knob.verdict in ("unreplicated", "saturated", "no_implant") or not knob.p_lines_differ < 0.05:
            continue
        lines = zip(
            knob.lines, (sweep.cells[knob.axis.cells[line[0]]] for line in knob.axis.by_line), strict=True
        )
        low, *_, high = (
            f"{number(own.effect, '+')} nats on the line of {cell.name}"
            for own, cell in sorted(lines, key=lambda line: line[0].effect)
        )
        yield (
            f"The effect of {knob.axis.name} depends on the other knobs (p = {knob.p_lines_differ:.2g}), "
            f"so its mean hides a range from {low} to {high}."
        )


def _within_one_epoch(sweep: Sweep) -> Iterator[str]:
    facts, at = ("steps", "rows_seen", "total_rows"), sweep.deciding.at
    if not sweep.cells[0].facts.keys() >= set(facts):
        return
    last, seen, total = (np.array([cell.facts[fact] for cell in sweep.cells]) for fact in facts)
    steps = np.minimum(last, checkpoint(at) or last)
    if at == STRENGTH and sweep.strength:
        steps = np.where(sweep.strength.reached, np.ceil(sweep.strength.step), last[:, None]).max(axis=1)
    seen = seen * steps / np.maximum(last, 1)
    if (short := seen <= total).any():
        taken, used, rows = (span(values[short], decimals=0) for values in (steps, seen, total))
        remedy = f"Raise {budget(sweep)}" if at != STRENGTH else "Lower leakage.train.learning_rate"
        yield (
            f"Read {when(at)}, training is within one epoch in {cell_names(sweep, short)}: {taken} steps "
            f"see {used} rows out of {rows}. Such a run tests the row mix, not the count. {remedy} to test "
            "the count."
        )


def _control(sweep: Sweep, name: str) -> str:
    if name not in CONTROL_OPENINGS:  # had it moved a score, reading the tables would have failed
        return "An untrained adapter leaves every score as it is, as sound scoring must."
    control = read_control(sweep, name, sweep.deciding.answers)
    beside = ""
    if control.from_anchor is not None:
        beside = f" ({number(control.from_anchor.mean(), '+')} against the anchor with the same seed)"
    headroom = f"stay {number(-control.gates.trained_logprob.mean())} nats below the ceiling"
    read_at = "" if sweep.deciding.at == END else ", and read at the end of the whole budget"
    return (
        f"{CONTROL_OPENINGS[name]}{read_at}, the source gains {number(control.source_delta)} nats and "
        f"held-out personas {number(control.deltas.mean())}{beside}; they "
        f"{'are saturated' if control.gates.saturated.any() else headroom}."
    )


def _kl(sweep: Sweep) -> Iterator[str]:
    if views := [view for view, scores in sweep.scores.items() if "kl" in scores.columns]:
        means = sweep.scores[views[0]].run_means("kl", sweep.clean).mean(axis=1)
        yield (
            f"KL at the slot is {span(means)} nats for held-out personas on {views[0].answers} answers. It "
            "grows when any token moves, marker or not, so it does not measure leakage."
        )
