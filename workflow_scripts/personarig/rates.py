"""How fast a model has run before, from the times in the store's records."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from personarig.spending import judge_model
from personarig.store.files import digest
from personarig.store.plan import Node
from personarig.store.recipes import setting
from personarig.store.storage import Recipe, Record


def hardware(record: Record) -> str:
    provenance = record["provenance"]
    return provenance.get("gpu") or f"a CPU ({provenance.get('processor')})"


@dataclass(frozen=True)
class Rate:
    stage: str
    hardware: str
    tokens: float
    seconds: float

    def minutes(self, tokens: float) -> float:
        return tokens * self.seconds / self.tokens / 60


def _like_work(node: Node) -> str:
    """The same for cells that do mostly the same kind of work, with one model, number format and back end."""
    recipe: Recipe = node.recipe
    kind = max(("trained", "generated", "read"), key=lambda kind: getattr(node.cell.work, kind))
    return digest([setting(recipe, "model") or judge_model(recipe), setting(recipe, "engine"), kind])


class Rates:
    def __init__(self, nodes: Iterable[Node]) -> None:
        """From the nodes that have a result: a record holds the seconds, and the plan the tokens."""
        samples = defaultdict(list)
        for node in nodes:
            if node.record and node.cell.work.tokens:
                group = (_like_work(node), node.cell.stage, hardware(node.record))
                samples[group].append((node.cell.work.tokens, node.record["provenance"]["seconds"]))
        self._rates: defaultdict[str, list[Rate]] = defaultdict(list)
        for (work, stage, machine), pairs in samples.items():
            tokens, seconds = map(sum, zip(*pairs, strict=True))
            self._rates[work].append(Rate(stage, machine, tokens, seconds))

    def of(self, node: Node) -> Rate | None:
        """Its own stage's if there is one, and of several the one that was measured on the most tokens."""
        rates = self._rates[_like_work(node)]
        return max(rates, key=lambda rate: (rate.stage == node.cell.stage, rate.tokens), default=None)
