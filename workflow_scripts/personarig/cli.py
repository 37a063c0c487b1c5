"""Persona experiments on chat models. `personarig COMMAND --help` describes each command."""

import argparse
import importlib
import sys

from personarig.collector import collect_rarely
from personarig.errors import UserError

# Each is a module of `commands` with a function `main(parser, words)`, imported only when it is called.
COMMANDS = {
    "init": "write a small commented project",
    "run": "run Snakemake on the workflow; all further arguments are Snakemake's",
    "status": "what is stale and why, and what it will cost",
    "why": "the settings and hashes behind a file of the results",
    "diff": "two experiments' settings and verdicts, side by side",
    "analyze": "print a study's statistics as JSON, from its tidy tables",
    "verify": "rehash the store, and fail if any of it is damaged",
    "gc": "list the stored results that no experiment uses, and remove them if told",
    "publish": "upload the dataset, adapters or an experiment to the Hugging Face Hub",
    "prepare": "build environments and download models, for nodes with no network",
    "pods": "list or delete this project's RunPod pods, or test that a pod deletes itself",
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="personarig", description=__doc__)
    commands = parser.add_subparsers(required=True, dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    name = parser.parse_args(sys.argv[1:2]).command
    collect_rarely()
    module = importlib.import_module(f"personarig.commands.{name}")
    try:
        module.main(argparse.ArgumentParser(f"personarig {name}", description=module.__doc__), sys.argv[2:])
    except BrokenPipeError:  # as with `| head`
        pass
    except (UserError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(130)
