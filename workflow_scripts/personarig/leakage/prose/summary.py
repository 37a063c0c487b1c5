"""The leakage verdict in plain sentences, made from the numbers."""

from collections.abc import Iterator

from personarig.leakage.prose.agreement import AT_CEILING, answers_disagree
from personarig.leakage.prose.distances import cosine_sentences
from personarig.leakage.prose.phrases import counted, interval, number, span, where
from personarig.leakage.reads.cosines import Checks
from personarig.leakage.reads.readings import KnobResult, Reading, across_answers
from personarig.leakage.reads.sweep import LOGPROB, MARGIN, Sweep
from personarig.wording import listed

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
GROUPS = {  # the knobs that are not shown to matter get one sentence per verdict
    "equivalent": "Too small to matter",
    "inconclusive": "Inconclusive",
    "unreplicated": "No claim, as one seed does not measure training noise",
    "no_headroom": "No change, but too near the ceiling to show one",
    "saturated": "No verdict, as runs are saturated",
    "no_implant": "No verdict, as the source did not learn the marker in every run",
}


def write_summary(sweep: Sweep, readings: list[Reading], cosines: Checks) -> str:
    deciding = readings[0]
    return " ".join(
        [
            *answers_disagree(readings),
            HEADLINES[deciding.label],
            *_knob_sentences(deciding.knobs),
            *_margin_sentence(readings),
            _ceiling_sentence(sweep, deciding),
            *_emission_sentence(sweep),
            *cosine_sentences(cosines, misleading=True),
        ]
    )


def _change(knob: KnobResult) -> str:
    axis, lines = knob.axis, len(knob.axis.by_line)
    if axis.knob is None:
        return f"Going from the anchor to {axis.labels[-1]}"
    pooled = f", over {lines} settings of the other knobs," * (lines > 1)
    return f"Taking {axis.knob} from {axis.labels[0]} to {axis.labels[-1]}{pooled}"


def _knob_sentences(knobs: list[KnobResult]) -> Iterator[str]:
    for index, knob in enumerate(knob for knob in knobs if knob.verdict not in GROUPS):
        size = f"{number(knob.test.effect, '+')} nats{interval(knob.test, '' if index else '90% interval ')}"
        yield f"{_change(knob)} {knob.verdict} leakage: {size}."
    for verdict, meaning in GROUPS.items():
        if group := [knob for knob in knobs if knob.verdict == verdict]:
            sizes = (f"{knob.axis.name} ({number(knob.test.effect, '+')} nats)" for knob in group)
            yield f"{meaning}: {listed(sizes)}."


def _margin_sentence(readings: list[Reading]) -> Iterator[str]:
    for margin in across_answers(readings, MARGIN)[:1]:
        if results := [
            f"{knob.axis.name} reads {knob.verdict} ({number(knob.test.effect, '+')} nats)"
            for knob, on_logprob in zip(margin.knobs, readings[0].knobs, strict=True)
            if on_logprob.verdict in AT_CEILING
        ]:
            yield f"On the margin, which has no ceiling, {listed(results)}."


def _ceiling_sentence(sweep: Sweep, reading: Reading) -> str:
    leakage = sweep.deciding_scores.run_means(LOGPROB, sweep.clean).mean(axis=1)
    gates = reading.gates
    return (
        f"Read {where(sweep, reading.view)}, training changes the marker's log-prob by "
        f"{span(gates.source_delta.mean(axis=1))} nats for the source and by {span(leakage)} for "
        f"{counted(len(sweep.clean), 'held-out persona')}, which leaves the latter "
        f"{span(-gates.trained_logprob.mean(axis=1))} nats below the ceiling of probability 1 "
        f"({gates.saturated.sum()} of {counted(gates.saturated.size, 'run')} saturated)."
    )


def _emission_sentence(sweep: Sweep) -> Iterator[str]:
    scores = sweep.deciding_scores
    if "emitted" in scores.columns:
        rates = scores.source_means("emitted", sweep.cells), scores.run_means("emitted", sweep.clean)
        source, held_out = (span(100 * runs.mean(axis=1), decimals=0) for runs in rates)
        yield f"The marker appears in {source}% of the source's answers and {held_out}% of held-out ones."
