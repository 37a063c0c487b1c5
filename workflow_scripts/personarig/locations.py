"""Where the files that come with personarig are."""

from pathlib import Path

_BESIDE = Path(__file__).parents[1]
# The Snakefile's folder: the root of a checkout, or a folder beside the package when it is installed.
WORKFLOW = _BESIDE.parent if _BESIDE.name == "workflow_scripts" else _BESIDE / "personarig_workflow"
STARTER = Path(__file__).parent / "starter"  # the project that `init` writes


def profiles() -> dict[str, Path]:
    """The ones that `--profile` may name. Every run gets `default` anyway."""
    folders = sorted((WORKFLOW / "profiles").iterdir())
    return {folder.name: folder for folder in folders if folder.is_dir() and folder.name != "default"}
