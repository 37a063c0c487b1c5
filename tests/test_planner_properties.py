"""Whatever is done to a store, in whatever order, a run ends with the files of a clean build."""

import itertools
import json
import random
import shutil
from pathlib import Path

import pytest

from benches import DONE, FAILED, KILLED, Bench, call, full_from, kill_at

CHOICES = {
    "topic": ["cats", "dogs"],
    "note": ["a", "b"],
    "seeds": [[1, 2], [2, 3], [1]],
    "rubric": ["v1", "v2"],
}
CODE_RULES = [{"pin": ["sample"], "redo": []}, {"pin": [], "redo": ["sample"]}]
WRITES_IN_A_BUILD = 100


class History:
    """Random doings with two experiments on one store. Each checks what must hold right after it."""

    def __init__(self, bench, seed):
        self.bench, self.random, self.edition = bench, random.Random(seed), 0
        self.configs = {"one": {}, "two": {"rubric": "v2"}}
        self.last_started = {}  # the config of each experiment's last run, while code and store are as then
        self.clean_builds = {}

    def clean(self, name):
        config = {key: value for key, value in self.configs[name].items() if key in CHOICES}
        if (key := json.dumps([config, self.edition], sort_keys=True)) not in self.clean_builds:
            assert self.bench.run(name, results=Path("clean"), **config) == DONE
            self.clean_builds[key] = self.bench.shown(name, Path("clean"))
            shutil.rmtree("clean")
        return self.clean_builds[key]

    def run(self, name, **fault):
        outcome = self.bench.run(name, **self.configs[name], **fault)
        self.last_started.pop(name, None)
        if outcome == DONE:
            assert self.bench.shown(name) == self.clean(name)
        elif outcome == FAILED and "fault" not in fault:
            assert self.bench.shown(name).items() <= self.clean(name).items()
        if outcome == DONE or "fault" not in fault:
            self.last_started[name] = dict(self.configs[name])
        return outcome

    def edit_setting(self, name):
        setting = self.random.choice(list(CHOICES))
        self.configs[name] |= {setting: self.random.choice(CHOICES[setting])} | self.random.choice(CODE_RULES)
        self.run(name)

    def edit_code(self, name):
        stage, edition = self.random.choice(["sample", "verdict"]), self.random.randrange(3)
        self.bench.edit_code(stage, edition)
        self.edition = edition if stage == "verdict" else self.edition
        self.last_started.clear()

    def fail(self, name):
        self.configs[name] |= {"topic": self.random.choice(CHOICES["topic"])}
        self.run(name, failing=self.random.choice(["sample", "pilot", "judge", "verdict"]))

    def interrupt(self, name):
        self.configs[name] |= {"rubric": self.random.choice(["v1", "v2", "v3"])}
        fault = self.random.choice([kill_at, full_from])
        self.run(name, fault=fault(self.random.randrange(WRITES_IN_A_BUILD // 2)))

    def some_files(self, *patterns):
        paths = sorted(path for pattern in patterns for path in self.bench.results.glob(pattern))
        self.last_started.clear()
        return self.random.sample(paths, min(len(paths), self.random.choice([1, 3, 10])))

    def delete(self, name):
        for path in self.some_files(*STORED, f"{name}/**/*.*"):
            path.unlink()

    def damage(self, name):
        for path in self.some_files(*STORED):
            content = bytearray(path.read_bytes())
            place = self.random.randrange(len(content))
            if path.read_bytes()[:place].endswith(b'"format": '):
                continue  # another number there is a later version, which is refused
            content[place] ^= 1
            path.chmod(0o644)
            path.write_bytes(self.random.choice([content, content[:place]]))
        call("verify")

    def stored_cells(self):
        plans = {
            name: self.bench.project(name, **config).plan() for name, config in self.last_started.items()
        }
        return {
            (name, node.key) for name, plan in plans.items() for node in plan.nodes.values() if node.record
        }

    def gc(self, name):
        if self.bench.store.experiments():
            before = self.stored_cells()
            assert call("gc", "--remove", *self.random.choice([[], ["--unfinished"]])) is None
            assert self.stored_cells() == before


STORED = ["store/objects/*.txt", "store/objects/*.json", "store/memo/*.json", "store/manifests/*/*.json"]
DOINGS = ["run", "edit_setting", "edit_code", "fail", "interrupt", "delete", "damage", "gc", "gc"]


@pytest.mark.parametrize("seed", range(6))
def test_any_history_ends_in_the_files_of_a_clean_build(tmp_path, monkeypatch, seed):
    history = History(bench := Bench(tmp_path, monkeypatch), seed)
    history.run("one")
    for _ in range(12):
        doing, name = history.random.choice(DOINGS), history.random.choice(["one", "two"])
        print("---", doing, name)
        getattr(history, doing)(name)
    for name in ("one", "two", "one"):  # the second may add to the ledger that the first has read
        assert history.run(name) == DONE
    history.gc("one")
    bench.calls()
    assert [history.run(name) for name in ("one", "two")] == [DONE, DONE]
    assert not bench.calls()
    assert call("verify") is None


def test_a_kill_at_any_write_and_then_gc_cost_at_most_the_cell_that_was_under_way(tmp_path, monkeypatch):
    bench = Bench(tmp_path, monkeypatch)
    change = {"seeds": [1], "rubric": "v2"}
    assert bench.run(seeds=[1]) == DONE
    shutil.copytree("results", "before")
    bench.calls()
    assert bench.run(**change) == DONE
    needed, clean = bench.calls(), bench.shown()
    for write in itertools.count():
        shutil.rmtree("results")
        shutil.copytree("before", "results")
        if bench.run(fault=kill_at(write), **change) != KILLED:
            break
        assert call("verify") is None
        assert call("gc", "--remove") is None
        assert bench.run(**change) == DONE
        assert bench.shown() == clean
        assert (bench.calls() - needed).total() <= 1
    assert write > 30
