"""personarig as a user has it: installed by pip into an environment of its own, away from the checkout."""

import os
import shutil
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from projects import ROOT

# Nothing is downloaded: the dependencies and the build back end are those of the test environment.
OFFLINE = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]


def succeed(*command, **options):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)
    assert done.returncode == 0, done.stdout
    return done.stdout


def build_wheel(folder):
    succeed(sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}", cwd=ROOT)
    [wheel] = folder.glob("*.whl")
    return wheel


def git_url(folder):
    """Of a new repository with what a commit of the checkout would hold now."""
    listing = succeed("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(None, listing.split("\0")):
        if name != ".venv" and os.path.lexists(ROOT / name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    for words in (["init"], ["add", "."], ["commit", "--message=test"]):
        succeed(*git, *words, cwd=folder)
    return f"git+{folder.as_uri()}"


class Installed:
    """`requirement` is what pip gets: a wheel or a git URL."""

    def __init__(self, folder, requirement):
        venv.create(folder, symlinks=True)
        self.bin = folder / "bin"
        self.site_packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
        # A folder that a .pth names has its own .pth files ignored, so an editable checkout stays unseen.
        (self.site_packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
        self.env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        self.env |= {"PATH": f"{self.bin}{os.pathsep}{os.environ['PATH']}", "CUDA_VISIBLE_DEVICES": ""}
        pip = [self.bin / "python", "-m", "pip", "install", "--ignore-installed", *OFFLINE]
        succeed(*pip, requirement, env=self.env, cwd=folder)
        where = self.shell("python -c 'import personarig; print(personarig.__file__)'", folder)
        assert where.strip() == str(self.site_packages / "personarig/__init__.py")

    def shell(self, script, folder, **env):
        """The output of commands that must all succeed, typed with this environment active."""
        return succeed("bash", "-euo", "pipefail", "-c", script, cwd=folder, env=self.env | env)


def installed_wheel(folder):
    return Installed(folder / "venv", build_wheel(folder / "dist"))
