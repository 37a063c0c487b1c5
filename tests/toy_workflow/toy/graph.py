from pathlib import Path
from types import SimpleNamespace

from personarig.store.flow import Flow
from personarig.store.graph import Cell, grouped
from personarig.store.project import Project
from personarig.store.recipes import Recipes
from personarig.store.shards import Needs


def cells(rates):
    text = Cell("generate", "toy.generate:generate", reads=["generate"])
    scores = {}
    for name, rate in zip("abcdef", rates, strict=False):
        adapter = Cell(
            "train",
            "toy.train:train",
            name,
            values={"rate": rate},
            inputs={"text": text},
            uses={"text": ["text.txt"]},
            gpu=True,
        )
        scores[name] = Cell(
            "judge", "toy.judge:judge", name, reads=["judge"], inputs={"adapter": adapter}, show=name
        )
    return [Cell("figure", "toy.figure:figure", reads=["figure"], inputs=grouped("scores", scores), show="")]


def recipes(config):
    files = {name: Path(config["generate"][name]) for name in ("prompts", "corpus")}
    return Recipes(SimpleNamespace(**{**config, "generate": config["generate"] | files}), vars)


class ToyFlow(Flow):
    def needs(self, node):
        return Needs(Path("environment.txt"), seconds=200 * node.cell.values["rate"], gpu_gb=30)


def start(workflow, config):
    targets = {"all": cells(config["rates"])}
    return ToyFlow(workflow, Project(Path("results"), config["name"], targets, recipes(config), {}))
