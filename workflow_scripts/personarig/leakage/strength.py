"""Matched strength: the two steps between which the source's mean log-prob delta passes a target."""

from pathlib import Path
from typing import Any

from personarig.engine.adapters import copy_weights, save_adapter
from personarig.engine.model import Model
from personarig.engine.score import score_slots

SIDES = ("strength_before", "strength_after")  # the folders of the two adapters


class StrengthWatch:
    """Its state is in `notes`, so that it goes on with a resumed run."""

    def __init__(
        self, model: Model, rows: list[list[int]], marker: int, target: float, notes: dict[str, Any]
    ) -> None:
        """To be made before the adapter is put on."""
        self._model, self._rows, self._marker, self._target = model, rows, marker, target
        self._base = self._logprob()
        self.state = notes.setdefault("strength", {"reached": False, "step_after": 0, "strength_after": 0.0})

    def _logprob(self) -> float:
        return float(score_slots(self._model, self._rows, [self._marker]).logprobs.mean())

    def begin(self, adapter: Any) -> None:
        self._earlier = copy_weights(adapter)

    def after_step(self, adapter: Any, step: int, last: bool, base: Path | str, folder: Path) -> None:
        if self.state["reached"]:
            return
        before, after = self.state["strength_after"], self._logprob() - self._base
        reached = after >= self._target
        # A run that never gets there is read at its end, and fails the implant gate.
        weight = (self._target - before) / (after - before) if reached else 1.0
        self.state.update(reached=reached, step_before=step - 1, step_after=step, weight=weight)
        self.state.update(strength_before=before, strength_after=after)
        if reached or last:
            for side, weights in zip(SIDES, (self._earlier, None), strict=True):
                save_adapter(adapter, base, folder / side, weights)
        self._earlier = copy_weights(adapter)
