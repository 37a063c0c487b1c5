"""List the stored results that no experiment uses, and remove them if told.

Freeze records, paid answers and the results that those rest on are never removed."""

import argparse
import contextlib

from personarig.commands.options import add_results_option, open_store
from personarig.commands.text import paragraph, printable, size, table
from personarig.store.garbage import Garbage, alone_in, bytes_in

LASTING_STAGES = ["freeze_axis"]


def main(parser: argparse.ArgumentParser, words: list[str]) -> None:
    add_results_option(parser)
    parser.add_argument(
        "--remove", action="store_true", help="remove what is listed; without this, nothing changes"
    )
    parser.add_argument(
        "--drop", nargs="+", default=[], metavar="NAME", help="give up these experiments, and their views"
    )
    parser.add_argument(
        "--unfinished", action="store_true", help="give up what only failed or interrupted runs would use"
    )
    parser.add_argument("--files", action="store_true", help="list every file, and not only the totals")
    arguments = parser.parse_args(words)
    store = open_store(arguments.results)
    with alone_in(store) if arguments.remove else contextlib.nullcontext():
        garbage = Garbage(store, LASTING_STAGES, list(dict.fromkeys(arguments.drop)), arguments.unfinished)
        sizes = {stage: sum(map(bytes_in, paths)) for stage, paths in garbage.paths.items()}
        if arguments.files:
            print(*(printable(str(path)) for paths in garbage.paths.values() for path in paths), sep="\n")
        if sizes:
            largest_first = sorted(sizes, key=lambda stage: -sizes[stage])
            rows = [[stage, f"{len(garbage.paths[stage]):,}", size(sizes[stage])] for stage in largest_first]
            print(table([["Unused", "Files", "Size"], *rows], right={1, 2}), end="\n\n")
        if arguments.remove:
            garbage.remove()
    kept = [name for name in garbage.inventory.views if name not in arguments.drop]
    print(paragraph(f"Kept: all that these experiments use: {', '.join(kept) or 'none'}."))
    if garbage.bytes_for_unfinished:
        held = size(garbage.bytes_for_unfinished)
        print(f"Kept: {held} that failed or interrupted runs can go on from. --unfinished gives that up.")
    total = size(sum(sizes.values())) + "".join(f", and the experiment '{name}'" for name in garbage.dropped)
    if not sizes and not arguments.drop:
        print("There is nothing to remove.")
    else:
        print(f"Removed {total}." if arguments.remove else f"Nothing was removed. --remove removes {total}.")
