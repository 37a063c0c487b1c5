"""One figure beside its baseline, and the command line that both benchmarks share."""

import argparse
import importlib
import json
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Comparison:
    name: str
    ours: float
    baseline: float
    unit: str  # one that ends in "/s" is a rate, and any other a cost
    against: str  # what the baseline is

    @property
    def ratio(self) -> float:
        """Above 1 where personarig is ahead."""
        return self.ours / self.baseline if self.unit.endswith("/s") else self.baseline / self.ours

    def __str__(self) -> str:
        ours, baseline = (f"{value:,.{0 if value >= 100 else 2}f}" for value in (self.ours, self.baseline))
        return f"{self.name}: {ours} {self.unit}, {self.against} {baseline}, ratio {self.ratio:.2f}"


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def main(description: str | None, parts: Mapping[str, str]) -> None:
    """A part is "module:function" in this folder, imported only if asked for. It takes `toy`."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    parser.add_argument("--toy", action="store_true", help="tiny sizes, which only show that a part runs")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"there is no part {', '.join(sorted(unknown))}; choose from {', '.join(parts)}")
    rows = []
    for part in arguments.parts or parts:
        module, function = parts[part].split(":")
        for found in getattr(importlib.import_module(f"benchmarks.{module}"), function)(arguments.toy):
            print(found, flush=True)
            rows.append({**asdict(found), "ratio": found.ratio})
            if arguments.json:  # after each figure, so that a time limit loses none
                arguments.json.write_text(json.dumps(rows, indent=1) + "\n")
