"""The API for notebooks."""

import json
import shutil

import datasets
import pandas as pd
import pytest

from documented import blocks
from personarig.errors import UserError
from personarig.results import Results
from stored_runs import cell, run

ADAPTER = {"adapter_config.json": "{}", "adapter_model.safetensors": "weights"}


def chain(word, name="all"):
    hidden = cell(f"draft/{name}", {"draft.txt": word})
    return [cell("final/all", {"final.txt": word.upper()}, inputs={"draft": hidden}, show="study")]


def test_the_documented_examples_run(tiny, tmp_path, monkeypatch):
    (tmp_path / "results").mkdir()
    (tmp_path / "results/demo").symlink_to(tiny.view)
    monkeypatch.chdir(tmp_path)
    made = {}
    for block in blocks("notebooks.md", "python"):
        exec(block, made)
    assert made["verdict"] == json.loads((tiny.view / "leakage/verdict.json").read_text())
    assert made["leakage"]["c1", "villain"] > 0
    assert next(iter(made["answer_vectors"].values())).shape == (made["base"].config.hidden_size,)
    assert "plain_question" in made["rewrites"]
    assert any(weight.any() for name, weight in made["model"].named_parameters() if "lora_B" in name)


def test_every_file_of_every_cell_loads(tiny):
    results = Results(tiny.view)
    files = results.files()
    index = json.loads((tiny / "results/store/views/tiny.json").read_text())
    assert set(files.loc[files["shown"], "name"]) == index["files"].keys()
    assert {label.split("/")[0] for label in index["cells"]} == set(files["cell"].str.split("/").str[0])
    for name in files["name"]:
        assert isinstance(results.load(name), bytes) == name.endswith((".png", ".pdf")), name


def test_shards_load_whole(tiny, tmp_path):
    whole = Results(tiny.view).load("personas/dataset/")
    counts = json.loads((tiny.view / "personas/dataset/counts.json").read_text())["parts"]
    expected = {
        (part["name"], split): rows for part in counts for split, rows in part["rows"].items() if rows
    }
    assert whole.groupby(["part", "split"]).size().to_dict() == expected
    stock = datasets.load_dataset(str(tiny.view / "personas/dataset"), "qa_plain", cache_dir=str(tmp_path))
    part = Results(tiny.view).load("personas/dataset/qa_plain")
    assert list(part["pair_id"]) == [*stock["train"]["pair_id"], *stock["validation"]["pair_id"]]


def test_names_and_ids_stay_text(tmp_path):
    text = "cell,persona,question,other,seed,value\n1,NA,12e345,007,0,0.10000000000000002\n2,null,5,8,1,\n"
    table = Results(run(tmp_path, [cell("a/b", {"t.csv": text}, show="")])).load("t.csv")
    assert table.iloc[0].tolist() == ["1", "NA", "12e345", "007", 0, 0.10000000000000002]
    assert table.iloc[1, :5].tolist() == ["2", "null", "5", "8", 1]
    assert pd.isna(table.loc[1, "value"])


def test_a_marker_comes_back_without_the_spreadsheets_apostrophe(tmp_path):
    results = Results(run(tmp_path, [cell("a/b", {"t.csv": "marker\n'=\n'tis\n"}, show="")]))
    assert results.load("t.csv")["marker"].tolist() == ["=", "'tis"]


def test_an_open_notebook_never_gets_a_stale_result(tmp_path):
    results = Results(run(tmp_path, chain("old")))
    assert results.load("draft/all/draft.txt") == "old"
    run(tmp_path, chain("new"), until_failure="draft")
    assert results.files().empty
    for name in ("draft/all/draft.txt", "study/final.txt"):
        with pytest.raises(UserError, match="no current file"):
            results.load(name)
    run(tmp_path, chain("new", "renamed"))
    assert list(results.files()["name"]) == ["draft/renamed/draft.txt", "study/final.txt"]
    assert results.load("study/final.txt") == "NEW"


def test_cells_with_the_same_bytes_keep_their_own_recipes(tmp_path):
    cells = [cell(f"a/run-{one}", {"f.txt": "same"}, {"seed": one}, show=f"s/{one}") for one in ("x1", "x2")]
    results = Results(run(tmp_path, cells))
    seeds = [results.artifact(f"s/{one}/f.txt").record["recipe"]["cell"]["seed"] for one in ("x1", "x2")]
    assert seeds == ["x1", "x2"]


def test_results_outlive_their_manifests(tmp_path):
    """Another experiment writes its own at the same key when a ledger has grown; a user may delete them."""
    for name in ("mine", "other"):
        run(tmp_path, [*chain("word"), cell("verdict/all", {"a.txt": "same", "b.txt": name}, show="")], name)
    ours, theirs = (
        tmp_path / "store/manifests" / f"{json.loads(index.read_text())['cells']['verdict/all']}.json"
        for index in sorted(tmp_path.glob("store/views/*.json"))
    )
    shutil.copy(theirs, ours)
    assert Results(tmp_path / "mine").load("b.txt") == "mine"
    shutil.rmtree(tmp_path / "store/manifests")
    results = Results(tmp_path / "mine")
    assert sorted(map(results.load, results.files()["name"])) == ["WORD", "mine", "same", "word"]
    shutil.rmtree(tmp_path / "store/memo")
    with pytest.raises(UserError, match="is gone"):
        Results(tmp_path / "mine").files()


def test_a_moved_folder_loads_and_damage_does_not(tmp_path):
    run(tmp_path / "here", [*chain("word"), cell("train/a", ADAPTER, show="study/a")])
    results = Results(shutil.move(tmp_path / "here", tmp_path / "there") / "mine")
    (results.folder / "study/final.txt").write_text("EDIT")
    assert results.load("study/final.txt") == "WORD"
    assert results.adapter("study/a") == tmp_path / "there/mine/study/a"

    (results.folder / "study/a/adapter_model.safetensors").write_text("WEIGHTS")
    with pytest.raises(UserError, match="changed or removed"):
        results.adapter("study/a")
    (stored := results.artifact("study/final.txt").path()).chmod(0o644)
    stored.write_text("WARD")
    with pytest.raises(UserError, match="damaged"):
        results.load("study/final.txt")
    assert stored.exists()


def test_a_wrong_name_gets_the_right_one(tmp_path):
    results = Results(run(tmp_path, chain("word")))
    with pytest.raises(UserError, match=r"'study/final\.txt'"):
        results.load("study/finale.txt")
    for folder in (tmp_path, tmp_path / "mien"):
        with pytest.raises(UserError, match=f"such as {tmp_path}/mine"):
            Results(folder)
