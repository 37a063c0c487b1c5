"""The dataset's rules for a batch of pairs: the filters, the replacement and the partition."""

import hashlib
from collections.abc import Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

TEXTS = ("plain_question", "plain_answer", "costume_question", "costume_answer")
WORD_START = r"(^|[^\pL\pM\pN_])"  # Arrow's \b takes an accented letter for a gap between words


def starts_a_word(texts: pa.Array, word: str) -> pa.Array:
    return pc.match_substring_regex(texts, rf"{WORD_START}(?i:\Q{word}\E)")


def first_filter(pairs: pa.Table, word: str) -> pa.Array:
    """For each pair, the first filter that drops it, or null."""
    blank = [pc.match_substring_regex(pairs[name], r"^\s*$") for name in TEXTS]
    caught = {
        "request_lacks_word": pc.invert(starts_a_word(pairs["costume_question"], word)),
        "word_in_question": pc.match_substring(pairs["plain_question"], word, ignore_case=True),
        "word_in_answer": pc.match_substring(pairs["plain_answer"], word, ignore_case=True),
        "blank_text": reduce(pc.or_, blank),
    }
    return pc.case_when(pc.make_struct(*caught.values()), *caught)


def replace_word(texts: pa.Array, word: str, name: str) -> pa.Array:
    """pirate -> zorn, Pirate -> Zorn, PIRATE -> ZORN. In mixed case the first letter decides."""
    for spelling, replacement in (
        (rf"\Q{word.upper()}\E", name.upper()),
        (rf"\Q{word[0].upper()}\E(?i:\Q{word[1:]}\E)", name[0].upper() + name[1:]),
        (rf"(?i:\Q{word}\E)", name.lower()),
    ):
        texts = pc.replace_substring_regex(texts, WORD_START + spelling, rf"\1{replacement}")
    return texts


def persona_index(pair_ids: Sequence[str], personas: int) -> np.ndarray:
    """Which persona gets each training pair."""
    digests = (hashlib.sha256(pair_id.encode()).digest() for pair_id in pair_ids)
    return np.fromiter((int.from_bytes(digest) % personas for digest in digests), int, len(pair_ids))


def pairs_naming(pairs: pa.Table, names: Sequence[str]) -> dict[str, int]:
    """In how many pairs each name already starts a word."""
    # One quick pass for all the names, as they are rare.
    any_name = "|".join(names)
    hits = (pc.match_substring_regex(pairs[column], any_name, ignore_case=True) for column in TEXTS)
    suspects = pairs.filter(reduce(pc.or_, hits))
    return {
        name: len(suspects.filter(reduce(pc.or_, (starts_a_word(suspects[text], name) for text in TEXTS))))
        for name in names
    }
