"""Side-by-side figures: equal-row contrasts, kinds of answer, controls and checkpoints."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from personarig.leakage.plots.panels import (
    FAINT,
    add_legend,
    by_run,
    cell_rows,
    cell_title,
    effect_row,
    panel_stacks,
    shade_band,
)
from personarig.leakage.prose.phrases import when, where
from personarig.leakage.reads.controls import read_control
from personarig.leakage.reads.criteria import END, checkpoint
from personarig.leakage.reads.published import NEGATIVE_KNOBS, equal_row_contrasts
from personarig.leakage.reads.readings import (
    KnobResult,
    Reading,
    across_answers,
    across_time,
    in_training_order,
)
from personarig.leakage.reads.sweep import LOGPROB, Sweep, View
from personarig.report.style import BLUE, GREEN, GREY, ORANGE, RED, Captioned
from personarig.stats.bootstrap import mean_interval

KIND_COLOURS = {"own": BLUE, "frozen": ORANGE, "canned": GREEN}
EARLIER = "canned, earlier round"
VOID = ("no_implant", "saturated")


def _plot_personas(panel: Axes, row: float, values: np.ndarray, name: str) -> pd.DataFrame:
    """Returns what it drew, with the values under `name`."""
    low, high = mean_interval(values)
    panel.plot(values, np.full(len(values), row + 0.2), "|", color=GREY, label="one persona")
    panel.hlines(row, low, high, color=BLUE)
    panel.plot(values.mean(), row, "o", color=BLUE, label="mean and 95% interval")
    return pd.DataFrame({name: values, "mean": values.mean(), "low95": low, "high95": high})


def contrasts(sweep: Sweep, readings: list[Reading]) -> Captioned | None:
    pairs, smallest = equal_row_contrasts(sweep), sweep.criteria.smallest_effect
    if not pairs:
        return None

    def rows(index: int) -> str:
        count, personas = (sweep.cells[index].levels[knob] for knob in NEGATIVE_KNOBS)
        return f"{sweep.cells[index].name} ({personas:g} × {count:g})"

    figure = Figure(figsize=(7.5, 0.6 * len(pairs) + 1.5))
    panel = figure.subplots()
    data = [
        _plot_personas(panel, row, differences, "difference").assign(
            persona=sweep.sets["held_out"], cell=sweep.cells[first].name, minus_cell=sweep.cells[second].name
        )
        for row, ((first, second), differences) in enumerate(pairs.items())
    ]
    shade_band(panel, smallest, upright=False)
    panel.axvline(0, **FAINT)
    cell_rows(panel, [f"{rows(first)} − {rows(second)}" for first, second in pairs])
    panel.set_xlabel("difference in leakage (nats)")
    if readings[0].gates.saturated[np.ravel(list(pairs))].any():
        panel.set_title("Runs at the ceiling can hide a difference", color=RED, fontsize=8)
    add_legend(figure)
    caption = (
        f"Equal-row contrasts, {where(sweep, sweep.deciding)}: cells with as many negative rows in all "
        "(personas × rows each). Positive means that spreading the rows over more personas leaks less. "
        "Intervals resample the published held-out personas, and ignore training noise."
    )
    return Captioned(figure, caption, pd.concat(data))


def _effect_point(panel: Axes, place: float, knob: KnobResult, colour: str, *, upright: bool) -> None:
    """An effect with its 90% interval. It is hollow if a gate voids it."""
    test, order = knob.test, 1 if upright else -1
    panel.plot(*([place, place], [test.low90, test.high90])[::order], color=colour, linewidth=1.2)
    fill = "white" if knob.verdict in VOID else colour
    panel.plot(*(place, test.effect)[::order], "o", color=colour, markerfacecolor=fill, markersize=5)


def answers(sweep: Sweep, readings: list[Reading]) -> Captioned | None:
    kinds = across_answers(readings)
    if len(kinds) < 2 and sweep.canned_means is None:
        return None
    with_effects = len(kinds) > 1 and bool(sweep.axes)
    figure = Figure(figsize=(11 if with_effects else 7.5, 0.38 * len(sweep.cells) + 1.6))
    cells, *effects = figure.subplots(1, 1 + with_effects, squeeze=False)[0]
    data = []
    for index, reading in enumerate(kinds):
        kind, nudge = reading.view.answers, 0.22 * (index - (len(kinds) - 1) / 2)
        runs = sweep.scores[reading.view].run_means(LOGPROB, sweep.clean)
        y = np.repeat(np.arange(len(runs)) + nudge, runs.shape[1])
        cells.plot(runs.ravel(), y, "o", color=KIND_COLOURS[kind], markersize=4, label=kind)
        data.append(by_run(sweep.cells, sweep.scores[reading.view].seeds, leakage=runs).assign(answers=kind))
        for panel in effects:
            data.append(pd.DataFrame(map(effect_row, reading.knobs)).assign(answers=kind))
            for row, knob in enumerate(reading.knobs):
                _effect_point(panel, row + nudge, knob, KIND_COLOURS[kind], upright=False)
    caption = f"Leakage on each kind of answer {when(sweep.deciding.at)}, one point per seed."
    if sweep.canned_means is not None:
        y = np.arange(len(sweep.cells))
        cells.plot(sweep.canned_means, y, "s", color=GREEN, markersize=4, label=EARLIER)
        data.append(by_run(sweep.cells, [""], leakage=sweep.canned_means).assign(answers=EARLIER))
        caption += " The earlier round has adapters of its own, and averages all but a cell's positives."
    cell_rows(cells, [cell_title(cell, ", ") for cell in sweep.cells])
    cells.set_xlabel("leakage (nats)")
    for panel in effects:
        cell_rows(panel, [axis.name for axis in sweep.axes])
        panel.axvline(0, **FAINT)
        panel.set_xlabel("effect (nats)")
        caption += " Right, each knob's effect with its 90% interval; a hollow one fails a gate."
    for panel in figure.axes:
        panel.hlines(panel.get_yticks()[1:] - 0.5, 0, 1, transform=panel.get_yaxis_transform(), color="0.9")
    add_legend(figure)
    return Captioned(figure, caption, pd.concat(data))


def controls(sweep: Sweep, readings: list[Reading]) -> Captioned | None:
    if not sweep.controls:
        return None
    kind, rows = sweep.deciding.answers, {}
    if end := sweep.scores.get(View(END, kind)):
        seed = end.seeds.index(next(iter(sweep.controls.values()))[kind].seeds[0])
        source = end.source_means(LOGPROB, sweep.cells)[sweep.anchor, seed]
        rows["anchor"] = source, end.over(LOGPROB, sweep.clean)[sweep.anchor, seed].mean(axis=1)
    for name in sweep.controls:
        control = read_control(sweep, name, kind)
        label = name.replace("_", " ") + " (saturated)" * bool(control.gates.saturated.any())
        rows[label] = control.source_delta, control.deltas
    figure = Figure(figsize=(7.5, 0.55 * len(rows) + 1.3))
    panel = figure.subplots()
    data = []
    for row, (label, (source, deltas)) in enumerate(rows.items()):
        drawn = _plot_personas(panel, row, deltas, "delta")
        data.append(drawn.assign(persona=sweep.clean, adapter=label, source_delta=source))
        panel.plot(source, row - 0.2, "D", color=ORANGE, markersize=5, label="source")
    panel.axvline(0, **FAINT)
    cell_rows(panel, list(rows))
    panel.set_xlabel("rise in the marker's log-prob (nats)")
    add_legend(figure)
    caption = (
        f"The controls on {kind} answers at the end of training, with the anchor's design and one seed: "
        "the source, and the held-out personas with their mean. An untrained adapter must sit at 0."
    )
    return Captioned(figure, caption, pd.concat(data))


def checkpoints(sweep: Sweep, readings: list[Reading]) -> Captioned | None:
    times = in_training_order(sweep, across_time(readings))
    if len(times) < 2 or not sweep.axes:
        return None
    figure, stacks = panel_stacks(len(sweep.axes), 2.8, ["effect (nats)"])
    names = [str(checkpoint(own.view.at) or own.view.at) for own in times]
    for index, (panel,) in enumerate(stacks):
        results = [reading.knobs[index] for reading in times]
        panel.plot([knob.test.effect for knob in results], **FAINT)
        for place, (reading, knob) in enumerate(zip(times, results, strict=True)):
            _effect_point(
                panel, place, knob, BLUE if reading.view == sweep.deciding else ORANGE, upright=True
            )
        shade_band(panel, sweep.criteria.smallest_effect)
        panel.set_xticks(range(len(names)), names, rotation=90 * (len(names) > 4))
        panel.set(title=sweep.axes[index].name, xlabel="step", xlim=(-0.5, len(names) - 0.5))
    add_legend(figure)
    caption = (
        f"Each knob's effect at each reading, on {sweep.deciding.answers} answers, with its 90% interval. "
        "The blue one decides the verdict, and a hollow one fails a gate. Matched strength is placed by its "
        "mean step."
    )
    effects = [{"at": reading.view.at, **effect_row(knob)} for reading in times for knob in reading.knobs]
    return Captioned(figure, caption, pd.DataFrame(effects))
