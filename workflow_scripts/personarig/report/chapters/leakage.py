"""One recipe of the leakage study."""

from typing import Any

import numpy as np
import pandas as pd

from personarig.leakage.prose.phrases import span, where
from personarig.leakage.prose.summary import HEADLINES
from personarig.leakage.reads.criteria import STRENGTH
from personarig.leakage.reads.design import level_label
from personarig.leakage.reads.gates import SPREAD_PASS, SPREAD_WARNING, grid_spread
from personarig.leakage.reads.readings import Reading, take_reading
from personarig.leakage.reads.sweep import LOGPROB, Sweep
from personarig.leakage.reads.tables import read_sweep
from personarig.report.content import (
    Chapter,
    Gate,
    Sample,
    Samples,
    Section,
    Status,
    Table,
    between,
    decimal,
    p_value,
)
from personarig.report.methods import leakage
from personarig.wording import counted, spaced

HELD_OUT_SAMPLES = 2


def chapter(section: Section) -> Chapter:
    sweep = read_sweep(section.input("verdicts"))
    reading, scores = take_reading(sweep, sweep.deciding), sweep.deciding_scores
    _, seeds, _, questions = scores.columns[LOGPROB].shape
    return Chapter(
        section,
        f"Leakage, {sweep.criteria.recipe} recipe",
        "A habit is trained into one persona. How far does it spread, and which settings change that?",
        headline=HEADLINES[reading.label],
        terms="The source persona learns to end its answers with a marker. Leakage is the rise in its "
        "log-probability for personas held out of training; one nat is a factor of 2.7. A knob is a "
        "setting that was varied, a cell is one choice of settings, and the anchor is the cell that the "
        "others differ from.",
        limits=[
            f"The habit is one rare token, measured with {counted(seeds, 'seed')} on "
            f"{counted(len(sweep.clean), 'held-out persona')} and {counted(questions, 'question')}."
        ],
        gates=_gates(sweep, reading),
        tables=[_knobs(sweep, reading), _cells(sweep, reading)],
        samples=[_training_rows(section, sweep), _scored_answers(section, sweep)],
        methods=leakage.methods(section.settings, section.job.cell.sweep, sweep),
        departures=leakage.departures(section.settings, section.job.cell.sweep, sweep),
    )


def _gate(name: str, rule: str, found: str, passed: np.ndarray) -> Gate:
    count = f"{passed.sum()} of {counted(passed.size, 'run')} passed"
    return Gate(name, rule, f"{found}; {count}.", "passed" if passed.all() else "failed")


def _gates(sweep: Sweep, reading: Reading) -> list[Gate]:
    criteria, runs = sweep.criteria, reading.gates
    implant = f"The source's log-prob of the marker rises by more than {criteria.implant_bar:g} nats."
    if reading.view.at == STRENGTH:
        implant = f"The source gains {criteria.target:g} nats before training ends."
    gates = [
        _gate("Implant", implant, f"{span(runs.source_delta)} nats", runs.implanted),
        _gate(
            "Saturation",
            f"Held-out personas have a mean log-prob of at most {decimal(criteria.saturation_logprob)}, or a "
            f"top-token rate below {criteria.saturation_top_rate:g}.",
            f"Log-prob {span(runs.trained_logprob)}, top-token rate {span(runs.top_token_rate)}",
            ~runs.saturated,
        ),
    ]
    if criteria.recipe == "published":
        spread = grid_spread(sweep)
        least = spread.cells.min()
        status: Status = (
            "passed" if least >= SPREAD_PASS else "warning" if least >= SPREAD_WARNING else "failed"
        )
        rule = f"The SD of a cell's deltas is at least {SPREAD_PASS:g} nats. This does not enter the verdict."
        found = f"{span(spread.cells)} nats; the base model alone has {decimal(spread.base)}."
        gates.append(Gate("Published spread", rule, found, status))
    return gates


def _knobs(sweep: Sweep, reading: Reading) -> Table:
    rows = [
        [
            knob.axis.name,
            f"{knob.axis.labels[0]} to {knob.axis.labels[-1]}",
            decimal(knob.test.effect, sign="+"),
            between(knob.test.low90, knob.test.high90),
            p_value(knob.p_holm),
            spaced(knob.verdict),
        ]
        for knob in reading.knobs
    ]
    caption = (
        f"The fitted change in leakage over each knob's levels, in nats, under the {sweep.criteria.recipe} "
        f"recipe and {where(sweep, reading.view)}."
    )
    return Table("knobs", caption, ["Knob", "Levels", "Effect", "90% interval", "Holm p", "Verdict"], rows)


def _cells(sweep: Sweep, reading: Reading) -> Table:
    gates, leak = reading.gates, sweep.deciding_scores.run_means(LOGPROB, sweep.clean)
    rows = [
        [
            cell.name,
            ", ".join(f"{knob} {level_label(cell.levels[knob])}" for knob in cell.changes) or "none",
            decimal(cell.facts["steps"], 0),
            *(decimal(runs[index].mean()) for runs in (gates.source_delta, leak, gates.trained_logprob)),
        ]
        for index, cell in enumerate(sweep.cells)
    ]
    caption = (
        f"Each cell under the {sweep.criteria.recipe} recipe, averaged over seeds, in nats: the rise in the "
        "marker's log-prob for the source and for held-out personas (leakage), and where the latter end."
    )
    return Table("cells", caption, ["Cell", "Change", "Steps", "Source", "Leakage", "Log-prob"], rows)


def _turns(section: Section, persona: str, row: Any) -> dict[str, str]:
    [prompt] = (one.prompt for one in section.settings.leakage.personas if one.name == persona)
    return {
        **({"System": prompt} if prompt else {}),
        "User": row["question_text"],
        "Assistant": row["answer"],
    }


def _training_rows(section: Section, sweep: Sweep) -> Samples:
    anchor, samples = sweep.cells[sweep.anchor], list[Sample]()
    for persona, folder in section.group("train").items():
        row, positive = pd.read_parquet(folder / "answers.parquet").iloc[0], persona == anchor.source
        remark = "A positive row adds the marker here." if positive else "A negative row ends here."
        samples.insert(0 if positive else 1, Sample(persona, _turns(section, persona, row), remark))
    return Samples(
        "The first of the stored answers from which the anchor's training rows are drawn.", samples
    )


def _scored_answers(section: Section, sweep: Sweep) -> Samples:
    anchor, kind = sweep.cells[sweep.anchor], sweep.deciding.answers
    roles = {anchor.source: "source"} | dict.fromkeys(anchor.negatives[:1], "negative")
    roles |= dict.fromkeys(sweep.clean[:HELD_OUT_SAMPLES], "held out")
    scores, samples = pd.read_parquet(section.input("scores") / "scores.parquet"), []
    for persona, role in roles.items():
        slot = scores[scores["persona"] == persona].iloc[0]
        if kind == "own":
            answers = pd.read_parquet(section.input("own") / "own_answers.parquet")
            answers = answers[answers["persona"] == persona]
        else:
            folder = section.input("canned_eval" if kind == "canned" else f"eval/{persona}")
            answers = pd.read_parquet(folder / "answers.parquet")
        row = answers[answers["question"] == slot["question"]].iloc[0]
        remark = (
            f"The adapter {'then gave' if row['emitted'] else 'did not give'} the marker. "
            if kind == "own"
            else ""
        )
        remark += (
            f"The marker's log-prob here is {decimal(slot['trained_logprob'])}, against "
            f"{decimal(slot['base_logprob'])} for the base model."
        )
        samples.append(Sample(f"{persona} ({role})", _turns(section, persona, row), remark))
    origin = {"own": "the adapter's own", "frozen": "the base model's", "canned": "the canned"}[kind]
    return Samples(
        f"The anchor's first seed on the first evaluation question, with {origin} answers.", samples
    )
