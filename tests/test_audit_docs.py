"""The commands of docs/results.md and docs/extending.md, run as they stand on a copy of the tiny results."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from documented import named_blocks
from fake_claude import parts, scores
from projects import checkout, listed_jobs


@pytest.fixture
def clone(tiny, tmp_path):
    project = checkout(tmp_path)
    shutil.copytree(tiny / "results", project / "results", symlinks=True)
    (project / "tests").mkdir()
    shutil.copy(tiny / "tiny.yaml", project / "tests")
    return project


def shell(project, line, **env):
    path = f"{Path(sys.executable).parent}:{project.env['PATH']}"
    env = project.env | {"PATH": path, "PYTHONPATH": str(project / "workflow_scripts")} | env
    done = subprocess.run(line, shell=True, cwd=project.folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_the_added_stage_runs_alone(clone):
    printed = []
    for name, language, content in named_blocks("extending.md"):
        if language == "python":
            with (clone / name).open("a") as file:
                file.write(f"\n\n{content}")
        elif language == "diff":
            old, new = ("".join(re.findall(rf"^\{sign}(.*\n)", content, re.M)) for sign in "-+")
            clone.edit(name, old, new)
        else:
            printed += [shell(clone, line) for line in content.splitlines()]
    status, run, _, why = printed
    assert re.findall(r"^(\w+) +1 of ", status, re.M) == ["answer_lengths", "total"]
    assert listed_jobs(run).keys() == {"answer_lengths", "leakage"}
    lengths = pd.read_csv(clone / "results/tiny/leakage/lengths.csv", index_col="persona")
    chef = pd.read_parquet(clone / "results/tiny/leakage/r_eval/chef/answers.parquet")
    assert lengths.mean_tokens["chef"] == chef.answer_ids.map(len).mean() and len(lengths) == 6
    assert "generate_r_eval, 6 cells" in why


def skeleton(text):
    """The first word of each line, which no hash, size or machine changes."""
    return {line.split()[0] for line in text.splitlines() if re.match(r"\w+ {2}", line)}


def test_the_results_page_from_a_new_rubric_to_dropping_the_experiment(claude, clone):
    # The new rubric goes to a stand-in for Claude, which spares the test a minute of a real model.
    judge = (
        "claude: {route: direct}\ntransfer: {axis: {judge: {backend: anthropic, model: claude-sonnet-4-6}, "
    )
    claude.judge = lambda params: scores(len(str(parts(params))) % 100)
    printed, last = {}, ""
    for name, language, content in named_blocks("results.md"):
        if language in ("yaml", "txt"):
            (clone / name).write_text(content.replace("transfer: {axis: {", judge))
        elif language == "sh":
            for line in content.splitlines():
                last = printed[line.partition("#")[0].strip()] = shell(clone, line, **claude.env)
        elif language == "text":
            paid_here = {"judge_pilot", "judge_axis", "judge_gates"}  # so gc keeps them
            assert skeleton(content) - paid_here <= skeleton(last), last
    status, diff = (
        next(text for line, text in printed.items() if re.search(pattern, line))
        for pattern in (r"status .*style\.yaml", "diff")
    )
    assert re.search(r"^judge_axis +3 of 3 +0\.\d\d .*transfer\.axis\.", status, re.M)
    assert not re.search(r"^(generate|capture|train)", status, re.M)
    assert re.search(r"^transfer\.axis\.rubric +file \w+ +file \w+", diff, re.M)
    assert re.search(r"^transfer +\w+ +\w+, post_hoc$", diff, re.M)
    assert sorted(path.name for path in (clone / "results").iterdir()) == ["store", "tiny"]
    assert len(json.loads((clone / "results/store/ledgers/freezes.json").read_text())) == 2
    assert "Nothing is damaged" in shell(clone, "personarig verify")
    stale = shell(clone, "personarig status --configfile tests/tiny.yaml")
    assert skeleton(stale) == {
        "Rule",
        "freeze_history",
        "transfer_verdicts",
        "transfer_figures",
        "report",
        "total",
    }

    verdict = json.loads((clone / "results/tiny/transfer/verdict.json").read_text())
    [words] = (" ".join(text.split()) for line, text in printed.items() if "--verdict" in line)
    assert all(part in words for part in (verdict["label"], verdict["summary"], *verdict["notes"]))

    (clone / "results/store/judge.sqlite").unlink()
    assert "judge.sqlite is missing" in shell(clone, "! personarig verify")
