"""Made-up prose that compresses about as English does, and is made quickly enough for gigabytes."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

LETTERS = list("eeeeettttaaaooooiiinnnsssrrhhllddcumfpgwyb")
WORDS, SENTENCES = 8000, 50_000


def _joined(pieces: pa.Array, counts: np.ndarray) -> pa.Array:
    return pc.binary_join(pa.ListArray.from_arrays(np.append(0, counts.cumsum()), pieces), " ")


class Prose:
    def __init__(self) -> None:
        self.random = random = np.random.default_rng(0)
        lengths = np.sort(random.integers(3, 11, WORDS))  # the common words are the short ones
        words = pa.array(["".join(random.choice(LETTERS, length)) for length in lengths])
        frequencies = 1 / np.arange(1, WORDS + 1)
        counts = random.integers(8, 22, SENTENCES)
        drawn = words.take(random.choice(WORDS, counts.sum(), p=frequencies / frequencies.sum()))
        stops = pa.array([".", ".", ".", "?", ", ’tis so.", ', or "not".', ".\n"])
        ends = stops.take(random.integers(len(stops), size=SENTENCES))
        self.sentences = pc.binary_join_element_wise(pc.utf8_capitalize(_joined(drawn, counts)), ends, "")

    def texts(self, rows: int, sentences: int) -> pa.Array:
        """With that many sentences on average, of about 70 bytes each."""
        counts = 1 + self.random.poisson(sentences - 1, rows)
        return _joined(self.sentences.take(self.random.integers(SENTENCES, size=counts.sum())), counts)

    def ending_in(self, texts: pa.Array, ending: str, share: float) -> pa.Array:
        endings = pc.if_else(self.random.random(len(texts)) < share, ending, "")
        return pc.binary_join_element_wise(texts, endings, "")
