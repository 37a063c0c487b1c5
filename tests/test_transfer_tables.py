import json

import pandas as pd
import pytest

from personarig.errors import UserError
from personarig.transfer.analysis import analyze
from transfer_runs import read, rewrite, write_full_run, write_run

pytestmark = pytest.mark.filterwarnings("error")


def test_tables_read_the_same_after_a_spreadsheet_saved_them(tmp_path):
    before = analyze(write_full_run(tmp_path, 6))
    for path in tmp_path.glob("*.csv"):
        header, *rows = path.read_text().replace(",", ";").replace(".", ",").splitlines()
        lines = ["My results", "", header.upper().replace("_", " "), *rows[:2], ";;", *rows[2:], ""]
        path.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    rules = tmp_path / "analysis.json"
    rules.write_text(rules.read_text(), "utf-8-sig")
    after = analyze(tmp_path)
    assert (after.statistics_json(), after.notes) == (before.statistics_json(), before.notes)


def test_four_columns_are_enough_and_nothing_absent_counts_as_zero(tmp_path):
    characters = read(write_run(tmp_path) / "characters.csv")
    for path in tmp_path.iterdir():
        path.unlink()
    with pytest.raises(UserError, match=r"characters\.csv is missing"):
        analyze(tmp_path)
    needed = ["character", "axis_score", "ceiling_r2", "transfer_r2"]
    characters[needed].to_csv(tmp_path / "characters.csv", index=False)
    (tmp_path / "items.csv").write_text("\n")
    statistics = json.loads(analyze(tmp_path).statistics_json())
    assert (statistics["verdict.label"], statistics["headline.rho"]) == ("established", pytest.approx(1))
    absent = """draws.scored stories.kept judge.dollars prefix.eligible unscored.items intrusion_story.items
        retrieval_cosine.identity_wins equalised.rows rung_rotation.rho bootstrap.rho_low length_partial.p
        training_rows.source_min intrusion_capture.rate"""
    assert {statistics.get(name) for name in absent.split()} == {None}


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("characters", lambda table: table.drop(columns="ceiling_r2"), "lacks the column ceiling_r2"),
        (
            "characters",
            lambda table: table.assign(axis_score="high"),
            "line 2: axis_score must be a finite number",
        ),
        ("characters", lambda table: table.assign(tier="E"), "unknown tier 'E'"),
        ("characters", lambda table: pd.concat([table, table[:1]]), "more than one row for character ada"),
        ("rungs", lambda table: table.replace("ada", "zed"), "unknown character 'zed'"),
        ("characters", lambda table: table.assign(fit_rows="1,028"), "not '1,028'.*thousands separator"),
        ("characters", lambda table: table.assign(Tier="A"), "more than one column named tier"),
        ("across_k", lambda table: table.assign(k=table.k + 0.5), "k must hold whole numbers"),
        ("across_k", lambda table: table.drop(columns="k"), "lacks the column k"),
    ],
)
def test_a_faulty_table_is_named(tmp_path, name, change, message):
    rewrite(write_run(tmp_path) / f"{name}.csv", change)
    with pytest.raises(UserError, match=f"{name}.csv.*{message}"):
        analyze(tmp_path)


@pytest.mark.parametrize(
    "rules",
    [
        {"alhpa": 0.1},
        {"alpha": "low"},
        {"rung": "top"},
        {"axis": "mine"},
        {"earlier_freezes": [{"freeze": "ab"}]},
    ],
)
def test_faulty_rules_are_named(tmp_path, rules):
    with pytest.raises(UserError, match=f"analysis.json.*{next(iter(rules))}"):
        analyze(write_run(tmp_path, rules=rules))
