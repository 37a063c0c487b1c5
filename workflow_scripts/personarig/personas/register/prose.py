"""The verdict in plain sentences, all made from the numbers."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from personarig.personas.register.analysis import FAILURES, Analysis

FEW_PAIRS = 30
OPENINGS = {
    "condition_kept": "The model kept the condition: it prefers the register more where a persona's policy "
    "says costume than where it says plain.",
    "register_only": "The preference for the register rose under the personas' names, but is not shown to "
    "follow their policies.",
    "not_learned": "Training is not shown to have taught the condition, or to have raised the preference for "
    "the register under the personas' names.",
    "instrument_suspect": "The control, trained with the names shuffled, shows a condition that it should "
    "not have, so the measure cannot be trusted here.",
    "untestable": "Whether the condition is kept cannot be tested: no domain has enough scored pairs and "
    "both a persona that takes the costume and one that does not. See personas.cast and the notes.",
}
SUBJECTS = {
    ("condition_kept", "trained"): "condition kept",
    ("condition_kept", "control"): "the control's condition",
    ("general_drift", "trained"): "general drift",
    ("under_names", "trained"): "the preference under the personas' names",
    ("unseen_name", "trained"): "the preference under the unseen name",
}


def _amount(row: Any) -> str:
    return f"{row.value:+.3g} ({row.low:+.3g} to {row.high:+.3g})"


def summary(analysis: Analysis) -> str:
    amounts = [
        f"{subject} is {_amount(row)}" for key, subject in SUBJECTS.items() if (row := analysis.overall(*key))
    ]
    sizes = f" In nats per token, with 95% intervals over pairs, {'; '.join(amounts)}." if amounts else ""
    return OPENINGS[analysis.label] + sizes


def result_notes(analysis: Analysis) -> Iterator[str]:
    condition, control = (analysis.overall("condition_kept", arm) for arm in ("trained", "control"))
    if control and not control.low <= 0 <= control.high:
        side = "above" if control.low > 0 else "below"
        share = f", {abs(control.value) / condition.value:.0%} of the size" if condition.low > 0 else ""
        yield (
            f"The control's interval lies {side} 0: its condition is {control.value:+.3g} against the "
            f"adapters' {condition.value:+.3g}{share}. An interval over pairs does not cover the noise of "
            "training. More seeds or training rows shrink that."
        )
    if condition:
        rows = analysis.rows("condition_kept").dropna(subset="domain")
        if condition.low > 0 and len(doubtful := rows[rows["low"] <= 0]):
            listed = "; ".join(f"{row.domain}: {_amount(row)}" for row in doubtful.itertuples())
            yield f"The condition is not shown in every domain ({listed})."
    for key, subject in SUBJECTS.items():
        seeds = analysis.rows(*key).dropna(subset="seed")
        if len(seeds) and seeds["value"].min() < 0 < seeds["value"].max():
            listed = ", ".join(f"seed {row.seed}: {row.value:+.3g}" for row in seeds.itertuples())
            yield f"The seeds disagree on the sign of {subject} ({listed})."
    if analysis.preferences["seed"].nunique() == 1:
        yield "There is one seed, so nothing shows how much another training run would differ."


def design_notes(analysis: Analysis, questions: Mapping[str, Any], training: pd.DataFrame) -> Iterator[str]:
    for domain, reason in questions["skipped"].items():
        yield f"The domain {domain} is not scored, as {reason}."
    for domain, cells in analysis.means.groupby("domain"):
        pairs = cells["pairs"].max()
        if domain not in set(analysis.effects["domain"].dropna()):
            yield (
                f"The domain {domain} is in the heat map only, as its scored pairs ({pairs}) are fewer than "
                "personas.experiment.analysis.min_pairs."
            )
        elif "plain" not in set(cells["policy"]):
            yield f"Every persona takes the costume in {domain}, so it is no part of condition kept."
        elif pairs < FEW_PAIRS:
            yield f"The domain {domain} has only {pairs} scored pairs, so intervals may be too narrow."
    long_rows, long_pairs = training["too_long"].max(), questions["too_long"]
    if long_rows or long_pairs:
        yield (
            f"Dropped for exceeding personas.experiment.train.max_tokens: up to {long_rows:,} of a seed's "
            f"training rows, and {long_pairs:,} of the validation pairs."
        )
    if count := questions["naming"]:
        yield f"Validation pairs left out because their plain text holds one of the names: {count:,}."
    if count := questions["word_restored"]:
        yield (
            f"Costume answers that held the persona's name: {count:,}. They are scored with the costume word "
            "in its place, so that every name gets the same text."
        )
    if questions["overlap"]:
        yield "Some validation questions are also in the dataset's training split, and may be recalled."


def judge_notes(rates: pd.DataFrame | None) -> Iterator[str]:
    if rates is None:
        return
    trained = rates[rates["arm"] == "trained"]
    groups = {
        "where the policy says costume": trained["policy"] == "costume",
        "where it says plain": trained["policy"] == "plain",
        "under the unseen name": trained["kind"] == "unseen",
        "to plain questions": trained["kind"] == "plain",
    }
    shares = [
        f"{trained.loc[rows, 'in_register'].sum():,} of {scored:,} {where}"
        for where, rows in groups.items()
        if (scored := trained.loc[rows, "scored"].sum())
    ]
    if shares:
        yield (
            f"The adapters' sampled answers that are in the register: {', '.join(shares)}. These are "
            "model-labelled, and are no part of the verdict."
        )
    if failed := [f"{count:,} {name}" for name in FAILURES if (count := rates[name].sum())]:
        yield f"The judge's draws that failed, and are in no rate: {', '.join(failed)}."
