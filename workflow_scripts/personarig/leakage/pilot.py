"""The pilot: from the anchor's trajectory, the steps at which a sweep could show something."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from personarig.report.findings import Findings

if TYPE_CHECKING:
    from personarig.settings import Settings
    from personarig.store.job import Job

EMITS = 0.5  # of the source's probe questions must have the marker as their top token, and more
NEAREST, FARTHEST = -5.0, -10.0  # the held-out personas' mean log-prob


def read_pilot(steps: pd.DataFrame) -> Findings:
    """`steps` is indexed by step, with `source_top_token_rate` and `held_out_logprob`."""
    emitting = steps[steps["source_top_token_rate"] > EMITS]
    window = emitting.index[emitting["held_out_logprob"].between(FARTHEST, NEAREST)].tolist()
    end, band = int(steps.index[-1]), f"{-NEAREST:g} to {-FARTHEST:g} nats below the ceiling"
    if window:
        label = "window_found"
        summary = (
            f"The source emits the marker while held-out personas sit {band} at these steps: "
            f"{', '.join(map(str, window))}. "
        ) + (
            f"The budget of {end} steps ends there, so the sweep can run as it is."
            if end in window
            else f"The last step, {end}, is not one of them. List some under leakage.default.checkpoints "
            "before the sweep, as that setting retrains."
        )
    elif emitting.empty:
        label = "no_implant"
        summary = (
            f"In {end} steps the source never emits the marker. Raise leakage.default.steps or "
            "leakage.train.learning_rate."
        )
    else:
        label, held_out = "no_window", emitting["held_out_logprob"]
        advice = "Raise leakage.default.steps, as negatives bite late, or leakage.train.penalty."
        if held_out.iloc[-1] < FARTHEST:
            advice = "They end far below the ceiling, which leaves a sweep room to show an effect."
        summary = (
            f"The source emits the marker from step {emitting.index[0]}, but held-out personas are then "
            f"never {band}: their log-prob runs from {held_out.min():.1f} to {held_out.max():.1f}. "
            f"{advice}"
        )
    statistics = {
        "verdict.label": label,
        "pilot.window": window,
        "pilot.first_emission": None if emitting.empty else int(emitting.index[0]),
    }
    return Findings(
        statistics, summary, ["This is one seed of the anchor, on the trajectory's few frozen answers."]
    )


def pilot_verdict(settings: Settings, job: Job) -> None:
    probes = pd.read_parquet(job.inputs["adapter"] / "trajectory.parquet")
    source, held_out = (
        probes[probes["persona"].isin(names)].groupby("step") for names in ([job.cell.source], job.cell.clean)
    )
    steps = pd.DataFrame(
        {
            "source_logprob": source["logprob"].mean(),
            "source_top_token_rate": source["top_token"].mean(),
            "held_out_logprob": held_out["logprob"].mean(),
        }
    )
    steps.to_csv(job.out / "steps.csv", lineterminator="\n")
    read_pilot(steps).write(job.out)
