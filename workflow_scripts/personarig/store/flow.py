"""What the rules ask of the plan.

Snakemake schedules, but it is never left to judge staleness. Upstream manifests are `ancient`, and a
stale cell gets an input that does not exist yet, in a folder named for this run."""

import contextlib
import functools
import os
import shutil
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from snakemake.io import ancient

from personarig.errors import UserError
from personarig.machines import cards
from personarig.store.plan import Node, Plan, summarise
from personarig.store.project import Project
from personarig.store.schedule import Schedule
from personarig.store.shards import Needs, time_limit
from personarig.store.storage import memo_name
from personarig.store.tasks import consent_needed

InputFunction = Callable[[Any], list[Any]]
REMOTE_THREADS = 8


@contextlib.contextmanager
def plain_errors() -> Iterator[None]:
    """Ends Snakemake with the message alone, where it would wrap an exception in tracebacks."""
    try:
        yield
    except (UserError, OSError) as error:
        sys.exit(f"\n{error}\n")


class Flow:
    def __init__(self, workflow: Any, project: Project) -> None:
        self.workflow, self.project = workflow, project
        self.name, self.targets = project.name, project.targets
        self.store, self.view = project.store, project.view
        self.run = self.store.root / "runs" / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:6]}"
        self._manifest_at = functools.cache(lambda address: str(self.store.manifest(address)))
        self._any_run = self.run.with_name("{run}")
        self.refresh_marker = f"{self._any_run}/refresh"
        self.command = [sys.executable, "-P", "-m", "personarig.store", str(self.store.root)]
        # These stand in for Snakemake's lock, which explains nothing and outlives a killed run.
        self._locks = {
            "in this folder": FileLock(".snakemake/personarig.lock"),
            f"on {self.view.folder}": self.store.lock(f"experiment-{self.name}"),
        }
        # Jobs must run the code that was planned, whatever else is installed.
        paths = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        if "--delete-all-output" in sys.argv:
            print(f"This removes only manifests and frees no space. Results stay in {self.store.root}.")

    def prepare(self, missing: Callable[[], list[Node]]) -> None:
        """A hook before a real run. Each call of `missing` plans afresh and lists what must be computed."""

    def remarks(self, stale: list[Node]) -> list[str]:
        """A hook for lines to print under the stale stages."""
        return []

    def needs(self, node: Node) -> Needs:
        """Of a cell that runs a model. Every workflow that has one must say."""
        raise NotImplementedError

    @property
    def executor(self) -> str:
        return self.workflow.executor_plugin.name if self.workflow.executor_plugin else "dryrun"

    @functools.cached_property
    def gpus(self) -> int:
        """How many model jobs run at once: `--resources gpu=N`, or else one for each card that is here."""
        if "gpu" not in self.workflow.global_resources:
            here = len(cards.visible()) if self.executor in ("local", "dryrun") else 0
            self.workflow.register_resource("gpu", max(1, here))
        return self.workflow.global_resources["gpu"].value

    @functools.cached_property
    def plan(self) -> Plan:
        """Made on first use: while Snakemake parses, it does not yet say what it was asked to do."""
        with plain_errors():
            executing = self.workflow.executor_plugin is not None
            if executing and not self.workflow.dryrun:
                self.prepare(
                    lambda: [node for node in self._requested(self.project.plan()) if not node.record]
                )
                self._claim_experiment()
            plan = self.project.plan()
            if executing:
                self._announce(plan)
            return plan

    def _announce(self, plan: Plan) -> None:
        """Says what is stale or pinned, and stops a real run that needs the user's consent."""
        nodes = self._requested(plan)
        if stale := [node for node in nodes if node.causes]:
            heading = f"Stale cells of '{self.name}' (those 'after' a stage run only if its bytes change):"
            print(heading, *summarise(nodes), *self.remarks(stale), "", sep="\n", flush=True)
        if kept := _stages(node for node in nodes if node.is_pinned):
            print(f"Pinned to results of earlier code: {', '.join(kept)}\n", flush=True)
        if asking := _stages(filter(plan.awaits_consent, nodes)):
            if not self.workflow.dryrun:
                raise consent_needed(asking)
            print(f"A real run would stop here. {consent_needed(asking)}\n", flush=True)

    def _requested(self, plan: Plan) -> list[Node]:
        names = self.workflow.dag_settings.targets
        if not names or not self.targets.keys() >= set(names):
            names = self.targets
        nodes = plan.closure(cell for name in names for cell in self.targets[name])
        until = {
            rule.removesuffix("_batch").removesuffix("_paid") for rule in self.workflow.dag_settings.until
        }
        if until and until <= {node.cell.stage for node in nodes}:
            return plan.closure(node.cell for node in nodes if node.cell.stage in until)
        return nodes

    def _claim_experiment(self) -> None:
        for place, lock in self._locks.items():
            try:
                lock.acquire(blocking=False)
            except Timeout:
                raise UserError(f"Another run is at work {place}. Let it end, or stop it.") from None

    def _node(self, key: str) -> Node:
        if key not in self.plan.nodes:
            sys.exit(f"\nNo cell of this config has the key {key}. Name a target, such as `all`.\n")
        return self.plan.nodes[key]

    def manifest(self, stage: str) -> str:
        return str(self.store.manifest(f"{stage}/{{key}}"))

    def log(self, stage: str) -> str:
        return f"{self.store.root}/logs/{stage}/{{key}}.log"

    @property
    def cell_job(self) -> str:
        return f"{self.run}/{{key}}.json"

    def batch_marker(self, stage: str, kind: str = "model") -> str:
        return f"{self._any_run}/{stage}.{{part}}.{kind}.done"

    def batch_log(self, stage: str) -> str:
        return f"{self.store.root}/logs/{stage}/batch-{{run}}-{{part}}.log"

    def batch_job(self, stage: str, kind: str = "model") -> str:
        return f"{self._any_run}/{stage}.{{part}}.{kind}.json"

    def _planned(self, inputs: InputFunction) -> InputFunction:
        # A job that a cluster spawns parses the Snakefile again. It reads what was pinned, and has no plan.
        return inputs if self.workflow.is_main_process else lambda wildcards: []

    def _manifest(self, node: Node) -> str:
        return self._manifest_at(node.address)

    def _trigger(self, node: Node) -> list[str]:
        if job := self._schedule.job_of.get(node):
            return [f"{self.run}/{job}.done"]
        return [f"{self.run}/refresh"] if node.causes and Path(self._manifest(node)).exists() else []

    def goal(self, target: str, needs: str = "its study to be listed under `studies`") -> InputFunction:
        """Inputs of a target rule: every manifest, as Snakemake ignores a missing file that none names."""

        def inputs(wildcards: Any) -> list[str]:
            if not self.targets[target]:
                sys.exit(f"\nThe target '{target}' has nothing to build. It needs {needs}.\n")
            nodes = self.plan.closure(self.targets[target])
            triggers = {trigger for node in nodes for trigger in self._trigger(node)}
            if not self.view.is_current(self.plan):
                triggers.add(f"{self.run}/refresh")  # any job will do: the hooks bring the view up to date
            return [*map(self._manifest, nodes), *sorted(triggers)]

        return self._planned(inputs)

    @property
    def cell_inputs(self) -> InputFunction:
        def inputs(wildcards: Any) -> list[Any]:
            node = self._node(wildcards.key)
            # Snakemake pays for every edge, and a cell's batch already waits for all that the cell needs.
            needed = dict.fromkeys(map(self._manifest, [] if node in self._schedule.job_of else node.needs))
            return [*map(ancient, needed), *self._trigger(node)]

        return self._planned(inputs)

    def batch_inputs(self, stage: str, kind: str = "model") -> InputFunction:
        def inputs(wildcards: Any) -> list[str]:
            nodes = self._schedule.batches[f"{stage}.{wildcards.part}.{kind}"]
            return sorted({self._manifest(needed) for node in nodes for needed in node.needs})

        return self._planned(inputs)

    def why(self, wildcards: Any) -> str:
        if not self.workflow.is_main_process:
            return ""
        node = self._node(wildcards.key)
        return f"{node.cell.name}: {'; '.join(node.causes) or 'up to date'}"

    def batch_threads(self, wildcards: Any) -> int:
        if self.executor != "local" or not self.workflow.is_main_process:
            return REMOTE_THREADS
        return max(1, self.workflow.cores // self.gpus)

    def batch_resources(self, stage: str) -> dict[str, Any]:
        """One GPU, and time and memory that follow from the job's cells."""
        if not self.workflow.is_main_process:
            return {"gpu": 1}

        def needs(wildcards: Any) -> list[Needs]:
            return self._schedule.needs(f"{stage}.{wildcards.part}.model")

        limits = self.workflow.global_resources
        longest = limits["max_minutes"].value if "max_minutes" in limits else sys.maxsize
        return {
            "gpu": 1,
            "gpu_gb": lambda wildcards: max(one.gpu_gb for one in needs(wildcards)),
            "mem_mb": lambda wildcards: max(one.memory_mb for one in needs(wildcards)),
            "runtime": lambda wildcards, attempt: min(time_limit(needs(wildcards), attempt), longest),
        }

    @functools.cached_property
    def _schedule(self) -> Schedule:
        with plain_errors():
            return Schedule(self._requested(self.plan), self.gpus, self.needs)

    def start(self) -> None:
        """Pin what every job must do, so that editing the config during the run changes nothing."""
        with plain_errors():
            self.store.sweep()
            self.view.update(self.plan)
            for node in self.plan.nodes.values():
                record = node.record
                if record and not self.store.recall(memo_name(record["recipe"], record["inputs"])):
                    self.store.remember(record)  # its manifest outlived its memo
            self._schedule.write_jobs(self.plan, self.run)

    def finish(self, succeeded: bool) -> None:
        with plain_errors():
            self.plan.audit(ending=True)
            self.view.update(self.plan)
            if succeeded:
                shutil.rmtree(self.run)


def _stages(nodes: Iterable[Node]) -> list[str]:
    return list(dict.fromkeys(node.cell.stage for node in nodes))
