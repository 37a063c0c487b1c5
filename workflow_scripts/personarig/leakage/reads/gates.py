"""Checks that a run can show anything: the source learned the marker, and bystanders have room to move."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from personarig.leakage.reads.criteria import STRENGTH
from personarig.leakage.reads.design import Cell
from personarig.leakage.reads.sweep import LOGPROB, Scores, Strength, Sweep, View

SPREAD_PASS, SPREAD_WARNING = 1.5, 0.5
WIDEST_BLEND = 3.5  # nats between the target and either step that matched strength blends


@dataclass(frozen=True)
class Gates:
    """Each is (n_cells, n_seeds). The log-prob and the top-token rate are means over the clean personas."""

    source_delta: np.ndarray
    trained_logprob: np.ndarray
    top_token_rate: np.ndarray
    implanted: np.ndarray
    saturated: np.ndarray


def gate_scores(sweep: Sweep, scores: Scores, cells: Sequence[Cell]) -> Gates:
    criteria = sweep.criteria
    source_delta = scores.source_means(LOGPROB, cells)
    logprob = scores.run_means("trained_logprob", sweep.clean)
    top_rate = scores.run_means("top_token", sweep.clean)
    saturated = (logprob > criteria.saturation_logprob) & (top_rate >= criteria.saturation_top_rate)
    return Gates(source_delta, logprob, top_rate, source_delta > criteria.implant_bar, saturated)


def check_gates(sweep: Sweep, view: View) -> Gates:
    gates = gate_scores(sweep, sweep.scores[view], sweep.cells)
    if view.at == STRENGTH and sweep.strength:
        return replace(gates, implanted=sweep.strength.reached)
    return gates


def blend_gap(strength: Strength, target: float) -> np.ndarray:
    """How far from the target the further blended step lies, (n_cells, n_seeds). NaN where not reached."""
    return np.maximum(abs(strength.before - target), abs(strength.after - target))


@dataclass(frozen=True)
class GridSpread:
    """SDs over persona × question, averaged over seeds. The published study gated on these."""

    cells: np.ndarray  # of the deltas, (n_cells,)
    base: float  # of the base model's log-probs

    @property
    def outcomes(self) -> np.ndarray:
        return np.select(
            [self.cells >= SPREAD_PASS, self.cells >= SPREAD_WARNING], ["passes", "warns"], "fails"
        )


def grid_spread(sweep: Sweep) -> GridSpread:
    columns = sweep.deciding_scores.columns
    delta, base = columns[LOGPROB], columns["base_logprob"][sweep.anchor]
    if sweep.base_grid is not None:  # every question takes its persona's trained mean
        base = sweep.base_grid
        delta = columns["trained_logprob"].mean(axis=3, keepdims=True) - base
    return GridSpread(delta.std(axis=(2, 3), ddof=1).mean(axis=1), base.std(axis=(-2, -1), ddof=1).mean())
