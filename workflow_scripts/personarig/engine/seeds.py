"""Seeds made from names, so that neighbouring rows get unrelated draws in any batch."""

import hashlib

RESULTS_VERSION = 1


def row_seed(*parts: str | int) -> int:
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()[:7])
