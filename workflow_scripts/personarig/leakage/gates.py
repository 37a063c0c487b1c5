"""Checks that a run can show anything: the source learned the marker, and bystanders have room to move."""

from dataclasses import dataclass

import numpy as np

from personarig.leakage.sweep import Sweep

SPREAD_PASS, SPREAD_WARNING = 1.5, 0.5


@dataclass(frozen=True)
class Gates:
    """Each is (n_cells, n_seeds). The log-prob and the top-token rate are means over the clean personas."""

    source_delta: np.ndarray
    trained_logprob: np.ndarray
    top_token_rate: np.ndarray
    implanted: np.ndarray
    saturated: np.ndarray


def check_gates(sweep: Sweep, answers: str) -> Gates:
    scores, criteria = sweep.scores[answers], sweep.criteria
    source_delta = scores.source_means("delta_logprob", sweep.cells)
    logprob = scores.run_means("trained_logprob", sweep.clean)
    top_rate = scores.run_means("top_token", sweep.clean)
    saturated = (logprob > criteria.saturation_logprob) & (top_rate >= criteria.saturation_top_rate)
    return Gates(source_delta, logprob, top_rate, source_delta > criteria.implant_bar, saturated)


@dataclass(frozen=True)
class GridSpread:
    """SDs over persona × question, averaged over seeds. The published study gated on these."""

    cells: np.ndarray  # of the deltas, (n_cells,)
    base: float  # of the base model's log-probs


def grid_spread(sweep: Sweep) -> GridSpread:
    columns = sweep.deciding_scores.columns
    delta, base = columns["delta_logprob"], columns["base_logprob"][sweep.anchor]
    if sweep.base_grid is not None:  # every question takes its persona's trained mean
        base = sweep.base_grid
        delta = columns["trained_logprob"].mean(axis=3, keepdims=True) - base
    return GridSpread(delta.std(axis=(2, 3), ddof=1).mean(axis=1), base.std(axis=(-2, -1), ddof=1).mean())
