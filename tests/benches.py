"""A toy experiment on the product's planner, jobs and view, with no Snakemake, so that a run is quick.

    text -> sample/N -> judge/N (paid, after pilot) -> freeze_axis -> history (reads a ledger) -> verdict

Each run is a forked process, so that it can be killed at any write with no chance to tidy up."""

import errno
import itertools
import multiprocessing
import os
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

from personarig import cli
from personarig.errors import UserError
from personarig.store import fingerprint, tasks
from personarig.store.__main__ import make
from personarig.store.files import members, read_json
from personarig.store.flow import Flow
from personarig.store.graph import Cell, Purchase, Work, grouped
from personarig.store.plan import upstream
from personarig.store.project import Project
from personarig.store.recipes import Recipes
from personarig.store.storage import Store, read_record
from personarig.store.tasks import Order, compute, finished

DONE, FAILED, KILLED = 0, 1, 9
DEFAULTS = {"topic": "cats", "note": "a", "seeds": [1, 2], "rubric": "v1", "pin": [], "redo": ["sample"]}
STAGE = """
import json, os
from personarig.store.ledger import Ledger

EDITION = {edition}

def run(settings, job):
    with open("calls.log", "a") as log:
        print("{stage}", file=log)
    read = [path.read_text() for _, folder in sorted(job.inputs.items()) for path in sorted(folder.glob("*"))]
    text = f"{stage}({{vars(settings)}}, {{vars(job.cell)}}, {{read}})"
    if os.environ.get("FAILING") == "{stage}":
        raise ValueError("failing as asked")
    {body}
"""
WRITE = '(job.out / "{}").write_text({})'
BODIES = {
    "text": WRITE.format("text.txt", "settings.topic") + "; " + WRITE.format("note.txt", "settings.note"),
    "sample": WRITE.format("sample.txt", "text + '!' * (EDITION > 9)"),  # the same bytes by editions to 9
    "pilot": WRITE.format("pilot.txt", "text"),
    "judge": WRITE.format("score.txt", "text"),
    "freeze_axis": 'Ledger(job.store, "freezes").add_once(text, {}); ' + WRITE.format("freeze.txt", "text"),
    "history": WRITE.format("history.txt", "text"),
    "verdict": WRITE.format("verdict.json", 'json.dumps({"label": EDITION, "summary": text})'),
}


def cells(config):
    def cell(stage, name="all", **fields):
        return Cell(stage, f"stages.{stage}:run", name, **fields)

    text = cell("text", reads=["topic", "note"])
    pilot = cell("pilot", reads=["rubric"])
    scores = {}
    for seed in config["seeds"]:
        uses, work = {"text": ["text.txt"]}, Work(generated=1000)
        sample = cell("sample", str(seed), values={"seed": seed}, inputs={"text": text}, uses=uses, work=work)
        paid = {"purchase": Purchase("", "", {}, 1.0), "after": [pilot], "show": str(seed)}
        scores[str(seed)] = cell("judge", str(seed), reads=["rubric"], inputs={"sample": sample}, **paid)
    freeze = cell("freeze_axis", inputs=grouped("scores", scores))
    history = cell("history", inputs={"freeze": freeze}, ledger="freezes")
    return [cell("verdict", inputs={"history": history}, show="")]


class Bench:
    def __init__(self, folder, monkeypatch):
        monkeypatch.chdir(folder)
        monkeypatch.syspath_prepend(folder)
        self.results, self.store = Path("results"), Store(Path("results/store"))
        Path("stages").mkdir()
        Path("stages/__init__.py").touch()
        for stage in BODIES:
            self.edit_code(stage, 0)

    def edit_code(self, stage, edition):
        Path(f"stages/{stage}.py").write_text(STAGE.format(stage=stage, edition=edition, body=BODIES[stage]))

    def project(self, name="one", results=None, **changes):
        config = DEFAULTS | changes
        rules = dict.fromkeys(config["redo"], "redo") | dict.fromkeys(config["pin"], "keep")
        recipes = Recipes(SimpleNamespace(**config), vars)
        return Project(results or self.results, name, {"all": cells(config)}, recipes, rules)

    def start(self, name="one", *, failing="", fault=None, ready=lambda: None, **changes):
        """The run begins when `ready` returns. `fault` is called before each write: number, event, path."""

        def run():
            ready()
            _run(self.project(name, **changes), failing, fault)

        process = multiprocessing.get_context("fork").Process(target=run)
        process.start()
        return process

    def run(self, name="one", **options):
        process = self.start(name, **options)
        process.join()
        assert process.exitcode in (DONE, FAILED, KILLED)
        return process.exitcode

    def calls(self):
        """The computations since this was last asked."""
        (log := Path("calls.log")).touch()
        stages = Counter(log.read_text().split())
        log.unlink()
        return stages

    def shown(self, name="one", results=None):
        return {file: path.read_bytes() for file, path in members((results or self.results) / name).items()}

    def manifest(self, label, name="one"):
        return self.store.manifest(self.project(name).view.cells[label])

    def payload(self, label, name="one"):
        *_, entry = read_record(self.manifest(label, name))["outputs"].values()
        (path := self.store.objects / entry["object"]).chmod(0o644)
        return path


def kill_at(write):
    return lambda number, event, path: number == write and os._exit(KILLED)


def kill_before(part_of_path):
    return lambda number, event, path: part_of_path in path and os._exit(KILLED)


def full_from(write):
    def fault(number, event, path):
        if number >= write and event == "open":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), path)

    return fault


def watch_writes(fault):
    numbers = itertools.count()

    def hook(event, arguments):
        writing = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        removing = event == "os.remove" and os.path.lexists(arguments[0])
        if writing or removing or event in ("os.rename", "os.symlink"):
            path = str(arguments[event == "os.rename"])
            if "calls.log" not in path and "lock" not in Path(path).parent.name + Path(path).suffix:
                fault(next(numbers), event, path)

    sys.addaudithook(hook)


def _run(project, failing, fault):
    """What Snakemake does with the rules, under --keep-going."""
    tasks._fingerprints, sys.dont_write_bytecode = fingerprint.Fingerprints(), True
    os.environ["FAILING"] = failing
    workflow = SimpleNamespace(
        executor_plugin=SimpleNamespace(name="local"),
        dryrun=False,
        dag_settings=SimpleNamespace(targets=[], until=[]),
        global_resources={"gpu": SimpleNamespace(value=1)},
    )
    if fault:
        watch_writes(fault)
    try:
        flow, failed = Flow(workflow, project), set()
        flow.start()
        for node in (node for node in flow.plan.nodes.values() if node.causes):
            try:
                if failed.isdisjoint(node.needs):
                    _job(flow, node)
                    continue
            except (UserError, OSError, ValueError) as error:
                print(error)
            failed.add(node)
        flow.finish(succeeded=not failed)
    except Exception:
        sys.excepthook(*sys.exc_info())
        os._exit(2)
    sys.exit(FAILED if failed else DONE)


def _job(flow, node):
    store, job = flow.store, flow.run / f"{node.key}.json"
    if node.awaits_batch and not finished(store, task := Order(**read_json(job)).task(store)):
        for one in upstream(node.inputs.values()):
            store.mark_paid(read_record(store.manifest(one.address)))
        store.mark_paid(compute(store, task))
    make(store, job)


def call(command, *words):
    """`personarig COMMAND WORDS` in this process. Returns its error, or None."""
    argv, sys.argv = sys.argv, ["personarig", command, *map(str, words)]
    try:
        return cli.main()
    except SystemExit as stop:
        return stop.code
    finally:
        sys.argv = argv
