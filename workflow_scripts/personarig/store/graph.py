"""How a study declares its stages and their cells. The planner and the rules both read this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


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
    gpu: bool = False  # runs a model: such cells of a stage share one process, on a GPU if there is one
    show: str | None = None  # the folder of the view that gets its files

    @property
    def label(self) -> str:
        return f"{self.stage}/{self.name}"


def grouped(prefix: str, cells: Mapping[str, Cell]) -> dict[str, Cell]:
    """Inputs that the function gets back from `job.group(prefix)`."""
    return {f"{prefix}/{name}": cell for name, cell in cells.items()}
