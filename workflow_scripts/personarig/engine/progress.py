"""Progress as whole lines, which read the same in a terminal and in a log."""

import sys
import time

SECONDS_BETWEEN_LINES = 15


class Progress:
    def __init__(self, what: str, total: int) -> None:
        self.what, self.total, self._last = what, total, time.monotonic()

    def report(self, done: int) -> None:
        if time.monotonic() - self._last > SECONDS_BETWEEN_LINES:
            print(f"    {self.what} {done} of {self.total}", file=sys.stderr, flush=True)
            self._last = time.monotonic()
