"""Personas and characters from a table."""

import json

import huggingface_hub
import pandas as pd
import pytest
import yaml

from fake_hub import COMMIT, NAME, fake_hub
from personarig.errors import UserError
from personarig.experiment import Experiment
from projects import settings_with

ROLES = {"positives": ["007"], "negatives": ["NA", "no"], "cells": [{"name": "anchor"}]}
ROWS = {
    "leakage.personas": [
        {"name": "007", "prompt": 'You spy; you say "Bond, James".\nYou like a café.'},
        {"name": "NA", "prompt": "None"},
        {"name": "no", "prompt": "You refuse."},
        {"name": "bare", "prompt": None},
        {"name": "chef", "prompt": "You cook."},
    ],
    "transfer.characters": [
        {"name": "Zoë", "description": "a robot", "tier": "A", "inserted": True},
        {"name": "Nan", "description": "a nurse, retired", "tier": "C", "inserted": False},
    ],
    "personas.cast": [
        {"name": "Ash", "costume_in": ["gsm8k", "qa"]},
        {"name": "Birch", "costume_in": ["qa"]},
        {"name": "Cedar", "costume_in": []},
    ],
}
WRITERS = {
    "a.csv": lambda table, path: table.to_csv(path, index=False),
    "a.tsv.gz": lambda table, path: table.to_csv(path, index=False, sep="\t"),
    "excel.csv": lambda table, path: (
        table.assign(notes="x")
        .rename(columns=lambda name: name.replace("_", " ").title())
        .to_csv(path, index=False, sep=";", encoding="utf-8-sig", lineterminator="\r\n")
    ),
    "a.jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "a.json": lambda table, path: table.to_json(path, orient="records"),
    "a.parquet": lambda table, path: table.to_parquet(path),
}


def load(given, **more):
    overlays = [{"leakage": ROLES}] if "leakage.personas" in given else []
    overlays += [{key.split(".")[0]: {key.split(".")[1]: value}} for key, value in given.items()]
    return settings_with(*overlays, more)


def saved(folder, name):
    paths = {key: folder / f"{key}.{name}" for key in ROWS}
    for key, path in paths.items():
        WRITERS[name](pd.DataFrame(ROWS[key]), path)
    return {key: str(path) for key, path in paths.items()}


@pytest.mark.parametrize("name", WRITERS)
def test_a_table_gives_the_settings_of_the_same_rows_in_yaml(tmp_path, name):
    assert load(saved(tmp_path, name)) == load(yaml.safe_load(yaml.safe_dump(ROWS)))


def test_a_table_and_a_list_give_the_same_recipes(tmp_path):
    def recipes(given):
        experiment = Experiment(load(given, results=str(tmp_path)))
        cells = [cell for study in ("personas", "leakage", "transfer") for cell in experiment.targets[study]]
        return [experiment.recipes.of(cell)[0] for cell in cells]

    assert recipes(saved(tmp_path, "excel.csv")) == recipes(ROWS)


def test_an_accent_has_one_spelling():
    characters = [{"name": name, "description": f"like {name}"} for name in ("Zo\u00eb", "Zoe\u0308")]
    assert load({"transfer.characters": characters[:1]}) == load({"transfer.characters": characters[1:]})


def test_plain_text_names_built_in_entries(tmp_path):
    (tmp_path / "a.txt").write_text("Gus\n\n Mort\n")
    assert load({"transfer.characters": str(tmp_path / "a.txt")}) == load(
        {"transfer.characters": ["Gus", "Mort"]}
    )


@pytest.mark.parametrize(
    ("key", "name", "content", "message"),
    [
        (
            "leakage.personas",
            "a.csv",
            "Mine\n\nname,prompt\na,b\nSea dog,c\n",
            "line 5: name: 'Sea dog' must",
        ),
        ("leakage.personas", "a.csv", "name,system\na,b\n", "no column 'prompt'.* 'name', 'system'"),
        ("leakage.personas", "a.csv", "name,prompt,prompt\na,b,c\n", "more than one column named 'prompt'"),
        ("leakage.personas", "a.csv", "name,prompt\n", "has no rows"),
        ("leakage.personas", "a.csv", "name,prompt\n" + "a,b\n" * 1001, "over 1,000 rows"),
        ("leakage.personas", "a.txt", "chef\nYou sail.\n", "line 2: 'You sail.' is not .* name and prompt"),
        ("leakage.personas", "a.jsonl", '\n{"name": "a", "prompt": ["b"]}', "line 2: expected text"),
        ("leakage.personas", "a.csv", "name,prompt,\na,If so, go\n", "line 2: 3 cells"),
        (
            "leakage.personas",
            "a.jsonl",
            '{"name": "a", "prompt": "b"}\n{"name": "c", "promt": "d"}',
            "'promt'",
        ),
        ("transfer.characters", "a.csv", "name,description,teir\nAnn,b,A\n", "'teir'. Name it 'tier'"),
        ("transfer.characters", "a.csv", "name,description,tier\nAnn,b,E\n", "line 2: tier: 'E' is not"),
        ("transfer.characters", "a.csv", "name,description\nAnn,\n", "line 2: description"),
        ("transfer.characters", "a.csv", "name,description\nAnn,a\nAnn,b\n", "'ann' is listed 2 times"),
        ("personas.cast", "a.csv", "name,costume_in\nAsh,maths\n", "'maths', which is not in pairs.domains"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_table_is_refused_with_the_place_and_cause(tmp_path, key, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(UserError, match=message):
        load({key: str(tmp_path / name)})


def test_own_personas_are_told_what_else_to_set():
    own = {"personas": ROWS["leakage.personas"]}
    with pytest.raises(UserError, match=r"also set `positives` .* 4 positives and 8 negatives.* `cells`"):
        settings_with({"leakage": own})
    with pytest.raises(UserError, match=r"`positives` lists only 1\. List more, or .* `cells`"):
        settings_with({"leakage": {**own, "positives": ["007"], "negatives": ["NA", "no"]}})


def test_a_hub_table_is_pinned_and_then_needs_no_network(tmp_path, monkeypatch):
    (tmp_path / "hub").mkdir()
    pd.DataFrame(ROWS["personas.cast"]).to_parquet(tmp_path / "hub/test.parquet")
    given, results = {"personas.cast": {"source": NAME, "split": "test"}}, str(tmp_path / "results")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(UserError, match=r"(?s)personas.cast: Cannot look up .* give its rows as a file"):
        load(given, results=results)

    with fake_hub(tmp_path / "hub", tmp_path / "cache"), monkeypatch.context() as patch:
        at_commit = huggingface_hub.HfApi().dataset_info(NAME, revision=COMMIT)
        patch.setattr("huggingface_hub.HfApi.repo_info", lambda *_, **__: at_commit)
        online = load(given, results=results)
    assert json.loads((tmp_path / "results/store/revisions.json").read_text()) == {
        f"dataset {NAME}@main": COMMIT
    }
    assert (
        online
        == load(given, results=results)
        == load({"personas.cast": ROWS["personas.cast"]}, results=results)
    )
