"""Every part of both benchmarks runs at toy size. Nothing here is judged by its time."""

import json
import subprocess
import sys

import pytest

from projects import ROOT

# With these packages made unimportable, as on a machine that has only the engine's.
WITHOUT_THE_WORKFLOW = """
import runpy, sys
sys.modules |= dict.fromkeys(["snakemake", "datasets", "anthropic", "matplotlib"])
runpy.run_module("benchmarks.gpu", run_name="__main__", alter_sys=True)
"""


def figures(tmp_path, *command):
    path = tmp_path / "figures.json"
    subprocess.run([sys.executable, *command, "--toy", "--json", path], cwd=ROOT, check=True)
    rows = json.loads(path.read_text())
    for row in rows:
        faster = (
            row["ours"] > row["baseline"] if row["unit"].endswith("/s") else row["ours"] < row["baseline"]
        )
        assert (row["ratio"] > 1) == faster
        assert max(row["ratio"], 1 / row["ratio"]) == pytest.approx(
            max(row["ours"], row["baseline"]) / min(row["ours"], row["baseline"])
        )
    names = [row["name"] for row in rows]
    assert len(set(names)) == len(names)
    return set(names)


def test_the_gpu_benchmark_runs_with_no_snakemake_or_network(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    names = figures(tmp_path, "-c", WITHOUT_THE_WORKFLOW)
    assert names >= {
        "training",
        "scoring",
        "capture",
        "training within 24 GB",
        "the sweep with no trajectory",
    }


def test_the_cpu_benchmark_runs(tmp_path, shared):
    names = figures(tmp_path, "-m", "benchmarks.cpu")
    assert names >= {"training, best stock", "generation", "a ladder", "all fits and recounts", "the demo"}
