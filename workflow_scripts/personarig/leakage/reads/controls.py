"""The controls, each beside the anchor's run with the same seed at the end of training."""

from dataclasses import dataclass

import numpy as np

from personarig.leakage.reads.criteria import END
from personarig.leakage.reads.gates import Gates, gate_scores
from personarig.leakage.reads.sweep import LOGPROB, Sweep, View


@dataclass(frozen=True)
class Control:
    """Arrays hold one value per clean persona."""

    name: str
    source_delta: float
    deltas: np.ndarray
    from_anchor: np.ndarray | None  # None if the sweep was not scored at its end
    gates: Gates


def read_control(sweep: Sweep, name: str, answers: str, measure: str = LOGPROB) -> Control:
    scores, design = sweep.controls[name][answers], [sweep.cells[sweep.anchor]]
    deltas = scores.persona_means(measure, sweep.clean)[0]
    from_anchor = None
    if end := sweep.scores.get(View(END, answers)):
        seeds = [end.seeds.index(seed) for seed in scores.seeds]
        from_anchor = deltas - end.over(measure, sweep.clean)[sweep.anchor, seeds].mean(axis=(0, 2))
    source_delta = float(scores.source_means(measure, design).mean())
    return Control(name, source_delta, deltas, from_anchor, gate_scores(sweep, scores, design))
