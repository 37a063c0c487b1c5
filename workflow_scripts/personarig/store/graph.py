"""How a study declares its stages and their cells. The planner and the rules both read this."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Purchase:
    """What a cell needs from a paid service. One job buys for all the missing cells of a stage and wave.

    The supplier saves what it buys under `job.store`, where the stage function finds it. Nothing here is
    in the cell's key."""

    requests: str  # "module:function", from (settings, job) to a list
    supplier: str  # "module:function", called with all the lists joined, the options, the store and the run
    options: Mapping[str, object]
    dollars: float  # an estimate


@dataclass(frozen=True)
class Work:
    """The rough size of a cell that runs a model. It decides scheduling alone, and is in no key."""

    trained: float = 0  # tokens
    read: float = 0
    generated: float = 0
    adapter_ranks: int = 0  # summed over the adapters that it stores
    vectors: int = 0  # stored ones, each as wide as the model

    @property
    def tokens(self) -> float:
        return self.trained + self.read + self.generated


@dataclass(frozen=True, eq=False)
class Cell:
    """One call of a stage function."""

    stage: str  # the name of its rule
    function: str  # "module:function", imported only when the cell is computed
    name: str = "all"  # for people; no part of the key
    reads: Sequence[str] = ()  # dotted settings; a section stands for all that is under it
    overrides: Mapping[str, object] = field(default_factory=dict)  # dotted settings of its own
    values: Mapping[str, object] = field(default_factory=dict)  # reach the function as `job.cell`
    inputs: Mapping[str, "Cell"] = field(default_factory=dict)
    # For an input or a group of them, the only files that it reads. The others then cannot make it rerun.
    uses: Mapping[str, Sequence[str]] = field(default_factory=dict)
    after: Sequence["Cell"] = ()  # these must succeed first, but are no part of the key
    ledger: str | None = None  # one that it reads; its result holds only until that ledger grows
    gpu: bool = False  # runs a model: such cells of a stage share one process, on a GPU if there is one
    work: Work = Work()
    # An input and its JSON file that lists the cell's work. With nothing listed, the cell needs no model.
    todo: tuple[str, str] | None = None
    purchase: Purchase | None = None
    wave: int = 0  # a stage that feeds itself has a batch for each wave
    show: str | None = None  # the folder of the view that gets its files

    @property
    def label(self) -> str:
        return f"{self.stage}/{self.name}"

    @property
    def needs(self) -> list["Cell"]:
        return [*self.inputs.values(), *self.after]

    @property
    def batch(self) -> str | None:
        """Names the cells that are computed together with it, if there are any."""
        kind = "paid" if self.purchase else "model" if self.gpu else None
        return kind and f"{self.stage}.{self.wave}.{kind}"


def grouped(prefix: str, cells: Mapping[str, Cell]) -> dict[str, Cell]:
    """Inputs that the function gets back from `job.group(prefix)`."""
    return {f"{prefix}/{name}": cell for name, cell in cells.items()}


def upstream_first(starts: Iterable[T], parents: Callable[[T], Iterable[T]]) -> list[T]:
    """These and all their ancestors, each once and after its parents."""
    seen: set[T] = set()
    ordered: list[T] = []

    def visit(some: Iterable[T]) -> None:
        for one in some:
            if one not in seen:
                seen.add(one)
                visit(parents(one))
                ordered.append(one)

    visit(starts)
    return ordered
