"""Staleness and everyday use, on a toy workflow that runs through Snakemake and the product's store.

A case is judged by the computations that really ran, so both stale results and wasted work fail."""

import json
import os
import shutil
import signal
import time
from collections import Counter

import pytest

from personarig.store.files import members
from personarig.store.view import MAX_COPIED_BYTES
from projects import Toy, listed_jobs, unbuilt

ONE_CELL = Counter(train=1, judge=1, figure=1)
BOTH_CELLS = Counter(train=2, judge=2, figure=1)
EVERYTHING = BOTH_CELLS + Counter(generate=1)
NOTHING = Counter()


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    toy = unbuilt(tmp_path_factory.mktemp("built") / "toy")
    toy.run()
    assert toy.calls() == EVERYTHING
    return toy


@pytest.fixture
def toy(built, tmp_path):
    return Toy(shutil.copytree(built.folder, tmp_path / "a toy", symlinks=True))


def set_rates(toy, rates="[1, 3]", old="[1, 2]"):
    toy.edit("config.yaml", old, rates)


def new_bytes_with_an_old_time(toy):
    (toy / "prompts.txt").write_text("other")
    os.utime(toy / "prompts.txt", (0, 0))


def copied_with_times_lost(toy):
    shutil.rmtree(toy / ".snakemake")
    for number, path in enumerate(sorted(toy.folder.rglob("*"))):
        os.utime(path, (time.time() - 1000 + number,) * 2)


def setting_changed_without_metadata(toy):
    shutil.rmtree(toy / ".snakemake")
    set_rates(toy)


def there_and_back(toy):
    set_rates(toy)
    toy.run()
    toy.calls()
    set_rates(toy, "[1, 2]", old="[1, 3]")


def upstream_rebuilt_with_other_bytes(toy):
    toy.payload("judge/a").unlink()
    toy.manifest("judge/a").unlink()
    toy.run(str(toy.manifest("judge/a").relative_to(toy.folder)))
    assert toy.calls() == Counter(judge=1)


def killed(toy):
    set_rates(toy)
    process = toy.start_and_hold(3)
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    toy.calls()


def killed_and_metadata_lost(toy):
    killed(toy)
    shutil.rmtree(toy / ".snakemake")


CASES = {
    "1 setting of one cell": (set_rates, ONE_CELL, "rate: 2 -> 3"),
    "2 imported module": (
        lambda toy: toy.edit("toy/optimiser.py", "* 2", "* 3"),
        BOTH_CELLS,
        "code of toy.optimiser changed",
    ),
    "2b figure code": (
        lambda toy: toy.edit("toy/figure.py", '"\\n"', '";"'),
        Counter(figure=1),
        "toy.figure",
    ),
    "3 comment": (lambda toy: toy.edit("toy/train.py", "def train", "# Why.\ndef  train"), NOTHING, ""),
    "4a small input touched": (lambda toy: (toy / "prompts.txt").touch(), NOTHING, ""),
    "4b large input touched": (lambda toy: (toy / "corpus.bin").touch(), NOTHING, ""),
    "4c new bytes, old time": (new_bytes_with_an_old_time, EVERYTHING, "generate.prompts: file "),
    "5a copied": (copied_with_times_lost, NOTHING, ""),
    "5b no metadata, new setting": (setting_changed_without_metadata, ONE_CELL, "rate: 2 -> 3"),
    "6 there and back": (there_and_back, NOTHING, ""),
    "7a upstream gives the same bytes": (
        lambda toy: toy.edit("config.yaml", "chunk: 8", "chunk: 4"),
        Counter(generate=1),
        "generate.chunk: 8 -> 4",
    ),
    "7b upstream gives other bytes": (upstream_rebuilt_with_other_bytes, Counter(figure=1), "inputs changed"),
    "8 output truncated": (lambda toy: os.truncate(toy.payload("train/a"), 5), Counter(train=1), "damaged"),
    "9a kill -9": (killed, ONE_CELL, "rate: 2 -> 3"),
    "9b kill -9, no metadata": (killed_and_metadata_lost, ONE_CELL, "rate: 2 -> 3"),
}


@pytest.mark.parametrize("case", CASES)
def test_exactly_the_needed_cells_are_computed(toy, case):
    change, needed, cause = CASES[case]
    change(toy)
    before = {name: path.stat().st_mtime_ns for name, path in members(toy / "results").items()}
    announced = toy.run("-n")
    assert before == {name: path.stat().st_mtime_ns for name, path in members(toy / "results").items()}
    assert cause in announced.partition("Job stats")[0]
    assert listed_jobs(announced) >= needed
    toy.run()
    assert toy.calls() == needed
    assert not any((toy / "results/store/tmp").iterdir())
    toy.assert_right()


def test_one_process_serves_every_cell_and_a_crash_costs_only_its_own(toy):
    set_rates(toy, "[3, 4, 5, 6]")
    output = toy.run(fails=True, TOY_FAULT="crash:5")
    assert "train/c failed: the process ended with status -9" in output
    processes = [line for line in (toy / "calls.log").read_text().splitlines() if line.startswith("train")]
    assert sorted(Counter(processes).values()) == [1, 3]
    assert toy.calls() == Counter(train=4, judge=3)
    assert not (toy / "results/toy/figure.txt").exists(), "the view must not pass off the older figure"
    toy.run()
    assert toy.calls() == ONE_CELL


def test_an_upstream_file_that_a_stage_does_not_use_cannot_make_it_rerun(toy):
    toy.edit("config.yaml", "note: first", "note: second")
    toy.run()
    assert toy.calls() == Counter(generate=1)
    toy.assert_right()


def test_a_batch_stops_after_two_failures_in_a_row(toy):
    set_rates(toy, "[3, 4, 5, 6]")
    assert "train/d failed: not tried" in toy.run(fails=True, TOY_FAULT="crash:3,4")
    assert toy.calls() == Counter(train=2)


def test_a_second_run_in_the_folder_is_refused_and_the_first_ignores_a_config_edit(toy):
    set_rates(toy)
    first = toy.start_and_hold(3)
    toy.edit("config.yaml", "v1", "v2")
    for name in ("toy", "another"):
        assert "Another run is at work in this folder" in toy.run("--config", f"name={name}", fails=True)
    (toy / "release").touch()
    first.communicate()
    assert (first.returncode, toy.calls()) == (0, ONE_CELL)
    assert "v2" not in (toy / "results/toy/figure.txt").read_text()


def test_code_that_changes_during_a_run_is_not_run(toy):
    set_rates(toy)
    process = toy.start_and_hold(3)
    toy.edit("toy/figure.py", '"\\n"', '";"')
    (toy / "release").touch()
    assert "The code of figure changed after this run was planned" in process.communicate()[0]
    assert toy.calls() == Counter(train=1, judge=1)


def test_two_folders_on_one_store_compute_a_shared_cell_once(toy, tmp_path):
    other = unbuilt(tmp_path / "other")
    (other / "results").symlink_to(toy / "results")
    other.edit("config.yaml", "name: toy", "name: other")
    for project in (toy, other):
        set_rates(project)
    first, second = toy.start_and_hold(3), other.start()
    assert any("train/b" in line for line in iter(second.stdout.readline, ""))
    (toy / "release").touch()
    for process in (first, second):
        output = process.communicate()[0]
        assert process.returncode == 0, output
    assert toy.calls() + other.calls() == ONE_CELL
    assert (toy / "results/other/figure.txt").read_text() == (toy / "results/toy/figure.txt").read_text()


@pytest.mark.parametrize("how", ["moved and linked", "zipped"])
def test_results_stay_valid_elsewhere(toy, tmp_path, how):
    toy.edit("config.yaml", "padding: 0", f"padding: {MAX_COPIED_BYTES + 1}")
    toy.run()
    toy.calls()
    if how == "zipped":  # loses links, times and modes
        archive = shutil.make_archive(tmp_path / "archive", "zip", toy / "results")
        shutil.rmtree(toy / "results")
        shutil.unpack_archive(archive, toy / "results")
    else:
        (toy / "results").symlink_to((toy / "results").rename(tmp_path / "elsewhere"))
    toy.run()
    assert toy.calls() == NOTHING
    large = toy / "results/toy/large.bin"
    assert large.is_symlink()
    assert large.stat().st_size == MAX_COPIED_BYTES + 1
    assert not list(large.parent.glob("*.yours-*"))


@pytest.mark.parametrize("fault", ["Ctrl-C", "full disk"])
def test_an_interrupted_batch_keeps_its_finished_cells(toy, fault):
    set_rates(toy, "[3, 4]")
    if fault == "Ctrl-C":
        process = toy.start_and_hold(4)
        os.killpg(process.pid, signal.SIGINT)
        process.communicate()
        assert process.returncode
        assert "already computed" in toy.run("-n")
    else:
        assert "train/b failed: There is no room for results/store: No space" in toy.run(
            fails=True, TOY_FAULT="full:4"
        )
    toy.calls()
    toy.run()
    assert toy.calls()["train"] == 1
    assert not any((toy / "results/store/tmp").iterdir())
    toy.assert_right()


@pytest.mark.parametrize("flags", [["--delete-all-output"], ["-R", "train"], ["-F"]])
def test_deleting_or_forcing_outputs_computes_nothing_again(toy, flags):
    figure = (toy / "results/toy/figure.txt").read_text()
    output = toy.run(*flags)
    assert ("frees no space" in output) == (flags == ["--delete-all-output"])
    toy.run()
    assert toy.calls() == NOTHING
    assert (toy / "results/toy/figure.txt").read_text() == figure


def test_lost_memos_are_restored_from_manifests(toy):
    shutil.rmtree(toy / "results/store/memo")
    toy.run("-F")
    assert toy.calls() == NOTHING


def test_touch_leaves_stale_cells_stale_and_until_stops_early(toy):
    os.truncate(toy.payload("train/a"), 5)
    set_rates(toy)
    toy.start("--touch").communicate()
    assert "figure" not in toy.run("--until", "train")
    assert toy.calls() == Counter(train=2)
    toy.run()
    assert toy.calls() == Counter(judge=1, figure=1)
    toy.assert_right()


def test_the_view_is_restored_and_nothing_of_the_users_is_lost(toy):
    view = toy / "results/toy"
    (view / "a/score.txt").unlink()
    (view / "figure.txt").write_text("my edit")
    (view / "b/notes.md").write_text("my notes")
    toy.run()
    assert toy.calls() == NOTHING
    toy.assert_right()
    set_rates(toy, "[1]")
    toy.run()
    assert (view / "figure.txt.yours-1").read_text() == "my edit"
    assert [path.read_text() for path in (view / "b").iterdir()] == ["my notes"]


def test_writing_to_a_small_file_of_the_view_leaves_the_store_whole(toy):
    stored = toy.payload("judge/a").read_text()
    (toy / "results/toy/a/score.txt").write_text("x" * len(stored))
    toy.run()
    assert (toy.calls(), (toy / "results/toy/a/score.txt").read_text()) == (NOTHING, stored)


def test_a_flipped_bit_is_never_read_and_is_rebuilt(toy):
    adapter = toy.payload("train/a")
    adapter.write_text(adapter.read_text().upper())
    toy.edit("config.yaml", "v1", "v2")
    assert "was damaged" in toy.run(fails=True)
    assert toy.calls() == Counter(judge=1)
    toy.run()
    assert toy.calls() == ONE_CELL
    toy.assert_right()


def test_manifests_say_how_they_were_made_and_a_later_format_is_refused(toy):
    path = toy.manifest("train/a")
    manifest = json.loads(path.read_text())
    assert manifest["provenance"].keys() >= {"seconds", "libraries", "processor", "gpu"}
    assert all(not path.stat().st_mode & 0o222 for path in (toy / "results/store/objects").iterdir())
    path.write_text(json.dumps(manifest | {"format": manifest["format"] + 1}))
    assert "later version" in toy.run("-n", fails=True)
