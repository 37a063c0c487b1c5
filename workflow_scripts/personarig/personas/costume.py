"""The dataset's rules for a batch of pairs: the filters, the replacement and the partition."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

TEXTS = ("plain_question", "plain_answer", "costume_question", "costume_answer")
# These scripts put no space between words, so one may start anywhere in or after them.
UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")
CUT = b"\xff"  # in no UTF-8 text


def first_filter(pairs: pa.Table, word: str) -> pa.Array:
    """For each pair, the first filter that drops it, or null."""
    blank = [pc.match_substring_regex(pairs[name], r"^[\s\pZ]*$") for name in TEXTS]
    caught = {
        "request_lacks_word": pc.invert(starts_a_word(pairs["costume_question"], word)),
        "word_in_question": _holds_word(pairs["plain_question"], word),
        "word_in_answer": _holds_word(pairs["plain_answer"], word),
        "blank_text": reduce(pc.or_, blank),
    }
    return pc.case_when(pc.make_struct(*caught.values()), *caught)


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


def _holds_word(texts: pa.Array, word: str) -> pa.Array:
    """Whether each text has the word anywhere, even inside another."""
    return pc.match_substring_regex(texts, _pattern(word))


def starts_a_word(texts: pa.Array, word: str) -> pa.Array:
    offsets, _, is_start = _cut_at_word(texts, word)
    return pa.array(np.logical_or.reduceat(is_start, offsets[:-1]))


def replace_word(texts: pa.Array, word: str, name: str) -> pa.ChunkedArray:
    """pirate -> zorn, Pirate -> Zorn, PIRATE -> ZORN. In mixed case the first letter decides."""
    offsets, pieces, is_start = _cut_at_word(texts, word)
    found = pieces.filter(is_start).dictionary_encode()
    names = pa.array([_in_case_of(each, name) for each in found.dictionary.to_pylist()], pa.string())
    pieces = pc.replace_with_mask(pieces, is_start, names.take(found.indices))
    return pa.chunked_array([pc.binary_join(pa.ListArray.from_arrays(offsets, pieces), "")])


def _cut_at_word(texts: pa.Array, word: str) -> tuple[np.ndarray, pa.Array, np.ndarray]:
    """Each text as the pieces [other, word, other, ..., other].

    Returns where each text's pieces begin (n_texts + 1,), the pieces (n_pieces,), and which of them are the
    word at the start of a word (n_pieces,). A plain search is much quicker than one that captures a group."""
    raw = pa.chunked_array([texts], pa.string()).combine_chunks().view(pa.binary())
    cut = pc.split_pattern(pc.replace_substring_regex(raw, _pattern(word), CUT + rb"\0" + CUT), CUT)
    offsets, pieces = cut.offsets.to_numpy(), cut.values.view(pa.string())
    places = np.arange(len(pieces)) - np.repeat(offsets[:-1], np.diff(offsets))
    is_start = places % 2 == 1
    if not _is_unspaced(word[0]):
        at, ends = np.flatnonzero(is_start), pc.utf8_slice_codeunits(pieces, -1)
        follows_itself = (places[at] > 1) & (pc.binary_length(ends).to_numpy()[at - 1] == 0)
        before = ends.take(at - 1 - follows_itself).dictionary_encode()
        is_gap = np.array([_is_gap(character) for character in before.dictionary.to_pylist()], bool)
        is_start[at] = is_gap[before.indices.to_numpy()]
    return offsets, pieces, is_start


def _is_unspaced(character: str) -> bool:
    return unicodedata.name(character, "").startswith(UNSPACED)


def _is_gap(character: str) -> bool:
    """Whether a word can start after it. Arrow's own word boundary takes an accented letter for a gap."""
    if not character or _is_unspaced(character):
        return True
    return character != "_" and unicodedata.category(character)[0] not in "LMN"


def _pattern(word: str) -> str:
    spellings = (unicodedata.normalize("NFC", spelling) for spelling in (word, word.lower()))
    return "(?i)" + "|".join(dict.fromkeys("".join(map(_any_form, spelling)) for spelling in spellings))


def _any_form(letter: str) -> str:
    """Letters beyond ASCII are spelt out, as (?i) does not know them in bytes and misses ß -> SS."""
    if letter == " ":
        return "(?-i:\\s|\u00a0|\u202f)+"  # a phrase may be wrapped, or hold a no-break space
    if letter.isascii():
        return re.escape(letter.lower())
    cases = (letter, letter.lower(), letter.upper())
    forms = {form for case in cases for form in (case, unicodedata.normalize("NFD", case))}
    return f"(?-i:{'|'.join(map(re.escape, sorted(forms)))})"


def _in_case_of(found: str, name: str) -> str:
    capitals = [letter.isupper() for letter in found if letter.lower() != letter.upper()]
    if not capitals:  # a script without case
        return name
    if len(capitals) > 1 and all(capitals):
        return name.upper()
    return name[0].upper() + name[1:] if capitals[0] else name.lower()
