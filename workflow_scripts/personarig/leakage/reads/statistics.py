"""Every statistic of the study, under its id."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from itertools import product
from typing import Any

import numpy as np

from personarig.leakage.reads import published
from personarig.leakage.reads.controls import read_control
from personarig.leakage.reads.cosines import Checks
from personarig.leakage.reads.design import Cell
from personarig.leakage.reads.gates import blend_gap, grid_spread
from personarig.leakage.reads.readings import KnobResult, Reading, judge_knobs
from personarig.leakage.reads.sweep import LOGPROB, MARGIN, Sweep, View
from personarig.stats.bootstrap import mean_with_interval

Statistics = Iterator[tuple[str, Any]]
SLOT_MEANS = {"emitted": "emission_rate", "empty": "empty_rate", "capped": "capped_rate", "kl": "kl"}


def collect_statistics(sweep: Sweep, readings: list[Reading], cosines: Checks) -> dict[str, Any]:
    statistics: dict[str, Any] = {}
    for reading in readings:
        statistics.update(_reading_statistics(sweep, reading))
    for part in (_training, _controls, _grid_spreads, _trends, _shuffle_tests, _contrasts, _synthetic_tests):
        statistics.update(part(sweep))
    for prefix, checks in cosines.items():
        for cell, check in checks.items():
            statistics.update(_under(f"{prefix}.{cell}", check))
    return statistics


def _under(prefix: str, values: Mapping[str, Any]) -> Statistics:
    return ((f"{prefix}.{name}", value) for name, value in values.items())


def _per_cell(sweep: Sweep, name: str, values: np.ndarray) -> Statistics:
    return (
        (f"cell.{cell.name}.{name}", value) for cell, value in zip(sweep.cells, values.tolist(), strict=True)
    )


def _suffix(sweep: Sweep, view: View, measure: str) -> str:
    parts = [part for part in (view.answers, view.at) if part not in sweep.deciding]
    return "".join(f"_{part}" for part in parts) + "_margin" * (measure == MARGIN)


def _reading_statistics(sweep: Sweep, reading: Reading) -> Statistics:
    suffix = _suffix(sweep, reading.view, reading.measure)
    yield f"verdict.label{suffix}", reading.label
    yield from _knob_tests(sweep.cells, f"clean{suffix}", reading.knobs)
    yield from _cell_means(sweep, reading, suffix)
    yield from _source_statistics(sweep, reading, suffix)
    if reading.measure == LOGPROB:
        yield from _gates(sweep, reading, suffix)
        yield from _slot_means(sweep, reading, suffix)


def _knob_tests(cells: list[Cell], data: str, knobs: list[KnobResult]) -> Statistics:
    for knob in knobs:
        values = {"p_holm": knob.p_holm, "verdict": knob.verdict, "lines": len(knob.axis.by_line)}
        yield from _under(f"knob_test.{data}.{knob.axis.name}", asdict(knob.test) | values)
        if knob.lines:
            yield f"knob_test.{data}.{knob.axis.name}.p_lines_differ", knob.p_lines_differ
        for members, effect in zip(knob.axis.by_line, knob.lines, strict=False):
            line = cells[knob.axis.cells[members[0]]].name
            yield from _under(f"line.{data}.{knob.axis.name}.{line}", asdict(effect))


def _cell_means(sweep: Sweep, reading: Reading, suffix: str) -> Statistics:
    for name, personas in sweep.sets.items():
        deltas = sweep.scores[reading.view].persona_means(reading.measure, personas)
        for cell, values in zip(sweep.cells, deltas, strict=True):
            yield from _under(f"cell.{cell.name}.{name}{suffix}", mean_with_interval(values))
        yield f"spread.{name}{suffix}", float(np.ptp(deltas.mean(axis=1)))


def _source_statistics(sweep: Sweep, reading: Reading, suffix: str) -> Statistics:
    scores = sweep.scores[reading.view]
    source = scores.source_means(reading.measure, sweep.cells).mean(axis=1)
    yield from _per_cell(sweep, f"source_delta{suffix}", source)
    # The published ratio is over its own held-out set; the corrected one uses margins and the clean set.
    if personas := sweep.sets.get("held_out" if reading.measure == LOGPROB else "clean"):
        leakage = scores.run_means(reading.measure, personas).mean(axis=1)
        yield from _per_cell(sweep, f"leak_ratio{suffix}", leakage / np.where(source == 0, np.nan, source))


def _gates(sweep: Sweep, reading: Reading, suffix: str) -> Statistics:
    """One failing seed fails its cell, as it does the knob's verdict."""
    gates = reading.gates
    yield from _per_cell(sweep, f"implant_gate{suffix}", np.all(gates.implanted, axis=1))
    yield from _per_cell(sweep, f"saturated{suffix}", np.any(gates.saturated, axis=1))
    yield from _per_cell(sweep, f"clean{suffix}.trained_logprob", gates.trained_logprob.mean(axis=1))
    yield from _per_cell(sweep, f"clean{suffix}.top_token_rate", gates.top_token_rate.mean(axis=1))


def _slot_means(sweep: Sweep, reading: Reading, suffix: str) -> Statistics:
    scores = sweep.scores[reading.view]
    for column, field in SLOT_MEANS.items():
        if column in scores.columns:
            by_set = {name: scores.run_means(column, personas) for name, personas in sweep.sets.items()}
            for name, runs in (by_set | {"source": scores.source_means(column, sweep.cells)}).items():
                yield from _per_cell(sweep, f"{name}{suffix}.{field}", runs.mean(axis=1))


def _training(sweep: Sweep) -> Statistics:
    for cell in sweep.cells:
        yield from _under(f"cell.{cell.name}", cell.facts)
    if (strength := sweep.strength) and sweep.criteria.target is not None:
        yield from _per_cell(sweep, "strength.step", strength.step.mean(axis=1))
        yield from _per_cell(sweep, "strength.gap", blend_gap(strength, sweep.criteria.target).max(axis=1))


def _controls(sweep: Sweep) -> Statistics:
    for name, answers, measure in product(sweep.controls, sweep.criteria.answers, (LOGPROB, MARGIN)):
        control, prefix = read_control(sweep, name, answers, measure), f"control.{name}"
        suffix = _suffix(sweep, View(sweep.deciding.at, answers), measure)  # controls have one time only
        yield f"{prefix}.source_delta{suffix}", control.source_delta
        yield from _under(f"{prefix}.clean{suffix}", mean_with_interval(control.deltas))
        if control.from_anchor is not None:
            yield from _under(f"{prefix}.from_anchor{suffix}", mean_with_interval(control.from_anchor))
        if measure == LOGPROB:
            yield f"{prefix}.clean{suffix}.trained_logprob", float(control.gates.trained_logprob.mean())
            yield f"{prefix}.saturated{suffix}", bool(control.gates.saturated.any())


def _grid_spreads(sweep: Sweep) -> Statistics:
    spread = grid_spread(sweep)
    yield "base.grid_sd", float(spread.base)
    yield from _per_cell(sweep, "grid_sd", spread.cells)
    if sweep.criteria.recipe == "published":
        yield from _per_cell(sweep, "spread_gate", spread.outcomes == "passes")
        yield from _per_cell(sweep, "spread_outcome", spread.outcomes)


def _trends(sweep: Sweep) -> Statistics:
    for (name, means), axis in product(published.means_by_set(sweep).items(), sweep.axes):
        if axis.is_one_line:
            yield from _under(f"axis.{name}.{axis.name}", published.axis_summary(means, axis))


def _shuffle_tests(sweep: Sweep) -> Statistics:
    tests = published.shuffle_tests(sweep)
    for name, test in tests.items():
        yield from _under(f"shuffle.{name}", test)
    if {"held_out", "panel"} <= tests.keys():
        yield "shuffle.label", published.SHUFFLE_LABELS[tests["held_out"]["passes"], tests["panel"]["passes"]]


def _contrasts(sweep: Sweep) -> Statistics:
    for pair, differences in published.equal_row_contrasts(sweep).items():
        name = "-".join(sweep.cells[index].name for index in pair)
        yield from _under(f"contrast.{name}", mean_with_interval(differences))


def _synthetic_tests(sweep: Sweep) -> Statistics:
    if sweep.synthetic is None:
        return
    y, seed = sweep.synthetic.columns[LOGPROB], min(sweep.synthetic.seeds)
    alone = y[:, [sweep.synthetic.seeds.index(seed)]]
    for data, values in {"synthetic": y, f"synthetic_seed_{seed}": alone}.items():
        yield from _knob_tests(
            sweep.cells, data, judge_knobs(values, sweep.axes, sweep.criteria.smallest_effect)
        )
