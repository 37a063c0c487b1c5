"""How fast a model has run before, from the times in the store's records."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from personarig.spending import judge_model
from personarig.store.files import digest
from personarig.store.graph import Work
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


def _like_work(recipe: Recipe, work: Work) -> str:
    """The same for cells that do mostly the same kind of work, with one model, number format and back end."""
    kind = max(("trained", "generated", "read"), key=lambda kind: getattr(work, kind))
    return digest([setting(recipe, "model") or judge_model(recipe), setting(recipe, "engine"), kind])


class Rates:
    def __init__(self, records: Iterable[Record | None]) -> None:
        samples = defaultdict(list)
        for record in {digest(record): record for record in records if record}.values():  # each has copies
            recipe, provenance = record["recipe"], record["provenance"]
            if (work := Work(**provenance.get("work", {}))).tokens:
                group = (_like_work(recipe, work), recipe["stage"], hardware(record))
                samples[group].append((work.tokens, provenance["seconds"]))
        self._rates: defaultdict[str, list[Rate]] = defaultdict(list)
        for (kind, stage, machine), pairs in samples.items():
            tokens, seconds = map(sum, zip(*pairs, strict=True))
            self._rates[kind].append(Rate(stage, machine, tokens, seconds))

    def of(self, node: Node) -> Rate | None:
        """Its own stage's if there is one, and of several the one that was measured on the most tokens."""
        rates = self._rates[_like_work(node.recipe, node.cell.work)]
        return max(rates, key=lambda rate: (rate.stage == node.cell.stage, rate.tokens), default=None)
