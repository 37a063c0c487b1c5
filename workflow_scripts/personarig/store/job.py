"""What a stage function is handed: `def stage(settings, job) -> None`.

`settings` has the shape of the whole config but holds only what the stage declared that it reads, so
no other setting can reach a result without being in its key."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from personarig.store.summary import Step

PARTIAL_FOLDER = "partial"


@dataclass(frozen=True)
class Job:
    cell: Any  # the values that tell this cell from its siblings, as attributes
    inputs: dict[str, Path]  # for each upstream cell, a read-only folder of its files
    out: Path  # an empty folder; what the stage leaves in it is the result
    store: Path  # for the two things that live outside results: ledgers and paid answers
    cells_left: int = 1  # in this process, this one included; a hint for speed that must change no result
    lineage: dict[str, "Step"] = field(default_factory=dict)  # for a `Summary`, how each input was made

    @property
    def partial(self) -> Path:
        """A folder, not yet made, that outlives a kill and is removed when the cell is done."""
        return self.store / PARTIAL_FOLDER / self.out.parent.name

    def group(self, prefix: str) -> dict[str, Path]:
        """The inputs named `prefix/NAME`, by NAME in alphabetical order."""
        names = sorted(name for name in self.inputs if name.startswith(f"{prefix}/"))
        return {name.removeprefix(f"{prefix}/"): self.inputs[name] for name in names}
