"""What no experiment needs any more, and removing it."""

import contextlib
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from filelock import Timeout

from personarig.errors import UserError
from personarig.store.damage import SET_ASIDE
from personarig.store.files import file_digest, members, read_json
from personarig.store.inventory import Inventory, any_code, is_sound
from personarig.store.job import PARTIAL_FOLDER
from personarig.store.plan import Plan
from personarig.store.recipes import Recipes
from personarig.store.storage import CLEANING, Store, objects_of

LEFTOVERS = "leftovers"  # of jobs and runs that have ended, and files that `verify` set aside


@contextlib.contextmanager
def alone_in(store: Store) -> Iterator[None]:
    """Refuses if a run or one of its jobs is at work. A run that starts later waits for this to end."""
    with store.lock(CLEANING):
        try:
            for path in sorted(store.root.glob("locks/*"), key=lambda path: "experiment-" not in path.name):
                if path.name != CLEANING:
                    _remove_lock(store, path)
            yield
        finally:
            (store.root / "locks" / CLEANING).unlink()


def _remove_lock(store: Store, path: Path) -> None:
    try:
        with store.lock(path.name).acquire(blocking=False):
            path.unlink()  # whoever had opened it finds it gone, and makes another
    except Timeout:
        name = path.name.partition("experiment-")[2]
        who = f"A run of '{name}'" if name else "A job"
        raise UserError(f"{who} is at work in {store.root}, so nothing was removed. Let it end.") from None


def bytes_in(path: Path) -> int:
    return sum(one.lstat().st_size for one in (path, *path.rglob("*")) if not one.is_dir())


class Garbage:
    def __init__(
        self,
        store: Store,
        lasting_stages: Collection[str],
        dropped: Collection[str] = (),
        unfinished: bool = False,
    ) -> None:
        """`unfinished` gives up what only failed or interrupted runs would use."""
        inventory = Inventory(store)
        self.store, self.inventory, self.dropped = store, inventory, dropped
        self._check_views()
        self._check_memos()
        views = [view for name, view in inventory.views.items() if name not in dropped]
        manifests = {path for view in views for path in inventory.manifests_of(view)}
        lasting = {
            path for path, one in inventory.records.items() if one["recipe"]["stage"] in lasting_stages
        }
        shown = {store.objects / name for view in views for name in objects_of(view.files)}
        used = {store.memos / f"{memo}.json" for view in views for memo in view.memos.values()}
        settled = inventory.reachable(manifests) | inventory.with_memos(inventory.paid | lasting | used)
        kept = self._with_objects(settled) | shown
        resumable = set() if unfinished else self._resumable(manifests, settled) - kept
        self.bytes_for_unfinished = sum(bytes_in(path) for path in resumable if path.exists())
        self.paths = self._all_but(kept | resumable)  # by stage, or LEFTOVERS

    def _with_objects(self, records: set[Path]) -> set[Path]:
        return records | {self.store.objects / name for name in self.inventory.objects(records)}

    def _check_views(self) -> None:
        """Without an index there is no telling what a view needs."""
        views, results = self.inventory.views, self.store.root.parent
        folders = {path.name for path in results.iterdir() if path.is_dir() and path != self.store.root}
        for name in self.dropped:
            if name not in views:
                raise UserError(f"There is no experiment '{name}' in {results}. It has: {', '.join(views)}.")
        for name in sorted({*views, *folders}.difference(self.dropped)):
            lacks_index = not is_sound(views[name]) if name in views else self._shows_results(results / name)
            if lacks_index:
                remedy = f"pass --drop {name}" if name in views else "move or delete the folder"
                raise UserError(
                    f"{results / name} shows results, but the store's list of what they need is damaged or "
                    f"missing. Run that experiment again, or {remedy}."
                )

    def _check_memos(self) -> None:
        """A damaged one may have been all that marked a result as paid for."""
        misnamed = [path for path, kind in self.inventory.memo_kinds.items() if kind is None]
        for path in (*self.inventory.unreadable, *misnamed):
            if path.parent == self.store.memos:
                raise UserError(f"{path} is damaged, so nothing was removed. Run `personarig verify` first.")

    def _shows_results(self, folder: Path) -> bool:
        sizes = {path.stat().st_size for path in self.store.objects.glob("*")}
        files = (path for path in members(folder).values() if path.stat().st_size in sizes)
        return any((self.store.objects / (file_digest(path) + path.suffix)).exists() for path in files)

    def _resumable(self, manifests: set[Path], settled: set[Path]) -> set[Path]:
        """What failed or interrupted runs finished or saved, and the folders of the runs that planned it."""
        inventory, runs = self.inventory, {run: _orders(run) for run in self.store.root.glob("runs/*")}
        planned = [order["recipe"] for orders in runs.values() for order in orders]
        finished = inventory.reachable(manifests, planned) - settled
        recipes = {any_code(inventory.records[path]["recipe"]) for path in finished}
        paths = self._with_objects(finished)
        for run, orders in runs.items():
            if own := [one for one in orders if any_code(self.store.as_of_now(one["recipe"])) in recipes]:
                paths |= {run, *(self.store.manifest(order["address"]) for order in own)}
        saved = (self.store.root / PARTIAL_FOLDER).glob("*")
        return paths | {folder for folder in saved if not self.store.recall(folder.name)}

    def _all_but(self, kept: set[Path]) -> dict[str, list[Path]]:
        root, paths = self.store.root, defaultdict[str, list[Path]](list)
        stage_of: dict[str, str] = {}
        for path, record in self.inventory.records.items():
            stage: str = record["recipe"]["stage"]
            stage_of |= dict.fromkeys(objects_of(record["outputs"]), stage)
            if path not in kept:
                paths[stage] += [path, *root.glob(f"logs/{path.parent.name}/{path.stem}.log")]
        for path in (path for path in self.store.objects.glob("*") if path not in kept):
            paths[stage_of.get(path.name, LEFTOVERS)].append(path)
        folders = ("runs/*", "tmp/*", f"{PARTIAL_FOLDER}/*")
        drafts = ("memo/.*", "manifests/*/.*", "views/.*", f"memo/*{SET_ASIDE}", f"manifests/*/*{SET_ASIDE}")
        if rest := [
            path for pattern in (*folders, *drafts) for path in root.glob(pattern) if path not in kept
        ]:
            paths[LEFTOVERS] += rest
        return dict(paths)

    def remove(self) -> None:
        everything = [path for paths in self.paths.values() for path in paths]
        # Payloads last, so that a kill leaves no record of a file that is gone.
        for path in sorted(everything, key=lambda path: path.parent == self.store.objects):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
        # After that, as withdrawing a view writes its index, and the disk may have been full.
        for view in (self.inventory.views[name] for name in self.dropped):
            if is_sound(view):
                view.update(Plan([], Recipes(None, vars), self.store, {}, {}))  # leaves the user's own files
            with contextlib.suppress(OSError):
                view.folder.rmdir()
            view.index.unlink()


def _orders(run: Path) -> list[dict[str, Any]]:
    contents = map(read_json, run.glob("*.json"))
    return [order for order in contents if isinstance(order, dict) and {"recipe", "address"} <= order.keys()]
