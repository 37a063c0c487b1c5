"""Escaping, plain settings, and the departures from the published recipes."""

import csv
import re
from types import SimpleNamespace

import pandas as pd
import pytest

from leakage_runs import design, write_run
from personarig.experiment import target_cells
from personarig.leakage.analysis import analyze
from personarig.leakage.reads.tables import read_sweep
from personarig.plain_settings import as_plain
from personarig.report.content import Table, quote
from personarig.report.latex import escape, table_source
from personarig.report.methods import leakage, transfer
from personarig.report.shown_settings import changed_settings
from personarig.report.spreadsheet import write_csv
from personarig.store.recipes import as_attributes
from projects import settings_with


def shown(*overlays):
    """What the report's cell is told."""
    return as_attributes(target_cells(settings_with(*overlays))["all"][-1].values, {})


def test_text_that_a_spreadsheet_would_run_is_marked_and_numbers_are_not(tmp_path):
    texts = ["=1+1", "+x", "-x", "@x", " =x", "\t=x", "a;=x", "a-b", "plain"]
    write_csv(pd.DataFrame({"=name": texts, "value": -1.5, "mixed": [-2, *texts[1:]]}), tmp_path / "t.csv")
    header, *rows = csv.reader((tmp_path / "t.csv").read_text().splitlines())
    assert header == ["'=name", "value", "mixed"]
    assert [row[0] for row in rows] == [
        "'=1+1",
        "'+x",
        "'-x",
        "'@x",
        "' =x",
        "'\t'=x",
        "a;'=x",
        "a-b",
        "plain",
    ]
    assert rows[0][1:] == ["-1.5", "-2"]


def test_a_sweep_over_a_marker_that_looks_like_a_formula_is_still_analysed(tmp_path):
    cells = pd.read_csv(write_run(tmp_path, own=(-8, 3, -5), noise=0) / "cells.csv")
    cells.loc[2, ["knob", "rank"]] = ["marker", cells["rank"][0]]
    write_csv(cells.assign(marker=["§", "§", "=="]), tmp_path / "cells.csv")
    assert ",==" not in (tmp_path / "cells.csv").read_text()
    effects = [
        value
        for name, value in analyze(tmp_path).statistics.items()
        if name.startswith("knob_test.clean.marker") and name.endswith(".effect")
    ]
    assert effects == [pytest.approx(3)]


@pytest.mark.parametrize("marker", ["==", "+", " -", "@", "'=", "'", ";-", "\t="])
def test_a_marker_that_looks_like_a_formula_is_read_back_as_it_was(tmp_path, marker):
    path = write_run(tmp_path, (-8, -4), cells=design({"marker": "§"}, marker=" §")) / "cells.csv"
    write_csv(pd.read_csv(path).assign(marker=["=", marker]), path)
    assert [cell.levels["marker"] for cell in read_sweep(tmp_path).cells] == ["=", marker]


@pytest.mark.parametrize(
    ("text", "source"),
    [
        (r"\input{x} 5% $&#_", r"\textbackslash{}input\{x\} 5\% \$\&\#\_"),
        ("^^41 ~", r"\textasciicircum{}\textasciicircum{}41 \textasciitilde{}"),
        ("[a]\n\n--b", "{[}a{]} -{}-b"),
        ("é ρ 漢\0", r"é $\rho$ {[}U+6F22{]}{[}U+0000{]}"),
    ],
)
def test_latex_gets_text_as_text(text, source):
    assert escape(text) == source


def test_a_table_too_long_for_a_page_can_break():
    short, long = (table_source(Table("t", "c", ["a", "b"], [["x", "−1.5"]] * n), "t") for n in (3, 60))
    assert r"\begin{tabular}{lr}" in short
    assert r"\begin{longtable}{lr}" in long


def test_a_long_quote_says_how_much_was_cut():
    assert quote("x" * 1000) == "x" * 700 + " [300 more characters]"


def test_plain_settings_name_no_folder(tmp_path):
    (tmp_path / "mine.txt").write_text("Why?\n")
    plain = as_plain(settings_with({"leakage": {"questions": {"source": str(tmp_path / "mine.txt")}}}))
    assert plain["leakage"]["questions"]["source"] == "mine.txt"
    assert plain["transfer"]["axis"]["rubric"] == "builtin:axis_rubric"


def test_only_what_differs_from_the_defaults_is_listed():
    assert changed_settings((cell := shown()).settings, cell.defaults).rows == []
    cast = [{"name": "Zorn", "costume_in": ["qa"]}]
    cell = shown({"studies": ["personas"], "personas": {"cast": cast}, "leakage": {"kl": True}})
    assert changed_settings(cell.settings, cell.defaults).rows == [
        ["personas.cast", "[Zorn, Quillon, Brask]", "[Zorn]"],
        ["personas.cast.Zorn", "costume_in: [gsm8k, qa]", "costume_in: [qa]"],
        ["studies", "[personas, leakage, transfer]", "[personas]"],
    ]


def leakage_departures(recipe, *overlays):
    cell, sweep = shown(*overlays), SimpleNamespace(criteria=SimpleNamespace(recipe=recipe))
    sweep.deciding = SimpleNamespace(at="end", answers=getattr(cell.settings.leakage, recipe).answers[0])
    return [row for row in leakage.departures(cell.settings, cell.sweep, sweep) if row not in leakage.ALWAYS]


def test_the_published_example_departs_only_where_it_must():
    assert leakage_departures("published", "examples/published.yaml") == []
    rows = transfer.departures(shown("examples/published.yaml").settings, {"capture": {"block": 19}})
    assert [row for row in rows if row not in transfer.ALWAYS] == [
        [f"transfer.{part}.judge.model", "claude-sonnet-4-5", "claude-sonnet-4-6"]
        for part in ("stories", "axis")
    ]


def test_the_defaults_depart_where_the_published_example_overrides_them():
    default, published = (
        {row[0] for row in transfer.departures(shown(*overlay).settings, {"capture": {"block": 19}})}
        for overlay in ([], ["examples/published.yaml"])
    )
    cell = shown("examples/published.yaml")
    overridden = {row[0] for row in changed_settings(cell.settings, cell.defaults).rows}
    assert default - published == {name for name in overridden if re.match("transfer.(?!capture)", name)}
    assert ["Length of training", "3 epochs", "132 steps"] in leakage_departures("default")


def test_a_grid_reports_the_anchor_that_ran():
    rows = leakage_departures("default", {"leakage": {"grid": {"rank": [4, 8]}}})
    assert ["Anchor's rank", "32", "4"] in rows
    assert [row[2] for row in rows if row[0] == "Sweep"] == ["rank 8"]


def test_methods_follow_the_settings(tmp_path):
    cell = shown({"leakage": {"train": {"penalty": 0.5}, "vary": {"rank": [16, 8]}}})
    sweep = read_sweep(write_run(tmp_path, own=(-8, 3, -5)))
    text = " ".join(leakage.methods(cell.settings, cell.sweep, sweep))
    assert all(words in text for words in ("0.5 × −log(1 − p(marker))", "with: rank 8, 16.", "“※”"))
    freeze = {"characters": [{"name": "Gus", "excluded": "few"}], "capture": {"block": 7}}
    text = " ".join(transfer.methods(cell.settings, freeze, {"freeze": "ab" * 32, "post_hoc": True}))
    assert all(words in text for words in ("excluded Gus", "block 7", "post hoc", "5 draws", "word for word"))
