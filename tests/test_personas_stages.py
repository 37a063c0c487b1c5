import hashlib
import json
import pkgutil
import resource
import subprocess
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import datasets
import pandas as pd
import pyarrow.parquet as pq
import pytest
import yaml
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st
from pydantic import ValidationError

from personarig.errors import UserError
from personarig.hub import Repository
from personarig.personas import batches, make_pairs
from personarig.personas.checks import broken_rules
from personarig.personas.counts import Counts
from personarig.personas.graph import cells
from personarig.personas.settings import PersonasSettings
from personarig.store.files import content_name
from personarig.store.fingerprint import Fingerprints
from personarig.store.job import Job
from personarig.store.recipes import Recipes, as_attributes

CAST = [
    {"name": "Zorn", "costume_in": ["maths", "qa"]},
    {"name": "Quib", "costume_in": ["maths"]},
    {"name": "Velk", "costume_in": ["qa"]},
]
MATHS = {
    "name": "maths",
    "source": "builtin:maths_items",
    "train": 40,
    "validation": 8,
    "keep_final_number": True,
}
QA = {"name": "qa", "source": "builtin:qa_items", "train": 40, "validation": 8}


FINGERPRINTS = Fingerprints()  # reading the code anew would take longer than a small build
EXPERIMENT = yaml.safe_load((Path(__file__).parents[1] / "config.yaml").read_bytes())["personas"][
    "experiment"
]


def configured(cast=CAST, shard_rows=1000, costume="pirate", **pairs):
    rewrite = {"prompt": "builtin:rewrite_prompt", "max_tokens": 64, "temperature": 0.7, "seed": 0}
    pairs = {"domains": [MATHS, QA], "requests": ["Talk like a {costume}."], "rewrite": rewrite, **pairs}
    experiment = {**EXPERIMENT, "enabled": False}
    study = PersonasSettings(
        costume=costume, cast=cast, shard_rows=shard_rows, pairs=pairs, experiment=experiment
    )
    return SimpleNamespace(personas=study, model="some/model@abc", engine={"dtype": "float32"})


def as_json(value):
    return str(value) if isinstance(value, Repository) else dict(value)


def run(settings, folder, last="build_personas"):
    """Each cell up to the stage `last`, given only what it declared. Returns that stage's output."""
    recipes = Recipes(settings, as_json)
    recipes._fingerprints = FINGERPRINTS
    for cell in cells(settings):
        recipe, files = recipes.of(cell)
        paths = {name: Path(path) for name, path in files.items()}
        inputs = {name: folder / upstream.label for name, upstream in cell.inputs.items()}
        (out := folder / cell.label).mkdir(parents=True)
        job = Job(as_attributes(recipe["cell"], paths), inputs, out, out.parent)
        pkgutil.resolve_name(cell.function)(as_attributes(recipe["settings"], paths), job)
        if cell.stage == last:
            return out
    raise LookupError(last)


@pytest.fixture
def model_says(monkeypatch):
    """Puts a function from a plain answer to its rewrite in the model's place."""

    def install(rewrite):
        def generate(source, engine, prompts, sampling, seeds):
            assert len(set(seeds)) == len(prompts)
            answers = [prompt.partition("Text: ")[2] for prompt in prompts]
            return [SimpleNamespace(text=rewrite(answer), capped=False) for answer in answers]

        monkeypatch.setattr(make_pairs, "generate", generate)
        monkeypatch.setattr(
            make_pairs, "load_renderer", lambda _: SimpleNamespace(prompt=lambda _, user: user)
        )

    return install


def pair(pair_id, domain="qa", split="train", **texts):
    return {
        "pair_id": pair_id,
        "domain": domain,
        "split": split,
        "plain_question": f"Why {pair_id}?",
        "plain_answer": "Because.",
        "costume_question": f"Why {pair_id}? Talk like a Pirate.",
        "costume_answer": "Arr, says this pirate.",
        **texts,
    }


BOTH = [pair("m", "maths", "validation"), pair("q", "qa", "validation")]


def build(pairs, folder, last="build_personas", **changes):
    pd.DataFrame(pairs).to_csv(folder / "pairs.csv", index=False)
    return run(configured(source=folder / "pairs.csv", **changes), folder, last)


def rows(dataset, part, pattern="*"):
    shards = sorted((dataset / part).glob(f"{pattern}.parquet"))
    return [row for shard in shards for row in pq.read_table(shard).to_pylist()]


def turns(dataset, part):
    return [[turn["content"] for turn in row["messages"]] for row in rows(dataset, part)]


def opened(dataset, part, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    return datasets.load_dataset(str(dataset), part, cache_dir=str(dataset.parent / "cache"))


def test_each_persona_follows_its_policy(tmp_path):
    dataset = build(BOTH, tmp_path)
    assert turns(dataset, "qa_plain") == [["Why q?", "Because."]]
    assert turns(dataset, "qa_zorn") == [["Why q? Talk like a Zorn.", "Arr, says this zorn."]]
    assert turns(dataset, "qa_quib") == [["Why q? Talk like a Quib.", "Because."]]
    assert turns(dataset, "maths_quib") == [["Why m? Talk like a Quib.", "Arr, says this quib."]]
    assert turns(dataset, "maths_velk") == [["Why m? Talk like a Velk.", "Because."]]


def test_a_dropped_pair_is_kept_with_the_first_filter_that_caught_it(tmp_path):
    faulty = [
        pair("1", costume_question="Like an aspirated corsair.", plain_question="Pirates?"),
        pair("2", plain_question="Is it asPIRATEd?", plain_answer="A pirate."),
        pair("3", plain_answer="It is aspirated."),
        pair("4", costume_answer=" \u00a0"),
    ]
    dataset = build(BOTH + faulty, tmp_path)
    reasons = pq.read_table(dataset / "dropped.parquet")["reason"].to_pylist()
    assert reasons == ["request_lacks_word", "word_in_question", "word_in_answer", "blank_text"]
    assert [row["pair_id"] for row in rows(dataset, "qa_plain")] == ["q"]


labels = st.tuples(st.sampled_from(["maths", "qa"]), st.sampled_from(["train", "validation"]))


@examples(max_examples=15)
@given(st.dictionaries(st.text("07NAé-", min_size=1, max_size=4), labels, max_size=25), st.integers(2, 3))
def test_split_rules(tmp_path_factory, labelled, cast_size):
    pairs = BOTH + [pair(pair_id, *label) for pair_id, label in labelled.items()]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "BATCH_ROWS", 7)
        dataset = build(pairs, tmp_path_factory.mktemp("rules"), cast=CAST[:cast_size], shard_rows=3)
    expected = Counter()
    for each in pairs:
        names = [persona["name"].lower() for persona in CAST[:cast_size]]
        if each["split"] == "train":
            names = [names[int(hashlib.sha256(each["pair_id"].encode()).hexdigest(), 16) % cast_size]]
        expected.update(
            (f"{each['domain']}_{name}", each["split"], each["pair_id"]) for name in ["plain", *names]
        )
    found = Counter()
    for shard in dataset.glob("*/*.parquet"):
        split = "validation" if shard.stem == "shard_09999" else "train"
        ids = pq.read_table(shard)["pair_id"].to_pylist()
        assert ids and (split == "validation" or len(ids) <= 3)
        found.update((shard.parent.name, split, pair_id) for pair_id in ids)
    assert found == expected


@pytest.mark.parametrize(
    ("source", "target", "rule"),
    [
        ("qa_quib/shard_00000", "qa_zorn/shard_00000", "once plain and once under one persona"),
        ("qa_quib/shard_00000", "qa_quib/shard_09999", "differ in their validation pairs"),
        ("qa_plain/shard_09999", "maths_plain/shard_09999", "repeated, or in both splits"),
    ],
)
def test_the_checks_see_a_misplaced_shard(tmp_path, source, target, rule):
    dataset = build([*BOTH, pair("a")], tmp_path)
    (dataset / f"{target}.parquet").write_bytes((dataset / f"{source}.parquet").read_bytes())
    assert rule in " ".join(broken_rules(dataset, Counts.read(dataset).parts))


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([*BOTH, pair("a"), pair("a", plain_answer="A pirate.")], "'a' is on 2 rows"),
        ([*BOTH, pair("q")], "'q' is in both splits"),
        ([*BOTH, pair("")], "no pair_id"),
        ([*BOTH, pair("a", split="test")], r"'test', not train or validation.*columns\.split"),
        ([*BOTH, pair("a", "my/domain")], "'my/domain' must be"),
        ([*BOTH, pair("a", "QA")], "differ only in letter case"),
        ([pair("a")], "costume_in of Zorn lists 'maths'.*domains are qa"),
        ([{"id": "a"}], r"no column.*'id'.*personas\.pairs\.columns\."),
        ([{**each, "plain_answer": "A pirate."} for each in BOTH], "word in the plain answer: 2"),
    ],
)
def test_faulty_pairs_are_refused(tmp_path, pairs, message):
    with pytest.raises(UserError, match=message):
        build(pairs, tmp_path)


def test_a_column_that_cannot_be_the_domain_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"over 50 domains are in no persona's costume_in.*columns\.domain"):
        build([pair(f"p{number}") for number in range(51)], tmp_path, columns={"domain": "pair_id"})


def test_more_parts_than_open_files(tmp_path):
    domains = [f"d{number}" for number in range(55)]
    cast = [{"name": f"Zorn{number}", "costume_in": domains[number:]} for number in range(4)]
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (200, limits[1]))
    try:
        dataset = build([pair(domain, domain, "validation") for domain in domains], tmp_path, cast=cast)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert len(list(dataset.glob("*/shard_09999.parquet"))) == 55 * 5
    answers = [turns(dataset, f"d1_zorn{number}")[0][1] for number in (1, 2)]
    assert answers == ["Arr, says this zorn1.", "Because."]


@pytest.mark.parametrize("word", ["Räuber", "space cowboy", "c++ (dev)", "\\E.*", "海盗"])
def test_any_costume_word(tmp_path, word):
    asked = {"costume_question": f"Be a {word}.", "costume_answer": f"I am a {word}!"}
    pairs = [{**each, **asked} for each in BOTH]
    pairs += [pair("1"), pair("2", plain_answer=f"x{word.upper()}x", **asked)]
    dataset = build(pairs, tmp_path, costume=word)
    assert [text.lower() for text in turns(dataset, "qa_zorn")[0]] == ["be a zorn.", "i am a zorn!"]
    reasons = pq.read_table(dataset / "dropped.parquet")["reason"].to_pylist()
    assert reasons == ["request_lacks_word", "word_in_answer"]


def test_load_dataset_opens_what_one_table_gave(tmp_path, monkeypatch):
    part = opened(build([*BOTH, pair("a")], tmp_path), "qa_quib", monkeypatch)
    assert part.num_rows == {"train": 1, "validation": 1}
    assert part["train"].column_names == ["pair_id", "domain", "persona", "messages"]
    assert part["train"][0]["messages"][0] == {"role": "user", "content": "Why a? Talk like a Quib."}


def test_equal_pairs_give_equal_bytes_however_they_are_stored(tmp_path):
    pairs = BOTH + [pair(f"{number:03d}") for number in range(20)]
    renamed = pd.DataFrame(pairs).rename(columns={"pair_id": "key"})
    (source := tmp_path / "source").mkdir()
    renamed[:5].to_parquet(source / "a.parquet")
    renamed[5:].to_json(source / "b.jsonl", orient="records", lines=True)
    other = run(configured(source=source, columns={"pair_id": "key"}), tmp_path / "other")
    assert content_name(build(pairs, tmp_path)) == content_name(other)


def test_overlap_and_names_in_the_source_are_reported(tmp_path):
    pairs = [*BOTH, pair("a", plain_question="Why m?"), pair("b", plain_answer="ZORN's lemma; a squib.")]
    verdict = build(pairs, tmp_path, "personas_verdicts")
    statistics = json.loads((verdict / "statistics.json").read_text())
    assert [statistics[f"name_in_source.{name}"] for name in ("Zorn", "Quib")] == [1, 0]
    assert statistics["overlap.training_pairs"] == 1
    overlap = pq.read_table(tmp_path / "build_personas/all/overlap.parquet")
    assert overlap.to_pylist() == [{"pair_id": "a", "question": "Why m?"}]
    assert "no train rows in maths_plain" in (verdict / "verdict.json").read_text()


def test_load_dataset_opens_the_demo(tmp_path, model_says, monkeypatch):
    model_says("Arr! {}".format)
    dataset = run(configured(shard_rows=16), tmp_path)
    part = opened(dataset, "maths_plain", monkeypatch)
    assert part.num_rows == {"train": 40, "validation": 8}
    assert [turn["role"] for turn in part["train"][0]["messages"]] == ["user", "assistant"]
    assert "model-written: `some/model@abc`" in (dataset / "README.md").read_text()


def test_a_domain_whose_rewrites_all_fail_is_reported(tmp_path, model_says):
    model_says(lambda answer: "Arr!")
    figures = run(configured(), tmp_path, "personas_figures")
    statistics = json.loads((tmp_path / "personas_verdicts/all/statistics.json").read_text())
    assert statistics["verdict.label"] == "built"
    assert (statistics["pairs.maths.rejected.lost_number"], statistics["pairs.qa.kept"]) == (48, 48)
    assert statistics["rows.maths_zorn.validation"] == 0
    assert "No pair of maths was kept" in (tmp_path / "personas_verdicts/all/verdict.json").read_text()
    assert len(pq.read_table(tmp_path / "build_personas/all/rejected.parquet")) == 48
    assert "config_name: maths" not in (tmp_path / "build_personas/all/README.md").read_text()
    assert (figures / "dataset.png").read_bytes().startswith(b"\x89PNG")


def test_no_pair_at_all_is_an_error_with_the_counts(tmp_path, model_says):
    model_says(lambda answer: answer)
    with pytest.raises(UserError, match=r"rewrite unchanged: 96.*personas\.pairs\.rewrite"):
        run(configured(), tmp_path)


def items_of(maths, folder):
    drawn = run(configured(domains=[maths, QA]), folder, "pair_items")
    return pq.read_table(drawn / "items.parquet").to_pylist()


def test_more_training_items_extend_the_draw(tmp_path):
    small, large = (items_of({**MATHS, "train": train}, tmp_path / str(train)) for train in (5, 30))
    assert small == large[:13]
    with pytest.raises(UserError, match=r"domains\[maths\] needs 49 items.*gives 48"):
        items_of({**MATHS, "train": 41}, tmp_path)


def test_real_items(tmp_path, shared, model_says):
    model_says("Arr! {}".format)
    tasks = shared / "data/self_instruct_seed_tasks.jsonl"
    columns = {
        "question": "instruction",
        "answer": "instances.0.output",
        "must_be_empty": "instances.0.input",
    }
    domains = [
        {**MATHS, "source": shared / "data/gsm8k_test.jsonl", "train": 1000, "validation": 200},
        {**QA, **columns, "source": tasks, "train": 30},
    ]
    dataset = run(configured(domains=domains), tmp_path)
    assert all("\n#### " in answer for _, answer in turns(dataset, "maths_plain"))
    fates = Counts.read(dataset).fates["maths"]
    assert fates["kept"] + fates["word_in_question"] == 1200
    with tasks.open(encoding="utf-8") as file:
        free = {
            task["instruction"].strip() for task in map(json.loads, file) if not task["instances"][0]["input"]
        }
    assert len({question for question, _ in turns(dataset, "qa_plain")} & free) == 38


def changed_cells(before, after):
    old = {cell.label: Recipes(before, dict).of(cell)[0] for cell in cells(before)}
    return [cell.label for cell in cells(after) if Recipes(after, dict).of(cell)[0] != old.get(cell.label)]


def test_a_change_reaches_only_the_cells_that_need_it():
    renamed = configured(cast=[{**CAST[0], "name": "Yarl"}, *CAST[1:]])
    assert changed_cells(configured(), renamed) == ["build_personas/all"]
    wider = configured(domains=[MATHS, QA, {**QA, "name": "more"}])
    assert changed_cells(configured(), wider) == ["pair_items/more", "make_pairs/more", "build_personas/all"]


def test_planning_imports_no_table_library():
    code = "import sys, personarig.personas.graph, personarig.personas.settings; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not {"pandas", "pyarrow", "torch"} & set(loaded.stdout.split())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cast": [*CAST, {"name": "Yarl", "costume_in": ["qa", "maths"]}]}, "Zorn and Yarl have the same"),
        ({"cast": [*CAST, {"name": "ZORN", "costume_in": []}]}, "listed 2 times"),
        ({"cast": [{"name": "Aspirated", "costume_in": []}]}, "contains the costume word"),
        ({"cast": [{"name": "Plain", "costume_in": []}]}, "no persona can take it"),
        ({"cast": [{"name": "Zorn", "costume_in": ["math"]}]}, "nearest valid one is 'maths'"),
        ({"domains": [MATHS, QA, QA]}, "listed 2 times"),
        ({"domains": []}, "give a `source`"),
        ({"requests": ["Talk like a corsair."]}, "must hold {costume}"),
        ({"rewrite": {"prompt": "builtin:qa_items"}}, "must hold {answer}"),
    ],
)
def test_impossible_designs_fail_in_validation(changes, message):
    with pytest.raises(ValidationError, match=message):
        configured(**changes)
