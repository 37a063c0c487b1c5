"""Which config files a command reads in a project's folder."""

import sys
from pathlib import Path

PROJECT_CONFIG = "personarig.yaml"


def config_files(given: list[Path], folder: Path = Path()) -> list[Path]:
    """Those given with --configfile, or else the folder's own. Says what becomes of the latter."""
    if not (own := folder / PROJECT_CONFIG).is_file():
        return given
    if not given:
        print(f"Reading {own}, as no --configfile is given.", file=sys.stderr)
    elif own.resolve() not in map(Path.resolve, given):
        print(f"Not reading {own}. To build on it, name it first after --configfile.", file=sys.stderr)
    return given or [own]
