"""Write a small commented project, which `personarig run` runs on a CPU. Nothing is overwritten."""

import argparse
import os
import shlex
import shutil
from pathlib import Path

from personarig.errors import UserError
from personarig.locations import STARTER, profiles
from personarig.store.files import members


def _copy(source: Path, target: Path) -> None:
    """The bytes alone, as an installed package may be read-only."""
    for name, file in (members(source) if source.is_dir() else {"": source}).items():
        if "__pycache__" not in name:
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target / name)


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    parser.add_argument("folder", nargs="?", default=Path(), type=Path, help="by default the current one")
    folder = parser.parse_args(words).folder
    if os.path.lexists(folder) and not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Name a folder, new or not.")
    for source in [*sorted(STARTER.iterdir()), *profiles().values()]:
        # A profile is kept whole: a file added to the user's own could take its place.
        if os.path.lexists(target := folder / source.name):
            print(f"kept   {target}, which was there already")
        else:
            _copy(source, target)
            print(f"wrote  {target}")
    print("\nNext, as README.md says:")
    if not folder.samefile(Path()):
        print(f"  cd {shlex.quote(str(folder))}")
    print("  personarig run")
