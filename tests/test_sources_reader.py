import csv
import gzip
import io
import json
from types import SimpleNamespace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fake_hub import COMMIT, NAME, fake_hub
from personarig.errors import UserError
from personarig.sources.columns import Column
from personarig.sources.reader import first_rows, read_columns

CLEAN = 'id,question\n007,"Why, then?"\nNA,"Café\nor tea?"\n'
ROWS = [["007", "Why, then?"], ["NA", "Café\nor tea?"]]


def read(source, *names):
    columns = {name: Column(name, f"study.{name}") for name in names}
    spec = SimpleNamespace(source=source, subset=None, split="train")
    return [list(row.values()) for batch in read_columns(spec, columns, "study") for row in batch.to_pylist()]


def saved(folder, name, content):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("clean.csv", CLEAN),
        ("bom.CSV", "\ufeff" + CLEAN),
        ("windows.csv", CLEAN.replace("\n", "\r\n")),
        ("semicolons.csv", 'id;question\n007;Why, then?\nNA;"Café\nor tea?"\n'),
        ("tabs.tsv", 'id\tquestion\n007\tWhy, then?\nNA\t"Café\nor tea?"\n'),
        ("header.csv", CLEAN.replace("id,question", " ID , Question ")),
        ("blank_rows.csv", "\n" + CLEAN.replace("NA", ",\n\nNA") + ",\n"),
        ("title.csv", "My list; second try\nExported today,\n\n" + CLEAN),
        ("joined.csv", CLEAN.replace("NA", "id,question\nNA")),
        ("two_boms.csv", "\ufeff" + CLEAN.replace("NA", "\ufeffid, question\nNA")),
        ("packed.csv.gz", gzip.compress(CLEAN.encode(), mtime=0)),
        ("lines.jsonl", "\ufeff" + "\r\n\r\n".join(json.dumps({"ID": a, "question": b}) for a, b in ROWS)),
        ("list.json", json.dumps([{"id": a, "question": b} for a, b in ROWS], indent=1)),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 16 else "",
)
def test_files_as_people_save_them_read_like_clean_ones(tmp_path, name, content):
    assert read(saved(tmp_path, name, content), "id", "question") == ROWS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,query\n1,x\n", r"a.csv has no column 'question'.*'id', 'query'.*study.question"),
        ("a.csv", "id,kind\n1,question\n2,remark\n", "no column 'question'"),
        ("a.csv", "question,Question\nx,y\n", "2 columns named 'question'"),
        ("a.csv", "id,question\n1,Why, then?\n", "line 2: 3 cells"),
        ("a.csv", "question,id\nWhy?,1\nExported today\n", "line 3: 1 cells"),
        ("a.csv", 'id,question\n1,"open\n2,next\n', "line 2: cannot tell where a cell ends"),
        ("a.csv", CLEAN.encode("cp1252"), "line 3: not UTF-8.*Caf"),
        ("a.csv", CLEAN.encode("utf-16"), "UTF-8"),
        ("a.csv", "question".encode("utf-16-le"), "UTF-8"),
        ("a.csv", "", "is empty"),
        ("a.jsonl", '{"question": "x"}\n{"question": \n', "line 2: not valid JSON"),
        ("a.jsonl", '"Why?"\n', "line 1: expected an object"),
        ("a.jsonl", '{"question": "x"}\n{"question": ["y"]}\n', "line 2: .* not text"),
        ("a.jsonl", '{"question": "\\ud83d"}\n', "not text"),
        ("a.json", "[" * 5000, "nested too deeply"),
        ("a.parquet", "version 1", "as Parquet"),
        ("a.xlsx", "PK", "save it as one of .csv"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_a_faulty_file_is_refused_with_the_cause(tmp_path, name, content, message):
    with pytest.raises(UserError, match=message):
        read(saved(tmp_path, name, content), "question")


def nested(levels):
    return '{"question": "x", "more": ' + "[" * (levels - 1) + "]" * (levels - 1) + "}\n"


def test_input_at_a_limit_is_read(tmp_path):
    assert read(saved(tmp_path, "a.jsonl", nested(32)), "question") == [["x"]]
    assert len(read(saved(tmp_path, "a.txt", "x" * 10**7), "text")[0][0]) == 10**7


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("line.txt", lambda: "a\n" + "x" * (10**7 + 1), "line 2: over 10,000,000 characters"),
        ("cell.csv", lambda: 'text\n"' + ("x" * 10**6 + "\n") * 11, "line 2: .*field limit"),
        ("deep.jsonl", lambda: '{"text": "a"}\n' * 1500 + nested(33), "line 1501: .* limit is 32 levels"),
        ("wide.csv", lambda: "text" + ",a" * 20_000, "over 20,000 columns"),
        ("wide.jsonl", lambda: json.dumps(dict.fromkeys(range(20_001))), "over 20,000 columns"),
        ("list.json", lambda: "[\n" + '{"text": "a"},\n' * 100, "over 1,000 characters.*JSON Lines"),
        (
            "huge.txt.gz",
            lambda: gzip.compress((b" " * 999 + b"\n") * 10**4) * 1000,
            "over 200 times its size",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and " " not in value else "",
)
def test_input_past_a_limit_is_refused(tmp_path, monkeypatch, name, make, message):
    if name == "list.json":
        monkeypatch.setattr("personarig.sources.text_files.MAX_LIST_CHARS", 1000)
    with pytest.raises(UserError, match=message):
        read(saved(tmp_path, name, make()), "text")


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.txt"])
def test_a_file_is_read_no_further_than_it_is_needed(tmp_path, name):
    row = '{"text": "a"}\n' if name == "a.jsonl" else "a\n"
    path = saved(tmp_path, name, ("text\n" * (name == "a.csv") + row * 10_000).encode() + b"\xff")
    batches = read_columns(SimpleNamespace(source=path), {"text": Column("text", "")}, "study")
    assert list(first_rows(batches, 1)) == [{"text": "a"}]
    with pytest.raises(UserError, match="not UTF-8"):
        read(path, "text")


def test_ids_in_a_csv_on_the_hub_stay_text(tmp_path):
    (tmp_path / "hub").mkdir()
    saved(tmp_path / "hub", "train.csv", CLEAN)
    with fake_hub(tmp_path / "hub", tmp_path / "cache"):
        assert read(f"{NAME}@{COMMIT}", "id", "question") == ROWS


@pytest.mark.parametrize("on_hub", [False, True])
def test_other_columns_of_a_parquet_file_are_not_read(tmp_path, on_hub):
    (path := tmp_path / "hub/train.parquet").parent.mkdir()
    pq.write_table(pa.table({"question": ["Why?"], "damaged": ["x" * 100]}), path)
    start, content = pq.read_metadata(path).row_group(0).column(1).dictionary_page_offset, path.read_bytes()
    path.write_bytes(content[:start] + b"\xff" * 16 + content[start + 16 :])
    source = f"{NAME}@{COMMIT}" if on_hub else path
    with fake_hub(path.parent, tmp_path / "cache"):
        assert read(source, "question") == [["Why?"]]
        with pytest.raises(UserError, match="Cannot read"):
            read(source, "damaged")


def test_commas_are_text_in_a_file_of_one_column(tmp_path):
    assert read(saved(tmp_path, "a.csv", "question\nWhy, then?\n"), "question") == [["Why, then?"]]


def test_json_numbers_keep_their_spelling(tmp_path):
    path = saved(tmp_path, "a.jsonl", '{"id": 1.50}\n{"id": "a"}\n{"id": null}\n{"id": true}\n')
    assert read(path, "id") == [["1.50"], ["a"], [""], ["true"]]


def test_nested_values_by_dotted_path(tmp_path):
    records = [{"turns": [{"text": "a"}, {"text": "b"}]}, {"turns": [{"text": "c"}]}, {"turns": []}]
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "a.parquet")
    for path in (tmp_path / "a.parquet", saved(tmp_path, "a.json", json.dumps(records))):
        assert read(path, "turns.0.text", "turns.1.text") == [["a", "b"], ["c", ""], ["", ""]]
        with pytest.raises(UserError, match=r"columns are 'turns\.0\.text'"):
            read(path, "turns")


def test_a_folder_is_its_tables_in_order(tmp_path):
    saved(tmp_path, "b.jsonl", '{"text": "two"}')
    saved(tmp_path, "a.csv", "text\none\n")
    saved(tmp_path, "README.txt", "About these files")
    assert read(tmp_path, "text") == [["one"], ["two"]]
    saved(tmp_path, "notes.txt", "Buy milk")
    with pytest.raises(UserError, match=r"notes\.txt lies among tables"):
        read(tmp_path, "text")


def test_no_batch_is_fetched_past_the_limit():
    batches = iter([pa.table({"n": [1, 2]}), pa.table({"n": [3, 4]}), "untouched"])
    assert [row["n"] for row in first_rows(batches, 3)] == [1, 2, 3]
    assert next(batches) == "untouched"


cell = st.text(st.sampled_from(",;\t|\"'\n\\ 07aé\u2028{"), max_size=8).map(lambda text: f"x{text}")


@given(st.lists(st.lists(cell, min_size=2, max_size=2), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_every_format_gives_back_what_was_saved(tmp_path_factory, rows, separator):
    folder = tmp_path_factory.mktemp("formats")
    records = [{"id": a, "question": b} for a, b in rows]
    with (folder / "a.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([["id", "question"], *rows])
    saved(folder, "a.jsonl", "\n".join(json.dumps(record, ensure_ascii=False) for record in records))
    pq.write_table(pa.Table.from_pylist(records), folder / "a.parquet")
    assert read(folder, "id", "question") == rows * 3


@given(
    st.lists(st.lists(cell, min_size=2, max_size=2), min_size=1, max_size=4),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([str, str.upper, " {} ".format]),
    st.lists(st.sampled_from([[], ["", ""], ["My export"], ["Saved: 1, 2; 3", ""]]), max_size=3),
    st.sampled_from([[], [[]], [["", ""]]]),
    st.sampled_from(["utf-8", "utf-8-sig"]),
)
def test_any_mix_of_saving_habits_changes_nothing(
    tmp_path_factory, rows, separator, line_end, spelling, titles, gap, encoding
):
    text = io.StringIO()
    table = [*titles, map(spelling, ["id", "question"]), *(one for row in rows for one in (*gap, row))]
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(table)
    content = text.getvalue().replace("\n", line_end).encode(encoding)
    assert read(saved(tmp_path_factory.mktemp("habits"), "a.csv", content), "id", "question") == rows


PIECES = [b"text", b'"text"', *(bytes([byte]) for byte in b',;\t"\n\r{}[]: 1\\\0\xff'), b"null", b'{"text":']


@given(st.lists(st.sampled_from(PIECES), max_size=14).map(b"".join))
def test_any_bytes_give_text_or_a_message_that_names_the_file(tmp_path_factory, content):
    folder = tmp_path_factory.mktemp("bytes")
    for name in ("a.csv", "a.json", "a.txt", "a.txt.gz", "a.parquet"):
        try:
            is_sound = all(isinstance(text, str) for [text] in read(saved(folder, name, content), "text"))
        except UserError as error:
            is_sound = name in str(error)
        assert is_sound
