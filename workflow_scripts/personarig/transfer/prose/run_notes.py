"""Notes on how a run went: other freezes, who was left out, what was not checked, losses and cost."""

from collections.abc import Iterator

import pandas as pd

from personarig.transfer.prose.phrases import known
from personarig.transfer.reads.basic import Statistics
from personarig.transfer.reads.gates import FEWEST_MASKED_ITEMS, Gate
from personarig.transfer.reads.tables import DRAW_OUTCOMES, KEPT, Tables
from personarig.transfer.reads.verdict_rules import Rules
from personarig.wording import counted, listed, spaced

FEWEST_REFUSALS = 10  # fewer can be one item's draws
REASONS_NAMED = 3


def freezes(rules: Rules) -> Iterator[str]:
    for when, others in (("earlier", rules.earlier_freezes), ("later", rules.later_freezes)):
        for other in others:
            differs = f"; what differs: {'; '.join(other.differs)}" if other.differs else ""
            yield (
                f"These stories were also fitted under the {when} freeze {other.freeze[:12]} of "
                f"{other.date}{differs}."
            )


def left_out(tables: Tables) -> Iterator[str]:
    characters = tables.characters
    if len(names := characters["name"][~characters["eligible"]]):
        yield (
            f"Not eligible, with a ceiling below {tables.rules.eligible_ceiling:g}, and so left out of every "
            f"statistic of recovery: {listed(names)}. More conversations usually raise ceilings."
        )
    if len(names := characters["name"][characters["eligible"] & characters["recovery"].isna()]):
        yield f"With no transfer R², and so left out of the headline: {listed(names)}."
    if len(names := characters["name"][characters["axis_score"].isna()]):
        yield f"With no axis score, and so left out of every test of the axis: {listed(names)}."


def unchecked(statistics: Statistics, gates: list[Gate]) -> Iterator[str]:
    if names := [gate.name for gate in gates if gate.status == "not_applicable"]:
        yield f"Gates that do not apply to this run, and so fail nothing: {listed(names)}."
    changed = statistics["gate.mask_items_changed"]
    if changed is not None and changed < FEWEST_MASKED_ITEMS:
        yield f"The name-mask gates are uninformative: masking changed only {changed} of their items."


def losses_and_cost(statistics: Statistics, tables: Tables) -> Iterator[str]:
    yield from _refusals(tables.characters)
    if rejected := statistics["stories.rejected"]:
        rows = tables.rejections[tables.rejections["outcome"] != KEPT]
        reasons = rows.groupby("outcome")["stories"].sum().nlargest(REASONS_NAMED)
        named = listed(f"{spaced(reason)} ({count:,.0f})" for reason, count in reasons[reasons > 0].items())
        drawn = rejected + statistics["stories.kept"]
        yield f"Rejected stories: {rejected:,} of {drawn:,}, most often for {named}."
    if requests := statistics["judge.requests"]:
        sent, received = (statistics[f"judge.{side}_tokens"] for side in ("input", "output"))
        tokens = "" if None in (sent, received) else f", {sent:,} input and {received:,} output tokens"
        cost = (
            f"${statistics['judge.dollars']:,.2f}" if known(statistics, "judge.dollars") else "cost unknown"
        )
        yield f"Paid judges: {counted(requests, 'request')}{tokens}, {cost}."


def _refusals(characters: pd.DataFrame) -> Iterator[str]:
    """They are concentrated if most fall on characters refused at over twice the others' rate."""
    refused = characters["draws_refused"].fillna(0)
    draws = characters[[f"draws_{outcome}" for outcome in DRAW_OUTCOMES]].sum(axis=1)
    count = refused.sum()
    above = refused * (draws.sum() - draws) > 2 * (count - refused) * draws
    if count >= FEWEST_REFUSALS and refused[above].sum() > count / 2:
        most = refused[above].sort_values(ascending=False, kind="stable")
        names = listed(f"{characters['name'][key]} ({value:.0f})" for key, value in most.items())
        yield (
            f"The judge's {count:,.0f} refusals fell mostly on {names}, whose scores may be biased by what "
            "was dropped."
        )
