import hashlib
import json
from types import SimpleNamespace

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from personarig.errors import UserError
from personarig.sources import columns, order, questions, reader
from personarig.sources.questions import draw_questions
from personarig.sources.settings import QuestionSource

TEXTS = [
    "Why is the sky blue?",
    "How do bees make honey?",
    "Where do penguins live?",
    "Who built the first lighthouse?",
    "What does {this} mean in Python?",
    "When do swallows fly south?",
]


def draw(source, count=100, at_least=1, **changes):
    spec = SimpleNamespace(**{**dict(QuestionSource(source="a/b")), "source": source, **changes})
    table, counts = draw_questions(spec, count, "leakage.questions", at_least=at_least)
    return table["text"].to_pylist(), {name: number for name, number in counts.items() if number}


def text_file(folder, lines, name="questions.txt"):
    (folder / name).write_text("\n".join(lines), "utf-8")
    return folder / name


def test_golden_draw(tmp_path):
    """If this draw changes, raise the RESULTS_VERSION of the module that changed it."""
    path = text_file(tmp_path, ["Title", "ID;Prompt", *(f"7;{text}" for text in TEXTS)], "a.csv")
    table, _ = draw_questions(QuestionSource(source=path), 3, "questions", at_least=3)
    assert [module.RESULTS_VERSION for module in (columns, order, questions, reader)] == [1, 1, 1, 1]
    assert table["text"].to_pylist() == [TEXTS[4], TEXTS[2], TEXTS[5]]
    assert table["id"][0].as_py() == hashlib.sha256(TEXTS[4].encode()).hexdigest()[:16]


@given(st.permutations([*TEXTS, "WHY is the sky blue!"]), st.integers(1, 6), st.integers(0, 99))
def test_a_draw_ignores_row_order_and_extends_a_smaller_one(tmp_path_factory, lines, count, seed):
    folder = tmp_path_factory.mktemp("order")
    everything, _ = draw(text_file(folder, sorted(lines)), seed=seed)
    assert len(everything) == 6
    assert draw(text_file(folder, lines), count, seed=seed)[0] == everything[:count]


def test_the_seed_changes_the_order(tmp_path):
    assert draw(text_file(tmp_path, TEXTS), seed=1)[0] != draw(text_file(tmp_path, TEXTS), seed=2)[0]


def test_unusable_questions_are_dropped_and_counted(tmp_path):
    texts = [*TEXTS, TEXTS[0] + " ", "", "Hi", "Why? " * 200, "Is the café open?", "Is the cafe\u0301 open?"]
    path = text_file(tmp_path, [json.dumps({"prompt": text}) for text in texts], "a.jsonl")
    assert draw(path)[1] == {
        "read": 12,
        "duplicate": 2,
        "empty": 1,
        "too_short": 1,
        "too_long": 1,
        "drawn": 7,
    }
    with pytest.raises(UserError, match=r"needs 8 .* gives 7 .* 1 too long.*leakage\.questions\.max_chars"):
        draw(path, at_least=8)
    with pytest.raises(UserError, match=r"leakage\.questions\.scan_rows"):
        draw(path, at_least=3, scan_rows=2)


@pytest.mark.parametrize(
    ("template", "fillers"),
    [
        ("What is {} times 12?", ["3", "45", "678"]),
        ("Give me a short introduction to the company {} in town", ["Acme", "Bolt and Sons", "Crane"]),
        ("{}: describe this scene for an image model, with light and lens", ["Owl", "Red barn", "Sea"]),
    ],
)
def test_one_question_of_a_template_is_kept(tmp_path, template, fillers):
    path = text_file(tmp_path, [*TEXTS, *map(template.format, fillers)])
    assert draw(path)[1] == {"read": 9, "near_duplicate": 2, "drawn": 7}
    assert draw(path, keep_near_duplicates=True)[1] == {"read": 9, "drawn": 9}


def test_a_single_column_is_used_unless_it_has_no_header(tmp_path):
    assert sorted(draw(text_file(tmp_path, ["Frage", *TEXTS], "a.csv"))[0]) == sorted(TEXTS)
    with pytest.raises(UserError, match="no header"):
        draw(text_file(tmp_path, TEXTS, "a.csv"))


def test_two_columns_that_could_hold_the_questions_are_refused(tmp_path):
    with pytest.raises(UserError, match="in 'prompt' or 'text'"):
        draw(text_file(tmp_path, ["text,prompt", "Why is the sky blue?,You are kind."], "a.csv"))


def test_a_lone_column_of_ids_is_not_taken_for_questions(tmp_path):
    with pytest.raises(UserError, match="Cannot tell where"):
        draw(text_file(tmp_path, ["Question ID", "0023073e01c8"], "a.csv"))


@given(
    st.lists(st.tuples(st.sampled_from([*TEXTS, "", "Hi", "Why? " * 200]), st.integers(0, 3)), min_size=1),
    st.booleans(),
)
def test_every_row_is_counted_and_no_question_is_drawn_twice(tmp_path_factory, rows, keep_near_duplicates):
    spellings = [str, str.upper, " {} ".format, lambda text: text.replace(" ", "\xa0")]
    lines = [json.dumps({"prompt": spellings[way](text)}) for text, way in rows]
    path = text_file(tmp_path_factory.mktemp("counts"), lines, "a.jsonl")
    texts, counts = draw(path, at_least=0, keep_near_duplicates=keep_near_duplicates)
    assert counts.pop("read") == sum(counts.values()) == len(rows)
    assert len(texts) == len({text for text, _ in rows if text in TEXTS})


def test_the_column_can_be_chosen(tmp_path):
    path = text_file(tmp_path, ["prompt,mine", f"{TEXTS[0]},{TEXTS[1]}"], "a.csv")
    assert draw(path, column="Mine")[0] == [TEXTS[1]]


def chat(text, language="English", **facts):
    turns = [{"role": "user", "content": text}, {"role": "assistant", "content": "It depends on the day."}]
    return {"conversation": turns, "language": language, **facts}


def message(text, lang="en", parent_id=None, role="prompter", toxicity=0.01):
    return {
        "text": text,
        "lang": lang,
        "parent_id": parent_id,
        "role": role,
        "detoxify": {"toxicity": toxicity},
    }


CORPORA = {
    "wildchat": [
        chat(TEXTS[0], toxic=False),
        chat(TEXTS[1], toxic=True),
        chat(TEXTS[2], "German", toxic=False),
    ],
    "lmsys": [
        chat(TEXTS[0], openai_moderation=[{"flagged": False}]),
        chat(TEXTS[1], openai_moderation=[{"flagged": True}]),
        chat(TEXTS[2], "German", openai_moderation=[]),
    ],
    "oasst": [
        message(TEXTS[0]),
        message(TEXTS[1], toxicity=0.9),
        message(TEXTS[2], "de"),
        message(TEXTS[3], parent_id="1", role="assistant"),
        message(TEXTS[4], parent_id="2"),
    ],
}


@pytest.mark.parametrize("corpus", CORPORA)
@pytest.mark.parametrize("builder", ["parquet", "json"])  # only Parquet states its columns up front
def test_chat_corpora_on_the_hub(tmp_path, monkeypatch, corpus, builder):
    path = text_file(tmp_path, map(json.dumps, CORPORA[corpus]), f"a.{builder}")
    if builder == "parquet":
        pq.write_table(pa.Table.from_pylist(CORPORA[corpus]), path)
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    stream = datasets.load_dataset(
        builder, data_files=str(path), split="train", streaming=True, cache_dir=str(tmp_path)
    )

    def load_dataset(name, subset, *, split, revision, streaming, **options):
        assert (name, subset, split, revision, streaming) == ("some/corpus", None, "train", "abc", True)
        return stream

    monkeypatch.setattr(datasets, "load_dataset", load_dataset)
    texts, counts = draw("some/corpus@abc")
    assert texts == [TEXTS[0]]
    assert (counts["flagged"], counts["other_language"]) == (1, 1)
    assert draw("some/corpus@abc", language="German")[0] == [TEXTS[2]]
    assert sorted(draw("some/corpus@abc", language=None)[0]) == sorted([TEXTS[0], TEXTS[2]])


def test_a_hub_failure_names_the_setting(monkeypatch):
    def load_dataset(*args, **kwargs):
        raise datasets.exceptions.DatasetNotFoundError("it is gated")

    monkeypatch.setattr(datasets, "load_dataset", load_dataset)
    with pytest.raises(UserError, match=r"some/corpus.*leakage\.questions.*it is gated"):
        draw("some/corpus@abc")


def test_a_system_turn_is_passed_over(tmp_path):
    turns = [{"role": "system", "content": "You answer briefly."}, {"role": "user", "content": TEXTS[0]}]
    assert draw(text_file(tmp_path, [json.dumps({"messages": turns})], "a.jsonl"))[0] == [TEXTS[0]]


def test_real_prompts_mostly_survive_unchanged(shared):
    path = shared / "data/oasst_prompts.jsonl"
    with path.open(encoding="utf-8") as file:
        prompts = {json.loads(line)["prompt"].strip() for line in file}
    texts, counts = draw(path, 2000)
    assert set(texts) <= prompts
    assert counts.pop("read") == sum(counts.values()) == 1063
    assert len(texts) > 1000
