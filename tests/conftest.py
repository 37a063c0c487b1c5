import os
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from fake_claude import FakeClaude
from personarig.machines.launch import KEYS
from projects import Project, checkout

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# The longest files start first, or one worker would be left with them at the end.
FIRST = ["test_slurm.py", "test_runpod_tiny.py", "test_workflow.py"]


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: FIRST.index(item.path.name) if item.path.name in FIRST else len(FIRST))


@pytest.fixture(scope="session")
def shared():
    """The folder of reference tables and public data, which is kept outside the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "reference").is_dir():
        pytest.skip("the reference tables and public data (../shared) are not here")
    return folder


@pytest.fixture(autouse=True, scope="session")
def no_real_key():
    """No test may spend a developer's money."""
    with pytest.MonkeyPatch.context() as patch:
        for name in KEYS:
            patch.delenv(name, raising=False)
        yield


@pytest.fixture
def claude(monkeypatch):
    with FakeClaude() as fake:
        for name, value in fake.env.items():
            monkeypatch.setenv(name, value)
        yield fake


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """tests/tiny.yaml, run once for all workers. A test that would change its results copies them."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "tiny"
    project = Project(folder, "--configfile", "tiny.yaml")
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            checkout(folder)
            (folder / "output.txt").write_text(project.run("all"))
    project.output, project.view = (folder / "output.txt").read_text(), folder / "results/tiny"
    return project
