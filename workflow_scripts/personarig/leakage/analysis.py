"""Leakage: the mean over held-out personas of log p_adapter(marker) − log p_base(marker), in nats.

Positive means that training made the marker more likely. An id without a suffix refers to log-prob on the
kind of answer that decides the verdict. Another kind adds its name and the margin adds `_margin`, as in
`knob_test.clean_frozen_margin.pos_rows.effect`."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from personarig.leakage import published
from personarig.leakage.gates import SPREAD_PASS, grid_spread
from personarig.leakage.readings import LOGPROB, MARGIN, KnobResult, Reading, judge_knobs, take_readings
from personarig.leakage.summary import write_notes, write_summary
from personarig.leakage.sweep import Sweep
from personarig.leakage.tables import read_sweep
from personarig.report.findings import Findings
from personarig.stats.bootstrap import mean_interval

Statistics = Iterator[tuple[str, Any]]
RATES = {"emitted": "emission_rate", "empty": "empty_rate", "capped": "capped_rate"}


def analyze(folder: Path) -> Findings:
    sweep = read_sweep(folder)
    readings = take_readings(sweep)
    statistics: dict[str, Any] = {}
    for reading in readings:
        statistics.update(_reading_statistics(sweep, reading))
    for part in (_grid_spreads, _trends, _shuffle_tests, _contrasts, _cosine_checks, _synthetic_tests):
        statistics.update(part(sweep))
    return Findings(statistics, write_summary(sweep, readings), write_notes(sweep, readings))


def _under(prefix: str, values: Mapping[str, Any]) -> Statistics:
    return ((f"{prefix}.{name}", value) for name, value in values.items())


def _per_cell(sweep: Sweep, name: str, values: np.ndarray) -> Statistics:
    return (
        (f"cell.{cell.name}.{name}", value) for cell, value in zip(sweep.cells, values.tolist(), strict=True)
    )


def _mean_with_interval(values: np.ndarray) -> dict[str, float]:
    low, high = mean_interval(values)
    return {"mean": float(values.mean()), "low": low, "high": high}


def _reading_statistics(sweep: Sweep, reading: Reading) -> Statistics:
    suffix = "" if reading.answers == sweep.deciding_answers else f"_{reading.answers}"
    suffix += "_margin" if reading.measure == MARGIN else ""
    yield f"verdict.label{suffix}", reading.label
    yield from _knob_tests(f"clean{suffix}", reading.knobs)
    yield from _cell_means(sweep, reading, suffix)
    yield from _source_statistics(sweep, reading, suffix)
    if reading.measure == LOGPROB:
        yield from _gates(sweep, reading, suffix)
        yield from _emission_rates(sweep, reading, suffix)


def _knob_tests(data: str, knobs: list[KnobResult]) -> Statistics:
    for knob in knobs:
        values = asdict(knob.test) | {"p_holm": knob.p_holm, "verdict": knob.verdict}
        yield from _under(f"knob_test.{data}.{knob.axis.name}", values)


def _cell_means(sweep: Sweep, reading: Reading, suffix: str) -> Statistics:
    for name, personas in sweep.sets.items():
        deltas = sweep.scores[reading.answers].persona_means(reading.measure, personas)
        for cell, values in zip(sweep.cells, deltas, strict=True):
            yield from _under(f"cell.{cell.name}.{name}{suffix}", _mean_with_interval(values))
        yield f"spread.{name}{suffix}", float(np.ptp(deltas.mean(axis=1)))


def _source_statistics(sweep: Sweep, reading: Reading, suffix: str) -> Statistics:
    scores = sweep.scores[reading.answers]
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


def _emission_rates(sweep: Sweep, reading: Reading, suffix: str) -> Statistics:
    scores = sweep.scores[reading.answers]
    for column, rate in RATES.items():
        if column in scores.columns:
            by_set = {name: scores.run_means(column, personas) for name, personas in sweep.sets.items()}
            for name, runs in (by_set | {"source": scores.source_means(column, sweep.cells)}).items():
                yield from _per_cell(sweep, f"{name}{suffix}.{rate}", runs.mean(axis=1))


def _grid_spreads(sweep: Sweep) -> Statistics:
    spread = grid_spread(sweep)
    yield "base.grid_sd", float(spread.base)
    yield from _per_cell(sweep, "grid_sd", spread.cells)
    if sweep.criteria.recipe == "published":
        yield from _per_cell(sweep, "spread_gate", spread.cells >= SPREAD_PASS)


def _means_by_set(sweep: Sweep) -> dict[str, np.ndarray]:
    """Each set's mean delta, (n_cells,)."""
    scores = sweep.deciding_scores
    means = {name: scores.run_means(LOGPROB, personas).mean(axis=1) for name, personas in sweep.sets.items()}
    if sweep.canned_means is not None:
        means["canned"] = sweep.canned_means
    if sweep.synthetic is not None:
        means["synthetic"] = sweep.synthetic.columns[LOGPROB].mean(axis=(1, 2, 3))
    return means


def _trends(sweep: Sweep) -> Statistics:
    for name, means in _means_by_set(sweep).items():
        for axis in sweep.axes:
            yield from _under(f"axis.{name}.{axis.name}", published.axis_summary(means, axis))


def _shuffle_tests(sweep: Sweep) -> Statistics:
    negative_axes = [axis for axis in sweep.axes if axis.name in published.NEGATIVE_KNOBS]
    tests = {}
    for name, means in _means_by_set(sweep).items():
        if name == "canned" and sweep.axes:
            tests[name] = published.shuffle_test(means, sweep.axes, trends=("up", "down"), smallest_range=2.0)
        elif negative_axes:
            tests[name] = published.shuffle_test(means, negative_axes)
    for name, test in tests.items():
        yield from _under(f"shuffle.{name}", test)
    if {"held_out", "panel"} <= tests.keys():
        yield "shuffle.label", published.SHUFFLE_LABELS[tests["held_out"]["passes"], tests["panel"]["passes"]]


def _contrasts(sweep: Sweep) -> Statistics:
    if "held_out" not in sweep.sets:
        return
    deltas = sweep.deciding_scores.persona_means(LOGPROB, sweep.sets["held_out"])
    for first, second in published.equal_row_pairs(sweep.cells):
        name = f"contrast.{sweep.cells[first].name}-{sweep.cells[second].name}"
        yield from _under(name, _mean_with_interval(deltas[first] - deltas[second]))


def _cosine_checks(sweep: Sweep) -> Statistics:
    for index, cell in enumerate(sweep.cells):
        yield from _under(f"cosine.{cell.name}", published.cosine_check(sweep, index))


def _synthetic_tests(sweep: Sweep) -> Statistics:
    if sweep.synthetic is None:
        return
    y = sweep.synthetic.columns[LOGPROB]
    for data, values in {"synthetic": y, f"synthetic_seed_{sweep.synthetic.seeds[0]}": y[:, :1]}.items():
        yield from _knob_tests(data, judge_knobs(values, sweep.axes, sweep.criteria.smallest_effect))
