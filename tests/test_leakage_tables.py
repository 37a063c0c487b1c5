import pandas as pd
import pytest

from leakage_runs import design, edit, write_full_run, write_run
from personarig.errors import UserError
from personarig.leakage.analysis import analyze
from personarig.leakage.reads.tables import read_sweep

pytestmark = pytest.mark.filterwarnings("error")


def test_tables_read_the_same_after_a_spreadsheet_saved_them(tmp_path):
    before = analyze(write_full_run(tmp_path))
    for path in tmp_path.glob("*.csv"):
        header, *rows = path.read_text("utf-8").replace(",", ";").replace(".", ",").splitlines()
        lines = ["My results", "", header.upper().replace("_", " "), *rows[:2], ";;", "", *rows[2:], " "]
        path.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    rules = tmp_path / "analysis.json"
    rules.write_text(rules.read_text(), "utf-8-sig")
    after = analyze(tmp_path)
    assert (after.summary, after.notes) == (before.summary, before.notes)
    assert after.statistics_json().splitlines() == before.statistics_json().splitlines()


def test_a_space_after_each_separator_is_no_part_of_a_marker(tmp_path):
    path = write_run(tmp_path, (-8, -4), cells=design({"marker": "§"}, marker=" §")) / "cells.csv"
    path.write_text(path.read_text("utf-8").replace(",", ", "), "utf-8")
    assert [cell.levels["marker"] for cell in read_sweep(tmp_path).cells] == [" §", "§"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Total,3", "line 13: 2 cells, but the header on line 3 has 4"),
        ("nurse,no,0,0", "line 13: is_source must be a"),
    ],
)
def test_a_fault_is_given_its_line_below_a_title_and_blank_rows(tmp_path, row, message):
    path = write_run(tmp_path) / "personas.csv"
    path.write_text(f"Panel\n\n{path.read_text()}\n{row}\n")
    with pytest.raises(UserError, match=message):
        analyze(tmp_path)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("slots.csv", lambda t: t.drop(columns="delta_margin"), "slots.csv lacks the column delta_margin"),
        ("slots.csv", lambda t: t.drop(index=5), "cell start, seed 0, persona villain, question 1"),
        ("slots.csv", lambda t: t[t["cell"] != "crowd"], "incomplete: it lacks 96 of 288 rows"),
        ("slots.csv", lambda t: pd.concat([t, t[:1]]), "more than one row for cell start"),
        ("slots.csv", lambda t: t[t["answers"] == "own"], "no rows for frozen answers"),
        (
            "slots.csv",
            lambda t: t.assign(base_logprob="-inf"),
            "line 2: base_logprob must be a finite number",
        ),
        ("slots.csv", lambda t: t.assign(delta_logprob=0), "equal the base model's everywhere"),
        ("cells.csv", lambda t: t.drop(columns="rank"), "cells.csv lacks the column rank"),
        ("slots.csv", lambda t: t.assign(delta_logprob=(t["seed"] != "2") * 9), "for cell start, seed 2"),
        ("cells.csv", lambda t: t.assign(rank=["8", "8", "1,024"]), "rank must be a finite number"),
        ("slots.csv", lambda t: t.replace("own", "mine"), "line 2: unknown answers 'mine'"),
        ("cells.csv", lambda t: t.assign(negatives="Doctor"), "start trains 'Doctor'"),
        ("cells.csv", lambda t: t[1:], "one cell whose knob is"),
        ("cells.csv", lambda t: t[:2], "unknown cell 'narrow'. Known: start, crowd"),
        ("cells.csv", lambda t: t.assign(rank=8), "narrow changes rank, but has the anchor's level"),
        ("personas.csv", lambda t: t.assign(clean_held_out=0), "clean_held_out = 1"),
    ],
)
def test_a_faulty_table_is_named(tmp_path, name, change, message):
    edit(write_run(tmp_path) / name, change)
    with pytest.raises(UserError, match=message):
        analyze(tmp_path)


@pytest.mark.parametrize("name", ["cells.csv", "personas.csv", "slots.csv"])
def test_a_missing_table_is_named(tmp_path, name):
    (write_run(tmp_path) / name).unlink()
    with pytest.raises(UserError, match=f"{name} is missing"):
        analyze(tmp_path)


@pytest.mark.parametrize(
    "criteria",
    [
        {"smalest_effect": 2},
        {"recipe": "mine"},
        {"answers": []},
        {"implant_bar": "5"},
        {"at": ["step8"]},
        {"at": ["strength"]},
        {"knobs": ["rank"]},
    ],
)
def test_a_faulty_criterion_is_named(tmp_path, criteria):
    with pytest.raises(UserError, match=next(iter(criteria))):
        analyze(write_run(tmp_path, **criteria))
