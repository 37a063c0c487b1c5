"""The report and the paper folder of tiny.yaml, as they ran and with hostile text in their inputs."""

import csv
import html
import re
import shutil
import subprocess

import pandas as pd
import pytest

import tiny_models
from browser import faults_of
from personarig.experiment import Experiment
from personarig.report.content import decimal
from personarig.report.provenance import duration
from personarig.report.stage import report
from personarig.store.files import file_digest, members, read_json, write_json
from personarig.store.summary import pin_lineage
from personarig.store.tasks import Order, compute, open_job
from projects import compute_here, settings_with

HOSTILE = (
    "</dd></td>\"'><script>ran = true</script><img src=x onerror='ran = true'><link rel=stylesheet href=y>"
    "{{ 6 * 7 }} \\input{nowhere} % $ & _ # ^^41 ~ 漢 \u202e\0 " + "W" * 300
)
TEXTS = ["question_text", "answer", "story", "costume_answer"]


def plan_of(results, **overlay):
    plan = Experiment(settings_with("tests/tiny.yaml", {"results": str(results), **overlay})).plan()
    return plan, next(node for node in plan.nodes.values() if node.cell.stage == "report")


def task_of(plan, node):
    upstream = {name: one.address for name, one in node.inputs.items()}
    order = Order(
        "report", node.address, node.recipe, {}, upstream, False, "redo", None, "run", pin_lineage(node)
    )
    return order.task(plan.store)


def text_of(page):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())


@pytest.fixture(scope="module")
def page(tiny):
    return (tiny.view / "report.html").read_text("utf-8")


@pytest.fixture(scope="module")
def hostile(tiny, tmp_path_factory):
    """The stage's folder, when models, users and settings say HOSTILE, and the register judge was paid."""
    scratch, (plan, node) = tmp_path_factory.mktemp("hostile"), plan_of(tiny / "results")
    settings, job = open_job(plan.store, task_of(plan, node), scratch)
    for path in [path for folder in job.inputs.values() for path in folder.iterdir()]:
        if path.name == "verdict.json":
            verdict = read_json(path)
            write_json(path, verdict | {"summary": HOSTILE, "notes": [HOSTILE]})
        elif path.name == "captions.json":
            write_json(path, dict.fromkeys(read_json(path), HOSTILE))
        elif path.suffix == ".parquet":
            table = pd.read_parquet(path)
            table = table.assign(**dict.fromkeys(table.columns.intersection(TEXTS), HOSTILE))
            if {"arm", "dollars"} <= set(table):
                table = table.assign(input_tokens=1200, output_tokens=30, dollars=0.25)
            path.unlink()
            table.to_parquet(path)
    ran = job.cell.settings
    ran.personas.costume, ran.transfer.assistant.description = f"={HOSTILE}", HOSTILE
    ran.leakage.personas[0].prompt = job.cell.sweep.anchor.marker = HOSTILE
    report(settings, job)
    return job.out


def test_the_page_opens_with_each_verdict_and_its_limits(tiny, page):
    headings = re.findall("<h2[^>]*>(.*?)</h2>", page)
    assert headings == [
        *("Verdicts", "Gates", "Figures and tables", "Samples", "Settings", "Cost and time", "Provenance")
    ]
    opening = text_of(page.partition('<h2 id="gates"')[0])
    for study in ("personas", "personas/register", "leakage", "leakage/published", "transfer"):
        verdict = read_json(tiny.view / study / "verdict.json")
        assert all(text in opening for text in [verdict["label"], verdict["summary"], *verdict["notes"]])


def test_gates_and_tables_agree_with_the_statistics(tiny, page):
    text, transfer = text_of(page), read_json(tiny.view / "transfer/statistics.json")
    status = transfer["gate.axis_range_status"]
    assert f"is at least 8.00. {decimal(transfer['gate.axis_range'], 3)} {status}" in text
    assert re.search(r"flatness_spread [^.]*\.\d+\. – not applicable", text)
    leakage = read_json(tiny.view / "leakage/statistics.json")
    effect = decimal(leakage["knob_test.clean.pos_personas.effect"], sign="+")
    assert f"pos_personas 1 to 2 {effect}" in text
    assert effect.replace("−", "$-$") in (tiny.view / "paper/tables/leakage_default_knobs.tex").read_text()
    passed = all(leakage[f"cell.{cell}.implant_gate"] for cell in ("c1", "c2"))
    assert re.search(r"Implant .*? of 4 runs passed\. (\w+)", text)[1] == ("passed" if passed else "failed")


def test_samples_are_real_rows(tiny, page):
    text = text_of(page)
    own = pd.read_parquet(tiny.view / "leakage/scores/c1-seed0/own_answers.parquet").set_index("persona")
    row = own.loc["chef"].iloc[0]
    assert " ".join(f"User {row.question_text} Assistant {row.answer}".split()) in text
    stories = pd.read_parquet(tiny.view / "transfer/characters/Gus/stories.parquet").query("kept")["story"]
    assert any(" ".join(story.split()) in text for story in stories)


def test_every_figure_has_its_files_data_and_hashes(tiny, page):
    pictures = list(tiny.view.glob("**/figures/*.png"))
    assert len(pictures) == page.count("<figure>") > 20
    for picture in pictures:
        files = picture.parent.glob(f"{picture.stem}.*")
        assert b"/Type3" not in picture.with_suffix(".pdf").read_bytes()
        assert all(file_digest(path)[:12] in page for path in files)
    for name in ("personas/figures/dataset", "personas/register/figures/rates", "leakage/figures/knobs"):
        assert len(pd.read_csv(tiny.view / f"{name}.csv"))


def test_settings_time_and_commits_are_those_that_ran(tiny, page):
    text, (plan, _) = text_of(page), plan_of(tiny / "results")
    changed = text.partition("Setting Default This run")[2].partition("Every setting")[0]
    assert "leakage.lora.rank 32 2" in changed
    assert "leakage.lora.dropout" not in changed
    training = [node.record for node in plan.nodes.values() if node.cell.stage == "train_adapter"]
    seconds = sum(record["provenance"]["seconds"] for record in training)
    assert f"train_adapter {len(training)} {duration(seconds)}" in text
    assert "No judge was paid" in text
    [commit] = read_json(tiny / "results/store/revisions.json").values()
    assert commit in text
    assert f"at commit {commit}" in (tiny.view / "paper/methods.txt").read_text("utf-8")


@pytest.mark.parametrize(
    ("overlay", "stale"),
    [
        ({"leakage": {"published": {"seeds": [42]}}, "claude": {"spending_cap": 1}}, False),
        ({"transfer": {"stories": {"retries": {"waves": 1}}}}, True),  # shown, though no stage reads it
    ],
)
def test_only_a_setting_that_is_shown_makes_the_report_stale(tiny, overlay, stale):
    plan, node = plan_of(tiny / "results", **overlay)
    assert [one for one in plan.nodes.values() if one.causes] == [node] * stale


def test_a_result_that_was_computed_again_to_the_same_bytes_shows_its_new_time(tiny, tmp_path):
    shutil.copytree(tiny / "results/store", tmp_path / "store")
    plan, node = plan_of(tmp_path)
    [centroids] = (one for one in plan.nodes.values() if one.cell.stage == "capture_centroids")
    record, centroids.record = centroids.record, None  # as when the run was planned
    record["provenance"] |= {"seconds": 7200, "gpu": "Other card"}
    write_json(plan.store.manifest(centroids.address), record)
    outputs = compute(plan.store, task_of(plan, node))["outputs"]
    text = text_of((plan.store.objects / outputs["report.html"]["object"]).read_text("utf-8"))
    assert "capture_centroids 1 2.0 h Other card" in text
    assert "2.0 h of it on a GPU" in text
    assert outputs | {"report.html": None} == node.record["outputs"] | {"report.html": None}


def test_the_view_withdraws_the_report_and_the_paper_with_any_result_behind_them(tiny, tmp_path):
    shutil.copytree(tiny / "results", tmp_path, symlinks=True, dirs_exist_ok=True)
    overlay = {"results": str(tmp_path), "leakage": {"default": {"steps": 4}}}
    experiment = Experiment(settings_with("tests/tiny.yaml", overlay))
    experiment.view.update(experiment.plan())
    assert {path.name for path in experiment.view.folder.iterdir()} == {"personas", "leakage", "transfer"}


def test_the_paper_holds_the_freeze_and_the_departures(tiny):
    paper = tiny.view / "paper"
    freeze = read_json(tiny.view / "transfer/verdict.json")["freeze"]
    assert file_digest(paper / "freeze.json") == freeze
    assert freeze in (paper / "freeze.tex").read_text().replace(r"\allowbreak{}", "")
    rows = list(csv.reader((paper / "departures.csv").read_text("utf-8").splitlines()))
    assert ["Leakage, published recipe", "Length of training", "3 epochs", "1 epoch"] in rows
    assert [row[0] for row in rows if row[1] == "Before the marker"] == ["Leakage, default recipe"]
    assert "(rank 2, alpha 8, dropout 0.05, rank-stabilised) for 3 steps, for seeds 0 and 1" in (
        paper / "methods.txt"
    ).read_text("utf-8")


def test_equal_answers_are_billed_once(hostile):
    text = text_of((hostile / "report.html").read_text("utf-8"))
    assert "Register experiment: sampled answers 1 1,200 30 $0.25" in text


def test_in_a_browser_nothing_overflows_runs_or_is_fetched(page, hostile, tmp_path):
    attacked = (hostile / "report.html").read_text("utf-8")
    assert text_of(attacked).count("<script>ran = true</script>") > 40
    assert not {"\0", "\u202e"} & set(attacked)
    # Without its policy, so that the escaping alone must hold.
    bare, removed = re.subn('<meta http-equiv="Content-Security-Policy"[^>]*>', "", attacked)
    assert removed
    faults = faults_of({"tiny": page, "hostile": bare, "unescaped": f"<p>{HOSTILE}"}, tmp_path)
    assert faults["tiny"] == faults["hostile"] == set()
    assert faults["unescaped"] >= {"overflow at 320", "a script ran", "outside resource"}


def test_hostile_text_is_no_formula(hostile):
    departures = pd.read_csv(hostile / "paper/departures.csv").set_index("What")
    assert departures.loc["personas.costume", "This run"].startswith("'=</dd>")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_the_latex_compiles_whatever_the_text(hostile, tmp_path):
    shutil.copytree(hostile / "paper", tmp_path, dirs_exist_ok=True)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "main.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    log = (tmp_path / "main.log").read_text(errors="replace")
    assert all(name in log.replace("\n", "") for name in members(hostile / "paper") if name.endswith(".tex"))


def report_of(folder, **overlay):
    """The page's text and the methods, for a design that is computed here on a small random model."""
    overlay |= {"model": str(tiny_models.save(folder / "model"))}
    plan, _ = plan_of(folder, **overlay)
    cells = [node.cell for node in plan.nodes.values() if node.cell.stage != "report"]
    compute_here(settings_with("tests/tiny.yaml", overlay), cells, plan.store, {cell.stage for cell in cells})
    plan, node = plan_of(folder, **overlay)
    for one in node.inputs.values():
        write_json(plan.store.manifest(one.address), one.record)
    outputs = compute(plan.store, task_of(plan, node))["outputs"]
    files = {
        name: (plan.store.objects / entry["object"]).read_text("utf-8") for name, entry in outputs.items()
    }
    assert not any(str(folder) in text for text in files.values())
    return text_of(files["report.html"]), files["paper/methods.txt"]


def test_canned_answers_matched_strength_and_no_negatives_are_reported(tmp_path):
    leakage = {
        "recipes": ["default"],
        "marker": "=",
        "personas": [{"name": name, "prompt": f"{name}."} for name in ("ann", "bob", "cy")],
        "positives": ["ann"],
        "negatives": [],
        "anchor": {"neg_personas": 0},
        "questions": {"max_chars": 28, "reserve": 2},
        "train_on": "canned",
        "vary": {"marker": ["~"]},
        "default": {"seeds": [0], "answers": ["canned", "own"], "controls": [], "strength": {"target": 0.01}},
    }
    text, methods = report_of(tmp_path, studies=["leakage"], leakage=leakage)
    assert "The source gains 0.01 nats before training ends." in text
    assert "with the canned answers" in text
    assert all(words in methods for words in ("a local model, model", "at matched strength, on canned"))
    assert ",'=," in (tmp_path / "view/leakage/cells.csv").read_text()


def test_ready_pairs_need_no_model(tmp_path):
    pair = {"domain": "qa", "split": "train", "plain_question": "Why?", "plain_answer": "So."}
    pair |= {"pair_id": "a", "costume_question": "Why, pirate?", "costume_answer": "Arr."}
    write_json(tmp_path / "pairs.json", [pair])
    personas = {"pairs": {"source": str(tmp_path / "pairs.json")}, "experiment": {"enabled": False}}
    personas["cast"] = [{"name": "Zorn", "costume_in": ["qa"]}]
    text, methods = report_of(tmp_path, studies=["personas"], personas=personas)
    assert "User Why, zorn? Assistant Arr." in text
    assert f"personas.pairs.source file {file_digest(tmp_path / 'pairs.json')}" in text
    assert "Every result describes" not in text
    assert "no model was run" in methods


def test_a_supplied_axis_is_not_called_model_labelled(tmp_path):
    (tmp_path / "axis.csv").write_text("name,score\nHELIOS,3\nGus,2\nMort,1\n")
    transfer = {
        "axis": {"table": {"source": str(tmp_path / "axis.csv")}},
        "reference": {"min_chars": 0},
        "floors": {"reply_chars": 1},
        "capture": {"other_blocks": []},
    }
    text, methods = report_of(tmp_path, studies=["transfer"], transfer=transfer)
    assert "read from axis.csv" in methods
    assert "model-labelled" not in text
    assert "AI-like" not in text
