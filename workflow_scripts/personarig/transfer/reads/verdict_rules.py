"""The rules of the verdict, as analysis.json holds them, and the label that follows from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import ConfigDict, with_config

from personarig.sources.json_files import read_as
from personarig.transfer.rungs import Rung


@dataclass(frozen=True)
class OtherFreeze:
    """Another freeze under which the same stories were fitted."""

    freeze: str
    date: str
    differs: Sequence[str] = ()


@with_config(ConfigDict(extra="forbid", allow_inf_nan=False))
@dataclass(frozen=True)
class Rules:
    """The defaults are the published study's."""

    rung: Rung = "bias_refit"
    eligible_ceiling: float = 0.05
    min_panel: int = 12
    alpha: float = 0.05
    tier_rho: float = 0.5
    axis_range: float = 8
    flatness_share: float = 0.5  # of the measured axis range
    mask_shift: float = 8
    mask_rho: float = 0.7
    block: int | None = None
    source_fraction: float | None = None
    axis: Literal["judged", "supplied"] = "judged"
    freeze: str | None = None
    earlier_freezes: Sequence[OtherFreeze] = ()
    later_freezes: Sequence[OtherFreeze] = ()
    notes: Sequence[str] = ()

    @property
    def judged(self) -> bool:
        return self.axis == "judged"

    def significant(self, rho: float, p: float) -> bool:
        return bool(rho > 0 and p <= self.alpha)


def read_rules(path: Path) -> Rules:
    return read_as(Rules, path) if path.exists() else Rules()


def verdict_label(n: int, rho: float, p: float, *, gate_failed: bool, rules: Rules) -> str:
    if gate_failed:
        return "instrument_suspect"
    if n < 2:
        return "bounded_no_statistic"
    if n < rules.min_panel:
        return "bounded_small_panel"
    return "established" if rules.significant(rho, p) else "bounded"
