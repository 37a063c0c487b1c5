"""What the Snakefile starts from: the experiment, the checks before a run and the lines after it."""

import json
import os
from collections.abc import Callable
from typing import Any

from personarig import preflight, spending, supplies
from personarig.collector import collect_rarely
from personarig.commands.text import paragraph
from personarig.experiment import Experiment
from personarig.hub import UNRESOLVED
from personarig.machines.launch import NEEDS_GPU
from personarig.needs import needs_of
from personarig.settings import read_settings
from personarig.store.flow import Flow, plain_errors
from personarig.store.plan import Node
from personarig.store.shards import Needs
from personarig.wording import verdict_label


class ExperimentFlow(Flow):
    def __init__(self, workflow: Any, experiment: Experiment) -> None:
        super().__init__(workflow, experiment)
        self.settings, self.as_json = experiment.settings, experiment.as_json

    def prepare(self, missing: Callable[[], list[Node]]) -> None:
        nodes, here = missing(), self.executor == "local"
        to_buy = spending.still_to_buy(nodes, self.store)
        preflight.check_back_ends(nodes, buying=bool(to_buy), here=here)
        preflight.check_supplied_axis(nodes, self.settings)
        spending.check_claude(to_buy, self.settings.claude)
        if self.as_json.resolve(nodes):
            nodes = missing()
        preflight.check_models(nodes, here=here)
        preflight.check_disk(nodes, self.settings.results)
        if self.executor == "slurm":  # its nodes may have no network, and a download would idle a GPU
            os.environ.setdefault(NEEDS_GPU, "1")  # jobs inherit it
            supplies.fetch(nodes)

    def needs(self, node: Node) -> Needs:
        return needs_of(node, offline=self.executor == "dryrun")

    def remarks(self, stale: list[Node]) -> list[str]:
        repositories = self.as_json.unresolved_in(stale)
        lines = [
            f"The revision of {one} is {UNRESOLVED}; the first real run records it." for one in repositories
        ]
        if dollars := spending.estimate(stale):
            lines.append(
                f"Claude will cost about ${dollars:,.2f}, less any answers that are saved already. "
                f"claude.spending_cap is {self.settings.claude.spending_cap:g}."
            )
        return lines

    def finish(self, succeeded: bool) -> None:
        super().finish(succeeded)
        for name in (name for name in self.view.files if name.endswith("verdict.json")):
            verdict = json.loads((self.view.folder / name).read_bytes())
            summary = paragraph(verdict["summary"], "  ")
            print(f"\n{name.removesuffix('/verdict.json')}: {verdict_label(verdict)}\n{summary}")
        with plain_errors():
            for line in spending.settle_up(self.store, self.run.name):
                print(f"\n{line}")
        state = "Results are" if succeeded else "The run failed; the cause is above. What did finish is"
        print(f"\n{state} in {self.view.folder}\n", flush=True)


def start(workflow: Any) -> ExperimentFlow:
    """Reads the config's files itself, as Snakemake's `config` has already turned `007` into 7."""
    collect_rarely()
    with plain_errors():
        given = workflow.config_settings
        return ExperimentFlow(workflow, Experiment(read_settings(given.configfiles, given.config)))
