"""why, diff, verify and gc on a toy store, and what they leave for the next run to compute."""

import json
import os
import shutil
import time
from collections import Counter
from pathlib import Path

import pytest

import stored_runs
from benches import DONE, FAILED, KILLED, Bench, call, full_from, kill_before
from personarig.judges.account import Account, Answer
from personarig.store import lineage
from personarig.store.files import members
from personarig.store.garbage import alone_in
from personarig.store.storage import memo_names, read_record


@pytest.fixture
def bench(tmp_path, monkeypatch):
    return Bench(tmp_path, monkeypatch)


@pytest.fixture
def built(bench, capfd):
    assert bench.run() == DONE
    bench.calls(), capfd.readouterr()
    return bench


@pytest.fixture
def printed(capfd):
    """Runs a command, and gives its output with no line breaks or padding."""

    def run(*words, fails=False):
        capfd.readouterr()
        error = call(*words)
        assert bool(error) == fails, error
        return " ".join(f"{capfd.readouterr().out} {error or ''}".split())

    return run


def snapshot():
    return {name: path.read_bytes() for name, path in members(Path("results")).items()}


def stored(bench):
    """Stage -> the number of its distinct results."""
    records = {memo_names(record)["exact"]: record for record in bench.store.records().values()}
    assert all(bench.store.holds(record["outputs"]) for record in records.values())
    return Counter(record["recipe"]["stage"] for record in records.values())


def memo(bench, label, kind):
    return bench.store.memos / f"{memo_names(read_record(bench.manifest(label)))[kind]}.json"


def replace_in(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_why_follows_one_files_own_chain(built, printed):
    text = printed("why", "results/one/2/score.txt")
    assert f"is as it was made. SHA-256 {built.payload('judge/2').stem}" in text
    assert f"sample, 1 cell: 2 key {built.manifest('sample/2').stem}" in text
    assert all(part in text for part in ("rubric: v1", "seed: 2", "topic: cats", "3 cells"))
    assert "freeze_axis" not in text
    cells = json.loads(printed("why", "results/one/verdict.json", "--json"))["cells"]
    assert [cells[0]["label"], cells[-1]["label"], len(cells)] == ["verdict/all", "text/all", 8]


def test_why_finds_a_cells_own_input_among_many_with_the_same_bytes(tmp_path, monkeypatch, printed):
    monkeypatch.setattr(lineage, "MAX_GUESSES", 2)
    drawn = {name: stored_runs.cell(f"draw/{name}-wave1", {"left": "{}"}, {"name": name}) for name in "abcde"}
    cells = [
        stored_runs.cell(f"redraw/{name}-wave2", {"story": name}, inputs={"earlier": cell}, show=name)
        for name, cell in drawn.items()
    ]
    view = stored_runs.run(tmp_path, cells)
    for name in drawn:
        assert f"draw, 1 cell: {name}-wave1" in printed("why", str(view / name / "story"))


def test_why_tells_apart_cells_that_gave_the_same_bytes(bench, printed):
    replace_in(Path("stages/sample.py"), "write_text(text", 'write_text("same"')
    bench.run()
    cells = json.loads(printed("why", "results/one/2/score.txt", "--json"))["cells"]
    assert [cell["label"] for cell in cells] == ["judge/2", "sample/2", "text/all"]


def test_why_says_what_became_of_the_file_and_needs_no_manifest(built, printed):
    Path("results/one/verdict.json").write_text("mine")
    shutil.rmtree(built.store.manifests)
    text = printed("why", "results/one/verdict.json")
    assert "was edited" in text and "topic: cats" in text
    Path("results/one/notes.txt").write_text("mine")
    assert "not among the current results" in printed("why", "results/one/notes.txt", fails=True)
    assert "not a file of an experiment" in printed("why", "results/one", fails=True)


def test_a_setting_cannot_write_to_the_terminal(bench, printed):
    bench.run(), bench.run("two", topic="\x1b[2Jdogs")
    for words in (["why", "results/two/verdict.json"], ["diff", "one", "two"]):
        text = printed(*words)
        assert "\x1b" not in text and "\\x1b[2Jdogs" in text


def test_diff_takes_names_or_folders_of_any_store(built, printed):
    built.edit_code("verdict", 7)
    built.run("two", rubric="v2", seeds=[1, 3])
    shutil.copytree("results", "sent")
    text = printed("diff", "one", "sent/two")
    assert "Setting one sent/two Read by rubric v1 v2 judge/1 " in text
    assert "Only one has: judge (2); sample (2). Only sent/two has: judge (3); sample (3)." in text
    assert "Code differs in stages.verdict" in text and "Verdict one sent/two . 0 7" in text
    assert "Those in results are: one, two" in printed("diff", "one", "three", fails=True)


def test_diff_does_not_pass_off_what_a_failed_run_left_stale(built, printed):
    built.run("two")
    assert built.run("two", rubric="v2", failing="verdict") == FAILED
    assert ". 0 no current result" in printed("diff", "one", "two")


DAMAGES = {
    "flipped payload": (lambda b: replace_in(b.payload("history/all"), "history", "mystery"), {"history": 1}),
    "lost payload": (lambda b: b.payload("pilot/all").unlink(), {"pilot": 1}),
    "paid payload with a copy in the view": (lambda b: replace_in(b.payload("judge/1"), "v1", "v9"), {}),
    "cut memo": (lambda b: os.truncate(memo(b, "sample/1", "exact"), 40), {}),
    "memo with another setting": (lambda b: replace_in(memo(b, "judge/1", "exact"), "v1", "v9"), {}),
    "memo with another file name": (
        lambda b: replace_in(memo(b, "judge/1", "exact"), "score.", "scare."),
        {},
    ),
    "memo without sizes": (lambda b: replace_in(memo(b, "judge/1", "exact"), '"size"', '"sise"'), {}),
    "cut manifest": (lambda b: os.truncate(b.manifest("sample/1"), 40), {}),
    "manifest with another setting": (lambda b: replace_in(b.manifest("judge/1"), "v1", "v9"), {}),
}


@pytest.mark.parametrize("case", DAMAGES)
def test_verify_finds_damage_and_the_next_run_rebuilds_only_that(built, printed, case):
    damage, needed = DAMAGES[case]
    before, shown = snapshot(), built.shown()
    assert "Nothing is damaged" in printed("verify") and snapshot() == before
    damage(built)
    assert "found damage to 1 file." in printed("verify", fails=True)
    assert (built.run(), built.calls(), built.shown()) == (DONE, needed, shown)
    printed("verify")


def test_verify_keeps_a_damaged_sample_and_says_what_it_may_cost(built, printed):
    replace_in(path := built.payload("sample/1"), "cats", "bats")
    assert "Paid answers rest on it" in printed("verify", fails=True)
    assert "bats" in path.with_name(f"{path.name}.damaged").read_text()
    assert "(sample.txt of sample/1 in 'one') is missing" in printed("verify", fails=True)


def test_verify_restores_the_memo_that_guards_a_purchase(built, printed):
    memo(built, "sample/1", "paid").write_text("{")
    assert "restored" in printed("verify", fails=True)
    built.edit_code("sample", 1)
    plan = built.project(redo=[]).plan()
    assert [node.cell.label for node in plan.nodes.values() if plan.awaits_consent(node)] == [
        "sample/1",
        "sample/2",
    ]


@pytest.mark.parametrize("content", [None, "[]", '[{"id": "another"}]', "[{", "{}"])
def test_verify_notices_a_ledger_that_lost_its_past(built, printed, content):
    ledger = Path("results/store/ledgers/freezes.json")
    ledger.write_text(content) if content else ledger.unlink()
    assert "ledgers/freezes.json" in printed("verify", fails=True)


def test_verify_checks_the_paid_answers_and_leaves_them_alone(built, printed):
    with Account(built.store.root) as account:
        account.save(
            {str(key): Answer("text" * 50, "end_turn", 1, 1, 0.1, "kind", 1) for key in range(200)}, "run"
        )
    printed("verify")
    content = account.path.read_bytes()
    account.path.write_bytes(broken := content[:-8192] + bytes(8192))
    assert "judge.sqlite is damaged" in printed("verify", fails=True)
    assert account.path.read_bytes() == broken


def test_gc_lists_first_and_keeps_what_was_paid_for_or_frozen(built, printed):
    Path("results/store/judge.sqlite").write_text("paid")
    built.run(topic="dogs")
    before = snapshot()
    listed = printed("gc", "--files")
    assert "Nothing was removed" in listed and snapshot() == before
    printed("gc", "--remove")
    gone = before.keys() - snapshot().keys()
    assert all(name in listed or name.startswith("store/locks/") for name in gone)
    assert stored(built) == Counter(text=2, sample=4, judge=4, freeze_axis=2, pilot=1, history=1, verdict=1)
    assert {"store/judge.sqlite", "store/ledgers/freezes.json"} <= snapshot().keys()
    assert not any(Path("results/store/locks").iterdir())
    assert "nothing to remove" in printed("gc")
    built.calls()
    assert (built.run(), built.calls()) == (DONE, Counter(history=1, verdict=1))


def test_gc_keeps_a_pinned_result_and_drops_one_that_new_code_replaced(built, printed):
    built.edit_code("verdict", 1)
    built.run()
    built.edit_code("verdict", 2)
    built.run(pin=["verdict"])
    printed("gc", "--remove", "--unfinished")
    built.calls()
    assert (built.run(pin=["verdict"]), built.calls(), stored(built)["verdict"]) == (DONE, {}, 1)
    assert json.loads(built.shown()["verdict.json"])["label"] == 1


def test_a_pin_holds_its_own_result_while_another_experiment_pays_for_a_new_one(built, printed):
    before = built.shown()
    built.edit_code("sample", 10)
    assert built.run("two") == DONE
    assert built.shown("two")["1/score.txt"] != before["1/score.txt"]
    for _ in range(2):
        assert built.run(pin=["sample"], redo=[]) == built.run("two", pin=["sample"], redo=[]) == DONE
        assert built.shown()["1/score.txt"] == before["1/score.txt"] != built.shown("two")["1/score.txt"]
        printed("gc", "--remove")


def test_gc_keeps_a_replaced_sample_that_was_paid_for_and_waits_for_a_damaged_memo(built, printed):
    built.edit_code("sample", 10)
    built.run()
    printed("gc", "--remove")
    built.edit_code("sample", 0)
    built.calls()
    built.run()
    assert built.calls().keys().isdisjoint({"sample", "judge"})
    memo(built, "sample/1", "paid").write_text("{")
    assert "Run `personarig verify` first" in printed("gc", "--remove", fails=True)


def test_gc_needs_no_manifest_to_keep_a_views_results(built, printed):
    shutil.rmtree(built.store.manifests)  # as --delete-all-output does
    printed("gc", "--remove")
    assert (built.run(), built.calls()) == (DONE, {})


@pytest.mark.parametrize("give_up", [False, True])
def test_gc_keeps_what_a_killed_run_finished_until_told(built, printed, give_up):
    assert built.run(topic="dogs", fault=kill_before("manifests/sample")) == KILLED
    saved, done, scratch = (
        built.store.root / name
        for name in ("partial/abc", f"partial/{memo(built, 'sample/1', 'exact').stem}", "tmp/x")
    )
    for folder in (saved, done, scratch):
        folder.mkdir(parents=True)
    assert ("--unfinished" in printed("gc", "--remove", *["--unfinished"] * give_up)) != give_up
    assert [saved.exists(), done.exists(), scratch.exists()] == [not give_up, False, False]
    built.calls()
    built.run(topic="dogs")
    calls = built.calls()
    assert (calls["text"], calls["sample"]) == ((1, 2) if give_up else (0, 1))
    printed("gc", "--remove")
    assert not any(Path("results/store/runs").iterdir())


def test_dropping_an_experiment_spares_the_others_and_the_users_files(built, printed):
    built.run("two", rubric="v2"), built.run()
    Path("results/two/1/notes.txt").write_text("mine")
    before = snapshot()
    assert "the experiment 'two'" in printed("gc", "--drop", "two") and snapshot() == before
    printed("gc", "--drop", "two", "--remove")
    assert (built.shown("two"), built.store.experiments()) == ({"1/notes.txt": b"mine"}, ["one"])
    assert stored(built)["verdict"] == stored(built)["pilot"] == 1
    built.calls()
    assert (built.run(), built.calls()) == (DONE, {})
    assert "no experiment 'three'" in printed("gc", "--drop", "three", fails=True)


@pytest.mark.parametrize("content", [None, "{"])
def test_gc_removes_nothing_while_it_cannot_tell_what_a_view_needs(built, printed, content):
    index = Path("results/store/views/one.json")
    index.write_text(content) if content else index.unlink()
    before = stored(built)
    assert "damaged or missing" in printed("gc", "--remove", fails=True)
    assert stored(built) == before


def wait_for(name):
    while not Path(name).exists():
        time.sleep(0.01)


def test_gc_is_refused_during_a_run(built, printed):
    def hold(number, event, path):
        if "manifests/sample" in path:
            Path("calls.log.held").touch()
            wait_for("release")

    process = built.start("two", topic="dogs", fault=hold)
    try:
        wait_for("calls.log.held")
        assert "A run of 'two' is at work" in printed("gc", "--remove", "--unfinished", fails=True)
    finally:
        Path("release").touch()
        process.join()
    assert process.exitcode == DONE


def test_a_run_that_starts_during_gc_plans_after_it(built):
    process = built.start("two", ready=lambda: wait_for("go"))
    with alone_in(built.store):
        Path("go").touch()
        wait_for("results/store/locks/experiment-two")
        process.join(0.5)
        assert process.is_alive()
        built.payload("pilot/all").unlink()
    process.join()
    assert (process.exitcode, built.calls()) == (DONE, Counter(pilot=1))


def test_a_full_disk_is_named_and_leaves_no_older_result_in_view(built, capfd):
    assert built.run(rubric="v2", fault=full_from(0)) == FAILED
    assert "There is no room for results/store/" in capfd.readouterr().err
    assert not built.shown()


def test_a_moved_folder_is_whole_and_a_wrong_one_is_named(built, printed):
    Path("results").rename("moved")
    assert "Name their folder with --results" in printed("verify", fails=True)
    printed("verify", "--results", "moved")
    assert "nothing to remove" in printed("gc", "--results", "moved")
    assert "is as it was made" in printed("why", "moved/one/verdict.json")
    assert (built.run(results=Path("moved")), built.calls()) == (DONE, {})


def test_a_record_holds_its_size_and_a_view_forgets_a_cell_that_left_the_config(built):
    assert read_record(built.manifest("sample/1"))["provenance"]["work"]["generated"] == 1000
    built.run(seeds=[1])
    assert "sample/2" not in built.project().view.cells
