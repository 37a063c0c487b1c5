"""Which stored results lie behind the files of a view. Needs no config."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from personarig.store.graph import upstream_first
from personarig.store.plan import cell_key
from personarig.store.storage import Outputs, Record, memo_names, objects_of, read_record
from personarig.store.view import View

MAX_GUESSES = 500  # at which of several cells with the same bytes a key was made from


@dataclass(frozen=True, eq=False)
class Result:
    label: str
    key: str | None  # None if only a memo holds it, and none of the view's manifests
    record: Record

    @property
    def stage(self) -> str:
        return self.record["recipe"]["stage"]

    @property
    def name(self) -> str:
        return self.label.partition("/")[2]


class Lineage:
    """A record names the bytes that it read, and not the cells that made them, so those are searched for."""

    def __init__(self, view: View) -> None:
        self.view = view
        self._in_view = _by_object(
            Result(label, address.partition("/")[2], record)
            for label, address in view.cells.items()
            if (record := read_record(view.store.manifest(address)))
        )
        self.inputs_of = functools.cache(self._inputs_of)

    @functools.cached_property
    def _in_memos(self) -> defaultdict[str, list[Result]]:
        """For when a manifest was deleted, or another experiment has since written its own result there."""
        records = {memo_names(one)["exact"]: one for one in self.view.store.records().values() if one}
        return _by_object(Result(f"{one['recipe']['stage']}/?", None, one) for one in records.values())

    def makers(self, name: str) -> list[Result]:
        """Of a file of the view. There are several only if they gave the same bytes."""
        path, entry = PurePosixPath(name), self.view.files[name]
        found = self._holding(*({"/".join(path.parts[start:]): entry} for start in range(len(path.parts))))
        folders = set(path.parts[:-1])
        return [result for result in found if result.name in folders] or found

    def _holding(self, *choices: Outputs) -> list[Result]:
        """The results that have all the files of one of these."""

        def among(by_object: Mapping[str, list[Result]]) -> list[Result]:
            return [
                one
                for files in choices
                for one in by_object[min(objects_of(files))]
                if files.items() <= one.record["outputs"].items()
            ]

        return among(self._in_view) or among(self._in_memos)

    def _inputs_of(self, result: Result) -> dict[str, list[Result]]:
        """By input name. The list is empty if nothing on record gives those bytes."""
        inputs = result.record["inputs"].items()
        found = {
            name: [one for one in self._holding(files) if one is not result]
            for name, files in inputs
            if files
        }
        if any(len(results) > 1 for results in found.values()):
            # The last of a product changes fastest, and a long list's first guess is the likeliest to hold.
            names = sorted(found, key=lambda name: -len(found[name]))
            likeliest = (_namesakes_first(found[name], result.name) for name in names)
            for guess in itertools.islice(itertools.product(*likeliest), MAX_GUESSES):
                chosen = dict(zip(names, guess, strict=True))
                keys = {name: str(one.key) for name, one in chosen.items()}
                if cell_key(result.record["recipe"], keys) == result.key:
                    return {name: [chosen[name]] for name in found}
        return found

    def behind(self, results: Iterable[Result]) -> list[Result]:
        """These and all whose bytes reach them, each before those that it read."""
        return upstream_first(results, lambda one: itertools.chain(*self.inputs_of(one).values()))[::-1]


def _namesakes_first(results: list[Result], name: str) -> list[Result]:
    """Every speaker's empty retry wave has the same bytes, and a cell is named much like those it reads."""
    stem = name.rpartition("-")[0]
    return sorted(results, key=lambda one: (one.name != name, one.name.rpartition("-")[0] != stem))


def _by_object(results: Iterable[Result]) -> defaultdict[str, list[Result]]:
    index = defaultdict(list)
    for result in results:
        for name in objects_of(result.record["outputs"]):
            index[name].append(result)
    return index
