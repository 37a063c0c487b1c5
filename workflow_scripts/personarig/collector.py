"""Python's garbage collector, for a process whose records and graphs last as long as it does."""

import gc

OBJECTS_BETWEEN_COLLECTIONS = 200_000


def collect_rarely() -> None:
    """At the default of 700, searching them again and again takes a fifth of a large dry run."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
