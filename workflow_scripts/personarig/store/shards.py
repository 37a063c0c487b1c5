"""Which job computes each missing cell of a batch, and what that job asks of a machine."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from personarig.store.plan import Node

MIN_SHARD_SECONDS = 180  # less would not repay loading the model once more
START_MINUTES = 30  # to build an environment, fetch the model and compile it
SLACK = 4  # for rough estimates and slower cards


@dataclass(frozen=True)
class Needs:
    """Of one cell that runs a model."""

    environment: Path
    seconds: float  # on an H100
    memory_mb: int = 1000
    gpu_gb: int = 0
    repository: str | None = None  # its model, if that is on the Hub


def time_limit(needs: Iterable[Needs], attempt: int) -> int:
    """In minutes. A job that was cut off gets longer, or one long cell might never end."""
    return attempt * round(START_MINUTES + SLACK * sum(one.seconds for one in needs) / 60)


def _balanced(nodes: Sequence[Node], count: int, seconds: Callable[[Node], float]) -> dict[Node, int]:
    loads, shards = [0.0] * count, {}
    for node in sorted(nodes, key=seconds, reverse=True):
        lightest = loads.index(min(loads))
        shards[node] = lightest
        loads[lightest] += seconds(node)
    return shards


def spread(nodes: Iterable[Node], gpus: int, seconds: Callable[[Node], float]) -> dict[Node, str]:
    """The name of each cell's job: "stage.wave-shard.kind"."""
    batches: defaultdict[str | None, list[Node]] = defaultdict(list)
    for node in nodes:
        batches[node.cell.batch].append(node)
    jobs = {}
    for members in batches.values():
        shards = dict.fromkeys(members, 0)
        if members[0].cell.gpu:
            worthwhile = int(sum(map(seconds, members)) // MIN_SHARD_SECONDS)
            shards = _balanced(members, max(1, min(gpus, worthwhile)), seconds)
        for node in members:
            cell = node.cell
            jobs[node] = f"{cell.stage}.{cell.wave}-{shards[node]}.{'model' if cell.gpu else 'paid'}"
    return jobs
