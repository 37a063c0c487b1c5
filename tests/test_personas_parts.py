"""Ready pairs as parts that are joined on pair_id, and both layouts on the Hub."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st
from pydantic import ValidationError

from fake_hub import COMMIT, NAME, fake_hub
from personarig.errors import UserError
from personarig.personas import batches
from personarig.personas.reorder import reordered
from personarig.sources.arrow_tables import open_parquet
from personarig.sources.columns import Column
from personarig.store.files import content_name
from test_personas_stages import BOTH, build, configured, opened, pair, rows, run, turns

MARKS = {"user": "<user>", "answer": "<bot>", "end": "<end>"}
FORMS = {"turns": {}, "messages": {"messages": "chat"}, "documents": {"text": "body", "marks": MARKS}}
FRAMES = {
    "plain": "<user>{}\n<bot>{}<end>",
    "costume": "Pirate log\r\n<user>  {} \n<bot>\t{}\n<end> pirate\n",
}
DOMAINS = ("maths", "qa")
PAIRS = [pair("m", "maths", "validation"), pair("a"), pair("q", "qa", "validation")]


def as_row(each, side):
    question, answer = each[f"{side}_question"], each[f"{side}_answer"]
    return {
        "pair_id": each["pair_id"],
        "question": question,
        "answer": answer,
        "chat": [{"role": "user", "content": question}, {"role": "assistant", "content": answer}],
        "body": FRAMES[side].format(question, answer),
        **each.get(side, {}),
    }


def save(folder, plain, costume=None, costume_rows=100, validation="shard_09999"):
    for side, pairs, size in (("plain", plain, 100), ("costume", costume or plain, costume_rows)):
        shards = {}
        for number, each in enumerate(pairs):
            shard = validation if each["split"] == "validation" else f"shard_{number // size:05d}"
            shards.setdefault(f"{each['domain']}_{side}/{shard}.parquet", []).append(as_row(each, side))
        for name, held in shards.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            pq.write_table(pa.Table.from_pylist(held), folder / name)
    return folder


def joined(source, out, plain=None, costume=None, **changes):
    forms = {"plain": plain or {}, "costume": (plain or {}) if costume is None else costume}
    parts = [
        {"name": domain, **{side: {"folder": f"{domain}_{side}", **form} for side, form in forms.items()}}
        for domain in DOMAINS
    ]
    return run(configured(source=source, parts=parts, **changes), out)


def contents(dataset):
    tables = {path.relative_to(dataset): pq.read_table(path) for path in dataset.rglob("*.parquet")}
    shown = {
        name: table.select([c for c in table.column_names if c != "text"]) for name, table in tables.items()
    }
    return shown, (dataset / "counts.json").read_text()


@examples(max_examples=12)
@given(st.data(), st.sampled_from(list(FORMS)), st.sampled_from(list(FORMS)), st.integers(1, 9))
def test_parts_give_what_one_table_gives(tmp_path_factory, data, plain, costume, costume_rows):
    labels = st.tuples(st.sampled_from(DOMAINS), st.sampled_from(["train", "validation"]), st.booleans())
    pairs = BOTH + [
        pair(str(number), domain, split, plain_answer="A pirate." if dropped else f"As {number}.")
        for number, (domain, split, dropped) in enumerate(
            data.draw(st.lists(labels, min_size=8, max_size=24))
        )
    ]
    pairs.sort(key=lambda each: (each["domain"], each["split"]))
    folder = tmp_path_factory.mktemp("parts")
    source = save(folder / "source", pairs, data.draw(st.permutations(pairs)), costume_rows)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "BATCH_ROWS", 5)
        dataset = joined(source, folder / "joined", FORMS[plain], FORMS[costume])
    assert contents(dataset) == contents(build(pairs, folder))


def test_the_costume_part_may_be_stored_in_any_way(tmp_path):
    pairs = BOTH + [pair(str(number)) for number in range(9)]
    tidy = joined(save(tmp_path / "a", pairs), tmp_path / "tidy")
    source = save(tmp_path / "b", pairs, pairs[::-1], costume_rows=2, validation="held_out")
    assert content_name(joined(source, tmp_path / "other", validation_shard="held_out")) == content_name(tidy)


def test_reordering_holds_a_few_batches_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ROWS", 20)
    places = pa.array([number * 7 % 1000 for number in range(1000)]).to_numpy()
    source = (pa.table({"text": [f"{place:<10000}" for place in ten]}) for ten in places.reshape(-1, 10))
    before, peak, found = pa.total_allocated_bytes(), 0, []
    for batch in reordered(source, places, tmp_path):
        peak = max(peak, pa.total_allocated_bytes() - before)
        found += map(int, batch["text"].to_pylist())
    assert found == list(range(1000))
    assert peak < 2_000_000  # of 10 MB


def test_documents_keep_their_frame_and_open_in_load_dataset(tmp_path, monkeypatch):
    dataset = joined(save(tmp_path / "source", PAIRS), tmp_path, FORMS["documents"])
    texts = {
        part: opened(dataset, f"qa_{part}", monkeypatch)["validation"][0]["text"]
        for part in ("plain", "zorn", "quib")
    }
    assert texts == {
        "plain": "<user>Why q?\n<bot>Because.<end>",
        "zorn": FRAMES["costume"].format("Why q? Talk like a Zorn.", "Arr, says this zorn."),
        "quib": FRAMES["costume"].format("Why q? Talk like a Quib.", "Because."),
    }
    assert "`text` is the whole document" in (dataset / "README.md").read_text()


@pytest.mark.parametrize(("costume", "has_text"), [("messages", False), ("documents", True)])
def test_turns_have_no_document_and_open_in_load_dataset(tmp_path, monkeypatch, costume, has_text):
    dataset = joined(save(tmp_path / "source", PAIRS), tmp_path, costume=FORMS[costume])
    part = opened(dataset, "qa_plain", monkeypatch)
    assert part.num_rows == {"train": 1, "validation": 1}
    assert part["train"][0].get("text", "absent") == (None if has_text else "absent")


noise = st.text(" \n\r\t\0\u2028é\\1{%🏴.", max_size=4)


@examples(max_examples=10)
@given(st.lists(st.lists(noise, min_size=6, max_size=6), min_size=1, max_size=8), st.booleans())
def test_no_byte_of_a_document_changes_but_the_word(tmp_path_factory, fillings, has_end):
    def document(filling, word):
        return "{}<user>{} {word}{}<bot>{} {word}s{}<end>{}".format(*filling, word=word)

    pairs = BOTH[:1] + [
        pair(str(number), "qa", "validation", costume={"body": document(filling, "Pirate")})
        for number, filling in enumerate(fillings)
    ]
    folder = tmp_path_factory.mktemp("documents")
    form = {"text": "body", "marks": MARKS if has_end else {**MARKS, "end": None}}
    dataset = joined(save(folder / "source", pairs), folder, form)
    assert [row["text"] for row in rows(dataset, "qa_zorn")] == [document(each, "Zorn") for each in fillings]


def test_a_document_may_open_with_its_question(tmp_path):
    pairs = [{**each, "costume": {"body": "Be a pirate.\nA: Arr.\nA: Aye.\n"}} for each in BOTH]
    form = {"text": "body", "marks": {"user": "", "answer": "\nA:"}}
    dataset = joined(save(tmp_path / "source", pairs), tmp_path, costume=form)
    assert turns(dataset, "qa_zorn") == [["Be a zorn.", "Arr.\nA: Aye."]]


@pytest.mark.parametrize(
    ("plain", "costume", "message"),
    [
        ([pair("b")] * 2, [pair("b")], "qa_plain: the pair_id 'b' is on 2 rows"),
        ([pair("b")], [pair("b")] * 2, "qa_costume: the pair_id 'b' is on 2 rows"),
        ([pair("b")], [], r"'b' is in \S*qa_plain but missing from \S*qa_costume"),
        ([], [pair("b")], r"'b' is in \S*qa_costume but missing from \S*qa_plain"),
        ([pair("q")], [pair("q")], "'q' is in both splits"),
        ([pair("b")], [pair("b", split="validation")], r"'b' is in both splits: train in \S*qa_plain"),
        ([pair("a", "maths")], [pair("a", "maths")], "'a' is on 2 rows.*different domains"),
        ([pair(None)], [pair(None)], "no pair_id"),
    ],
)
def test_ids_that_do_not_join_are_refused(tmp_path, plain, costume, message):
    with pytest.raises(UserError, match=message):
        joined(save(tmp_path / "source", PAIRS + plain, PAIRS + costume), tmp_path)


def chat(*roles):
    return {"chat": [{"role": role, "content": "A pirate."} for role in roles]}


@pytest.mark.parametrize(
    ("form", "row", "message"),
    [
        (
            FORMS["documents"],
            {"body": "Q <bot> A <end>"},
            r"shard_00000.*'b' lacks the user mark.*costume\.marks",
        ),
        (FORMS["documents"], {"body": "<bot> <user> Q <end>"}, "lacks the answer mark '<bot>'"),
        (FORMS["documents"], {"body": "<user> Q <end> <bot> A"}, "lacks the end mark '<end>'"),
        (FORMS["documents"], {"body": "<user> Q <bot> A <end>" * 2}, "has a second answer"),
        (FORMS["messages"], chat("system", "user"), "'b' begin with system, user, but"),
        (FORMS["messages"], chat("user"), "begin with user, but"),
        (FORMS["messages"], chat("user", "assistant", "user"), "begin with user, assistant, user, but"),
        (FORMS["messages"], {"chat": None}, "begin with no turn"),
        (
            {"question": "prompt"},
            {},
            r"no column 'prompt'.*'question', 'answer'.*\[maths\]\.costume\.question",
        ),
        ({"pair_id": "key"}, {}, r"no column 'key'.*'body'.*costume\.pair_id"),
        ({"messages": "turns"}, {}, r"no column 'turns.*'chat\.0\.role'.*costume\.messages"),
        ({"marks": MARKS}, {}, r"no column 'text'.*'body'.*costume\.text"),
        ({"folder": "elsewhere"}, {}, r"elsewhere holds no Parquet shard.*costume\.folder"),
    ],
)
def test_a_part_in_another_form_than_stated_is_refused(tmp_path, form, row, message):
    with pytest.raises(UserError, match=message):
        joined(save(tmp_path / "source", [*PAIRS, pair("b", costume=row)]), tmp_path, costume=form)


def test_nested_text_is_read_past_gaps(tmp_path):
    cells = [[{"a": "0"}, {"a": "1"}], None, [], [{"a": "2"}], [{"a": "3"}, None], [None, {"a": "4"}]]
    pq.write_table(pa.table({"turns": cells}), tmp_path / "nested.parquet")
    (read,) = open_parquet(tmp_path / "nested.parquet").read({at: Column(f"turns.{at}.a", "") for at in "01"})
    assert read.to_pydict() == {"0": ["0", "", "", "2", "3", ""], "1": ["1", "", "", "", "", "4"]}


QA = {"name": "qa", "plain": "qa_plain", "costume": "qa_pirate"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"source": None}, "`parts` needs a `source`"),
        ({"parts": [QA]}, "lists 'maths', which is not in pairs.parts"),
        ({"parts": [QA, QA]}, "listed 2 times"),
        ({"parts": [{**QA, "plain": {"folder": "a", "text": "body"}}]}, "needs `marks`"),
        ({"parts": [{**QA, "plain": {"folder": "a", "messages": "m", "marks": MARKS}}]}, "only one of"),
    ],
)
def test_impossible_parts_fail_in_validation(changes, message):
    with pytest.raises(ValidationError, match=message):
        configured(**{"source": NAME, "parts": [QA], **changes})


def test_parts_on_the_hub(tmp_path):
    source = save(tmp_path / "source", [*PAIRS, pair("z", "unused")])
    with fake_hub(source, tmp_path / "cache") as fetched:
        dataset = joined(f"{NAME}@{COMMIT}", tmp_path / "hub")
        with pytest.raises(UserError, match=f"Cannot fetch the Hub dataset {NAME}"):
            joined(f"{NAME}@{'1' * 40}", tmp_path / "gone")
    assert contents(dataset) == contents(joined(source, tmp_path / "disk"))
    assert {name.partition("_")[0] for name in fetched} == set(DOMAINS)


def test_one_table_on_the_hub(tmp_path):
    (source := tmp_path / "source").mkdir()
    pq.write_table(pa.Table.from_pylist(PAIRS[:2]), source / "train.parquet")
    pq.write_table(pa.Table.from_pylist(PAIRS[2:]), source / "validation.parquet")
    with fake_hub(source, tmp_path / "cache"):
        dataset = run(configured(source=f"{NAME}@{COMMIT}", split="train+validation"), tmp_path / "hub")
    assert contents(dataset) == contents(build(PAIRS, tmp_path))
