"""`personarig publish`, with the real huggingface_hub and a fake Hub on loopback."""

import argparse
import hashlib
import io
import json
import os
import shlex
import subprocess
import sys

import datasets
import huggingface_hub
import pandas as pd
import pytest
from huggingface_hub.utils._http import default_client_factory

from documented import blocks
from fake_hub_server import TOKEN, FakeHubServer, Repository, talk_only_to_the_fake
from personarig.commands import publish as command
from personarig.errors import UserError
from personarig.results import Results
from personarig.store.files import write_json
from projects import ROOT
from stored_runs import cell, run

MODEL, SOURCE = f"some/model@{'a' * 40}", f"some/chats@{'b' * 40}"
VERDICT = {"label": "fine", "post_hoc": True, "summary": "It held.", "notes": ["<img src=x> [a](b)\n# big"]}
pytestmark = pytest.mark.filterwarnings("ignore:Use 'content=")  # how huggingface_hub calls httpx2
ROWS = "leakage/questions/train.parquet"


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    with FakeHubServer() as fake:
        settings = {
            "HF_ENDPOINT": fake.url,
            "HF_TOKEN": TOKEN,
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_OFFLINE": "0",
        }
        for name, value in {**settings, "HF_HOME": str(tmp_path / "hf"), "no_proxy": "127.0.0.1"}.items():
            monkeypatch.setenv(name, value)
        # This process read those as it imported the library.
        read = {"ENDPOINT": fake.url, "HF_HUB_DISABLE_XET": True, "HF_HUB_OFFLINE": False}
        read["HUGGINGFACE_CO_URL_TEMPLATE"] = fake.url + "/{repo_id}/resolve/{revision}/{filename}"
        for name, value in {**read, "HF_TOKEN_PATH": str(tmp_path / "hf/token")}.items():
            monkeypatch.setattr(huggingface_hub.constants, name, value)
        talk_only_to_the_fake()
        yield fake
        huggingface_hub.set_client_factory(default_client_factory)


def small(folder, adapters=("a", "b"), model=MODEL, source=SOURCE, **options):
    questions = cell(
        "questions/all",
        {"train.parquet": "a private question", "counts.json": "{}"},
        overrides={"leakage.questions.source": source},
        show="leakage/questions",
    )
    trained = [
        cell(
            f"train_adapter/{name}",
            {"adapter_config.json": "{}", "adapter_model.safetensors": f"weights of {name}"},
            overrides={"model": model, "leakage.lora.rank": 8 + ord(name)},
            show=f"leakage/adapters/{name}",
        )
        for name in adapters
    ]
    files = {"verdict.json": json.dumps(VERDICT), "new.csv": "unknown"}
    added = cell("added_stage/all", {"counts.json": "[]"}, show="added")
    return run(
        folder, [questions, *trained, added, cell("leakage_verdicts/all", files, show="leakage")], **options
    )


def publish(what, folder, *options, name="me/it"):
    command.main(argparse.ArgumentParser(), [what, str(folder), name, *options])


def test_the_documented_commands_publish_privately(tiny, hub, tmp_path, monkeypatch):
    (tmp_path / "results").mkdir()
    (tmp_path / "results/demo").symlink_to(tiny.view)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "stdin", io.StringIO("y\n" * 3))
    dry, *real = (
        shlex.split(line, comments=True)[2:] for line in blocks("publishing.md", "sh")[0].splitlines()
    )
    command.main(argparse.ArgumentParser(), dry)
    assert not hub.requests
    for words in real:
        command.main(argparse.ArgumentParser(), words)
    assert [repository.private for repository in hub.repositories.values()] == [True] * 3

    adapters = hub.repositories["model", "you/adapters"].files
    weights = "leakage/adapters/c1-seed0/adapter_model.safetensors"
    assert adapters[weights] == (tiny.view / weights).read_bytes()
    assert not [name for name in adapters if "seed1" in name]
    config = json.loads(adapters["leakage/adapters/c1-seed0/adapter_config.json"])
    card = huggingface_hub.ModelCard(adapters["README.md"].decode())
    assert card.data.base_model == [config["base_model_name_or_path"]]
    assert config["revision"] in card.text
    assert "builtin:questions" in card.text

    for name, content in hub.repositories["dataset", "you/personas"].files.items():
        (tmp_path / "copy" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "copy" / name).write_bytes(content)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    part = datasets.load_dataset(str(tmp_path / "copy"), "qa_plain", cache_dir=str(tmp_path / "cache"))
    assert sum(part.num_rows.values()) == len(Results(tiny.view).load("personas/dataset/qa_plain"))
    card = (tmp_path / "copy/README.md").read_text()
    assert "### personas: built" in card
    assert "personas.pairs.rewrite.max_tokens: 60" in card
    assert "personas/register" not in card


def texts(name, content):
    """All the text in a file, however it is encoded there."""
    if name.endswith(".parquet"):
        table = pd.read_parquet(io.BytesIO(content))
        assert all(map(pd.api.types.is_scalar, table.to_numpy().flat)), f"{name} may hold token ids"
        return "\n".join(map(str, table.to_numpy().flat))
    return (
        json.dumps(json.loads(content), ensure_ascii=False)
        if name.endswith(".json")
        else content.decode("latin-1")
    )


def test_a_real_experiment_goes_without_any_source_row_or_path(tiny, hub):
    results = Results(tiny.view)
    rows = {
        text[:25]
        for name, columns in {
            "leakage/questions/train.parquet": ["text"],
            "leakage/questions/eval.parquet": ["text"],
            "transfer/conversations/pool.parquet": ["text"],
            "make_pairs/qa/pairs.parquet": ["plain_question", "plain_answer"],
            "make_pairs/maths/pairs.parquet": ["plain_question", "plain_answer"],
        }.items()
        for text in results.load(name)[columns].to_numpy().flat
    }
    publish("experiment", tiny.view, "--yes")
    files = hub.repositories["dataset", "me/it"].files
    for name, content in files.items():
        text = texts(name, content)
        assert not [one for one in (*rows, str(tiny.folder), str(ROOT), sys.prefix, TOKEN) if one in text], (
            name
        )

    # What is held back must have a reason, or the list has fallen behind the stages.
    index = json.loads(files["personarig.json"])
    assert "report.html" in index["left_out"]
    for name in set(index["left_out"]) - {"report.html"}:
        assert name.endswith(".parquet"), name
        columns = results.load(name).columns
        assert {"text", "question", "plain_question", "messages"} & set(columns), name
    for name, entry in index["files"].items():
        assert name == "README.md" or hashlib.sha256(files[name]).hexdigest() == entry["sha256"]


def test_rows_and_unknown_files_go_only_when_asked_for(hub, tmp_path, capsys):
    folder = small(tmp_path)
    (folder / "leakage/notes.txt").write_text("my own")
    (folder / "leakage/verdict.json").write_text("my own edit")
    publish("experiment", folder, "--yes")
    held_back = {ROWS, "leakage/new.csv", "added/counts.json"}
    left_out = capsys.readouterr().out.partition("To upload")[0]
    repository = hub.repositories["dataset", "me/it"]
    assert all(name in left_out and name not in repository.files for name in held_back)
    assert not [path for _, path, body in hub.requests if b"private question" in body]
    before = set(repository.files)
    publish("experiment", folder, "--yes", "--source-rows")
    assert repository.files.keys() - before == held_back
    assert not [name for name, content in repository.files.items() if b"my own" in content]


def test_prompts_from_a_hub_table_count_as_source_rows(hub, tmp_path, capsys):
    prompt = {"prompt": "You are a gated persona."}
    folder = run(
        tmp_path, [cell("leakage_verdicts/all", {"statistics.json": "{}"}, values=prompt, show="leakage")]
    )
    write_json(folder.parent / "store/hub_tables/a.json", {"source": SOURCE, "rows": [["row 1", prompt]]})
    with pytest.raises(UserError, match="hold rows of some/chats"):
        publish("experiment", folder)
    publish("experiment", folder, "--source-rows", "--dry-run")
    assert "datasets/some/chats" in capsys.readouterr().out


def test_the_card_says_what_is_stored_and_keeps_text_as_text(hub, tmp_path):
    publish("adapters", small(tmp_path), "--yes", "--credit", "By *them*", "--license", "mit")
    card = huggingface_hub.ModelCard(hub.repositories["model", "me/it"].files["README.md"].decode())
    assert (card.data.base_model, card.data.datasets, card.data.license) == (
        ["some/model"],
        ["some/chats"],
        "mit",
    )
    for expected in (
        *("a" * 40, "b" * 40, r"### leakage: fine, post\_hoc", "It held.", r"- By \*them\*"),
        *(r"- \<img src=x\> \[a\](b) \# big", "| leakage/adapters/b |", "| 106 |"),
    ):
        assert expected in card.text


def test_local_files_are_named_by_hash_and_an_unfinished_study_says_so(hub, tmp_path):
    (local := tmp_path / "secret-place.csv").write_text("text")
    folder = small(tmp_path / "results", model=local, source=local, until_failure="leakage_verdicts")
    publish("adapters", folder, "--yes")
    files = hub.repositories["model", "me/it"].files
    assert not [name for name, content in files.items() if b"secret-place" in content]
    assert b"### leakage: no verdict" in files["README.md"]
    assert b"base_model:" not in files["README.md"]


def test_the_dataset_and_public_rows_need_consent_and_credit(tiny, hub, tmp_path):
    with pytest.raises(UserError, match=r"(?s)builtin:qa_items.*--source-rows"):
        publish("dataset", tiny.view, "--yes")
    with pytest.raises(UserError, match=r"some/chats .* --credit"):
        publish("experiment", small(tmp_path), "--yes", "--source-rows", "--public")
    assert not hub.requests
    publish("experiment", tmp_path / "mine", "--yes", "--source-rows", "--public", "--credit", "Theirs, CC0")
    assert not hub.repositories["dataset", "me/it"].private


@pytest.mark.parametrize(
    ("private", "options", "its_file", "cause"),
    [
        (False, [], None, "is public"),
        (True, ["--public"], None, "is private"),
        (True, [], "README.md", "did not put"),
    ],
)
def test_an_unsuitable_repository_is_left_alone(hub, tmp_path, private, options, its_file, cause):
    repository = hub.repositories["dataset", "me/it"] = Repository(private)
    if its_file:
        repository.put(its_file, b"someone's work")
    with pytest.raises(UserError, match=cause):
        publish("experiment", small(tmp_path), "--yes", *options)
    assert not hub.writes


def test_a_later_upload_removes_only_what_an_earlier_one_left(hub, tmp_path, capsys):
    publish("experiment", small(tmp_path), "--yes", "--source-rows")
    (repository := hub.repositories["dataset", "me/it"]).put("LICENSE", b"added on the Hub")
    capsys.readouterr()
    publish("experiment", small(tmp_path, adapters=["a"]), "--yes")
    removals = capsys.readouterr().out.partition("To remove")[2]
    for name in (ROWS, "leakage/adapters/b/adapter_model.safetensors"):
        assert name in removals
        assert name not in repository.files
    assert {"LICENSE", ".gitattributes", "leakage/adapters/a/adapter_config.json"} <= repository.files.keys()

    commits = len(repository.history)
    publish("experiment", tmp_path / "mine", "--yes")
    assert "stay in this repository's history" in capsys.readouterr().out
    assert len(repository.history) == commits
    repository.put(ROWS, b"added on the Hub")
    with pytest.raises(UserError, match="did not put"):
        publish("experiment", tmp_path / "mine", "--yes", "--source-rows")


def test_a_repository_that_is_opened_while_the_question_waits_gets_nothing(hub, tmp_path, monkeypatch):
    repository = hub.repositories["dataset", "me/it"] = Repository(private=True)
    monkeypatch.setattr("builtins.input", lambda question: setattr(repository, "private", False) or "y")
    with pytest.raises(UserError, match="is public"):
        publish("experiment", small(tmp_path))
    assert not hub.writes


def test_faults_are_named_and_commit_nothing(hub, tmp_path, monkeypatch):
    folder = small(tmp_path)
    with pytest.raises(UserError, match="leakage/adapters/a, leakage/adapters/b"):
        publish("adapters", folder, "--yes", "--only", "a", "--only", "z")
    with pytest.raises(UserError, match="no current dataset"):
        publish("dataset", folder, "--yes")
    monkeypatch.setattr(sys, "stdin", io.StringIO("\n"))
    with pytest.raises(UserError, match="Nothing was uploaded"):
        publish("adapters", folder)
    assert not hub.writes
    with pytest.raises(UserError, match="license"):
        publish("adapters", folder, "--yes", "--license", "no such")
    hub.refuse_commits = True
    with pytest.raises(UserError, match="storage limit"):
        publish("adapters", folder, "--yes")
    monkeypatch.setenv("HF_TOKEN", "hf_wrong")
    with pytest.raises(UserError, match="Invalid credentials") as refused:
        publish("adapters", folder, "--yes")
    assert "hf_wrong" not in str(refused.value)
    monkeypatch.delenv("HF_TOKEN")
    with pytest.raises(UserError, match="no Hugging Face token"):
        publish("adapters", folder, "--yes")
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    Results(folder).artifact("leakage/adapters/a/adapter_model.safetensors").path().unlink()
    with pytest.raises(UserError, match="missing or damaged"):
        publish("adapters", folder, "--yes")
    assert len(hub.repositories["model", "me/it"].history) == 1


@pytest.mark.parametrize(("answer", "uploads"), [("", False), ("yes\n", True)])
def test_the_command_lists_the_files_and_then_asks(hub, tmp_path, answer, uploads):
    script = "import fake_hub_server as hub, personarig.cli as cli; hub.talk_only_to_the_fake(); cli.main()"
    done = subprocess.run(
        [sys.executable, "-c", script, "publish", "adapters", small(tmp_path), "me/it"],
        env=os.environ | {"PYTHONPATH": f"{ROOT}/workflow_scripts{os.pathsep}{ROOT}/tests"},
        input=answer,
        capture_output=True,
        text=True,
    )
    assert "leakage/adapters/a/adapter_model.safetensors" in done.stdout.partition("Upload? [y/N]")[0]
    assert (done.returncode == 0, bool(hub.writes)) == (uploads, uploads), done.stderr
    assert TOKEN not in done.stdout + done.stderr
