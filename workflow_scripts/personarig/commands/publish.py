"""Upload results to the Hugging Face Hub, with a card. It lists the files first, and asks."""

import argparse
import re
from collections.abc import Mapping
from pathlib import Path
from typing import get_args

import httpx2
from huggingface_hub import get_token

from personarig.errors import UserError
from personarig.publishing.cards import card
from personarig.publishing.index import index
from personarig.publishing.remote import INDEX, Remote, State
from personarig.publishing.selection import CARD, Selection, What, select
from personarig.publishing.source_rows import may_hold_rows
from personarig.results import Results


def _arguments(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    parser.allow_abbrev = False
    add = parser.add_argument
    add("what", choices=get_args(What))
    add("folder", type=Path, help="the experiment, such as results/demo")
    add("repository", help="owner/name")
    add("--public", action="store_true", help="by default the repository is private")
    add("--source-rows", action="store_true", help="also upload files that hold rows of a source dataset")
    add(
        "--only",
        action="append",
        default=[],
        metavar="NAME",
        help="an adapter, with * for any text; repeatable",
    )
    add(
        "--credit",
        action="append",
        default=[],
        metavar="TEXT",
        help="a source's credit and licence; repeatable",
    )
    add("--license", metavar="ID", help="the repository's, by the Hub's id, such as cc-by-sa-3.0")
    add("--dry-run", "-n", action="store_true", help="print the card and the files, and contact nothing")
    add("--yes", "-y", action="store_true", help="do not ask")
    arguments = parser.parse_args(words)
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", arguments.repository, re.ASCII):
        parser.error(f"a repository is written owner/name, not {arguments.repository!r}")
    if arguments.only and arguments.what != "adapters":
        parser.error("--only chooses among adapters")
    return arguments


def _check_consent(selection: Selection, arguments: argparse.Namespace) -> None:
    credits = selection.credits
    if selection.quoted and not arguments.source_rows:
        raise UserError(
            f"The settings, which go with every upload, hold rows of {selection.quoted[0]}. "
            "If its licence lets you pass them on, add --source-rows."
        )
    if selection.what == "dataset" and not arguments.source_rows:
        sources = "".join(
            f"\n  {source}: {credit or 'no credit is on record'}" for source, credit in credits.items()
        )
        raise UserError(
            f"The persona dataset holds the questions and answers of its sources:{sources}\n"
            "If their licences let you pass them on, add --source-rows."
        )
    uncredited = [str(source) for source, credit in credits.items() if not credit]
    if selection.has_rows and arguments.public and uncredited and not arguments.credit:
        raise UserError(
            f"Rows of {' and '.join(uncredited)} would be public with no credit or licence on the card. "
            "Give those with --credit TEXT."
        )


def _list(selection: Selection, files: Mapping[str, Path | bytes], state: State, heading: str) -> None:
    sizes = {name: len(one) if isinstance(one, bytes) else one.stat().st_size for name, one in files.items()}
    if selection.left_out:
        print("Left out, as they may hold rows of a source dataset (--source-rows adds them):")
        print(*(f"  {name}" for name in selection.left_out), "", sep="\n")
    print("To upload (bytes, name):")
    for name, size in sorted(sizes.items()):
        rows = isinstance(files[name], Path) and may_hold_rows(selection.files[name])
        print(f"{size:>15,}  {name}{'  (source rows)' * rows}")
    if removed := sorted(state.ours - files.keys()):
        print("\nTo remove, as an earlier upload left them:", *(f"  {name}" for name in removed), sep="\n")
    if state.rows_in_history and not selection.has_rows:
        print("\nThe source rows of an earlier upload stay in this repository's history.")
    megabytes = sum(sizes.values()) / 1e6
    print(f"\n{len(files)} files, {megabytes:,.1f} MB, {heading}; {len(selection.left_out)} left out.")


def _agrees() -> bool:
    try:
        return input("Upload? [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        return False


def _publish(arguments: argparse.Namespace) -> None:
    selection = select(Results(arguments.folder), arguments.what, arguments.only, arguments.source_rows)
    _check_consent(selection, arguments)
    if not (arguments.dry_run or get_token()):
        raise UserError(
            "There is no Hugging Face token. Run `hf auth login`, or set HF_TOKEN to one that may write."
        )
    remote = Remote(arguments.repository, selection.repo_type, arguments.public)
    state = State() if arguments.dry_run else remote.inspect()
    text = card(selection, arguments.repository, arguments.credit, arguments.license)
    files: dict[str, Path | bytes] = {name: artifact.path() for name, artifact in selection.files.items()}
    files |= {CARD: text.encode(), INDEX: index(selection, state.rows_in_history).encode()}
    if in_the_way := (state.files - state.ours) & files.keys():
        raise UserError(
            f"{remote.name} has a {min(in_the_way)} that `publish` did not put there. Remove or rename it."
        )
    if arguments.dry_run:
        print(text)
    visibility = "PUBLIC" if arguments.public else "private"
    _list(selection, files, state, f"to the {visibility} {selection.repo_type} repository {remote.name}")
    if arguments.dry_run:
        return
    if not (arguments.yes or _agrees()):
        raise UserError("Nothing was uploaded. In a script, --yes stands for the answer.")
    print(remote.upload(files, state, f"Publish the {selection.what} of {selection.experiment}"))


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    arguments = _arguments(parser, words)
    try:
        _publish(arguments)
    # The library raises the last two for a name or card that the Hub refuses, and for a broken transfer.
    except (httpx2.HTTPError, ValueError, RuntimeError) as error:
        raise UserError(f"Cannot publish to {arguments.repository}: {error}") from error
