"""What `init` writes, and how `run` finds a project's config and profiles."""

import argparse
from pathlib import Path

import pytest
from snakemake.cli import parse_args

from personarig import locations
from personarig.commands import init
from personarig.commands.run import snakemake_arguments
from personarig.errors import UserError


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """An empty current folder, and packaged profiles that tell themselves apart by `retries`."""
    for name, retries in {"default": 0, "cluster": 3}.items():
        (profile := tmp_path / "packaged/profiles" / name).mkdir(parents=True)
        (profile / "config.yaml").write_text(f"retries: {retries}\n")
    monkeypatch.setattr(locations, "WORKFLOW", tmp_path / "packaged")
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")


def start(*words):
    init.main(argparse.ArgumentParser(), list(words))


def understood(line):
    return parse_args(snakemake_arguments(line.split()))[1]


def test_init_copies_every_profile_but_the_default(capsys):
    start("deep/my project")
    assert Path("deep/my project/cluster/config.yaml").read_text() == "retries: 3\n"
    assert not Path("deep/my project/default").exists()
    assert "cd 'deep/my project'\n  personarig run" in capsys.readouterr().out


def test_init_overwrites_nothing(capsys):
    Path("questions.txt").write_text("mine")
    Path("personas.csv").symlink_to("../elsewhere.csv")
    Path("cluster").mkdir()
    start()
    assert Path("questions.txt").read_text() == "mine"
    assert not Path("../elsewhere.csv").exists()
    assert not list(Path("cluster").iterdir())
    assert Path("personarig.yaml").exists()
    assert capsys.readouterr().out.count("kept ") == 3
    with pytest.raises(UserError, match="not a folder"):
        start("questions.txt")


def test_run_reads_the_projects_config_unless_given_others(capsys):
    assert understood("all").configfile == []
    start()
    plain = understood("leakage -n")
    assert (plain.configfile, list(plain.targets)) == ([Path("personarig.yaml")], ["leakage"])
    assert "Reading personarig.yaml" in capsys.readouterr().err
    Path("a.yaml").write_text("name: a\n")
    for option in ("--configfile a.yaml", "--configfile=a.yaml", "--configfiles a.yaml"):
        assert understood(f"all {option}").configfile == [Path("a.yaml")]
        assert "Not reading personarig.yaml" in capsys.readouterr().err
    assert len(understood("--configfile ./personarig.yaml a.yaml").configfile) == 2
    assert "eading personarig.yaml" not in capsys.readouterr().err
    assert list(understood("--config name=other -- leakage").targets) == ["leakage"]


@pytest.mark.parametrize("option", ["--profile cluster", "--profile=cluster"])
def test_a_folders_own_profile_wins_over_the_packaged_one(option):
    packaged = understood(f"{option} all")
    assert (packaged.retries, list(packaged.targets)) == (3, ["all"])
    start("mine")
    Path("mine/cluster/config.yaml").write_text("retries: 5\n")
    elsewhere = understood(f"{option} all --directory mine")
    assert (elsewhere.retries, elsewhere.configfile) == (5, [Path("mine/personarig.yaml")])
    Path("mine/cluster").rename("cluster")
    assert understood(f"{option} all").retries == 5
