"""What is stale and why, by rule, and what it will cost. Changes no result, and needs no key."""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence

from personarig import spending
from personarig.commands.options import add_config_options, load_experiment
from personarig.commands.text import paragraph, table
from personarig.errors import UserError
from personarig.experiment import Experiment
from personarig.rates import Rates
from personarig.store.plan import Node, Plan, main_causes, stale_count, stale_stages
from personarig.store.tasks import consent_needed
from personarig.wording import counted


def _model_work(nodes: Sequence[Node]) -> list[Node]:
    return [node for node in nodes if not node.record and node.cell.work.tokens]


def _minutes(work: Sequence[Node], rates: Rates) -> str:
    """A question mark stands for work that has no rate."""
    known = [rate.minutes(node.cell.work.tokens) for node in work if (rate := rates.of(node))]
    if not known:
        return "?" if work else ""
    total = f"{max(sum(known), 0.1):,.1f}"
    return total if len(known) == len(work) else f"{total}+?"


def _costs(nodes: Sequence[Node], rates: Rates) -> list[str]:
    """Dollars, tokens and minutes."""
    dollars, work = spending.estimate(nodes), _model_work(nodes)
    tokens = sum(node.cell.work.tokens for node in work)
    return [f"{dollars:,.2f}" if dollars else "", f"{tokens:,.0f}" if work else "", _minutes(work, rates)]


def _about_costs(experiment: Experiment, nodes: Sequence[Node], rates: Rates) -> Iterator[str]:
    if dollars := spending.estimate(nodes):
        cap = experiment.settings.claude.spending_cap
        over = " A run that would pass it does not start." if dollars > cap else ""
        yield f"Dollars are for Claude, as if no answer were saved. claude.spending_cap is {cap:g}.{over}"
    measured = defaultdict(set)
    found = [rates.of(node) for node in _model_work(nodes)]
    for rate in filter(None, found):
        measured[rate.hardware].add(rate.stage)
    for machine, stages in measured.items():
        yield f"Minutes are at this model's rate on {machine}, measured in {', '.join(sorted(stages))}."
    if None in found:
        yield "'?': no stored result gives a rate for such work with this model."


def _remarks(experiment: Experiment, plan: Plan, nodes: Sequence[Node]) -> Iterator[str]:
    stale = [node for node in nodes if node.causes]
    if any(cause.startswith("after ") for node in stale for cause in node.causes):
        yield "A rule that is only 'after' another runs only if that one's bytes change."
    for repository in experiment.as_json.unresolved_in(stale):
        yield f"The commit of {repository} is not on record yet; the first run looks it up."
    if pinned := sorted({node.cell.stage for node in nodes if node.is_pinned}):
        yield f"Pinned to results of earlier code: {', '.join(pinned)}."
    if not stale and not experiment.view.is_current(plan):
        yield f"{experiment.view.folder} has a missing, edited or older file. A run puts that right."


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    parser.add_argument("targets", nargs="*", default=["all"], metavar="TARGET", help="as for `run` (all)")
    add_config_options(parser)
    arguments = parser.parse_args(words)
    experiment = load_experiment(arguments)
    buildable = [name for name, cells in experiment.targets.items() if cells]
    for name in arguments.targets:
        if name not in buildable:
            raise UserError(f"This config has no target '{name}'. It has: {', '.join(buildable)}.")
    plan = experiment.plan()
    nodes = plan.closure(cell for name in arguments.targets for cell in experiment.targets[name])
    rates = Rates(experiment.store.records().values() if _model_work(nodes) else [])
    if stages := stale_stages(nodes):
        rows = [
            [stage, stale_count(own), *_costs(own, rates), main_causes(own)] for stage, own in stages.items()
        ]
        heading = ["Rule", "Stale", "Dollars", "GPU tokens", "Minutes", "Why"]
        total = ["total", stale_count(nodes), *_costs(nodes, rates), ""]
        print(f"Stale cells of '{experiment.name}', with estimates:", end="\n\n")
        print(table([heading, *rows, total], right={1, 2, 3, 4}), end="\n\n")
    else:
        print(f"'{experiment.name}' is current: {counted(len(nodes), 'cell')}, and none to compute.")
    for line in (*_about_costs(experiment, nodes, rates), *_remarks(experiment, plan, nodes)):
        print(paragraph(line))
    if asking := sorted({node.cell.stage for node in nodes if plan.awaits_consent(node)}):
        print(f"A run would stop here. {consent_needed(asking)}")
