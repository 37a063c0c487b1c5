"""A record of events beside the results. Entries are added, and never changed or removed."""

import json
from pathlib import Path
from typing import Any

from filelock import FileLock

from personarig.errors import UserError
from personarig.store.files import digest, write_json


class Ledger:
    def __init__(self, store: Path, name: str) -> None:
        self.path = store / "ledgers" / f"{name}.json"
        self._lock = store / "locks" / f"ledger-{name}"

    def entries(self) -> list[dict[str, Any]]:
        """Oldest first."""
        try:
            entries = json.loads(self.path.read_bytes())
            if not isinstance(entries, list) or not all(
                isinstance(one, dict) and "id" in one for one in entries
            ):
                raise ValueError("it is not a list of entries")
        except FileNotFoundError:
            return []
        except ValueError as error:
            raise UserError(f"The ledger {self.path} is damaged ({error}). Restore it from a copy.") from None
        return entries

    def past_states(self) -> list[str]:
        """The digest of its entries at each length that it has had, the present one last."""
        entries = self.entries()
        return [digest(entries[:length]) for length in range(len(entries) + 1)]

    def add_once(self, name: str, entry: dict[str, Any]) -> None:
        """Adds the entry with this "id", unless there is one."""
        with FileLock(self._lock):
            entries = self.entries()
            if all(earlier["id"] != name for earlier in entries):
                write_json(self.path, [*entries, {"id": name, **entry}])
