"""Finds questions that were made from one template, in time that is linear in their length."""

import re
import unicodedata

OPENING_WORDS = 8
PHRASE_WORDS = 5


class NearDuplicates:
    """A text is a near-duplicate if it opens like an admitted one, or most of its phrases were seen.

    Letter case, punctuation and the values of numbers are ignored."""

    def __init__(self) -> None:
        self.openings: set[tuple[str, ...]] = set()
        self.phrases: set[tuple[str, ...]] = set()

    def admit(self, text: str) -> bool:
        """Remember `text`, unless it is a near-duplicate."""
        words = _words(text)
        opening = words[:OPENING_WORDS]
        phrases = {words[start : start + PHRASE_WORDS] for start in range(len(words) - PHRASE_WORDS + 1)}
        if opening in self.openings or 2 * len(phrases & self.phrases) > len(phrases):
            return False
        self.openings.add(opening)
        self.phrases |= phrases
        return True


def _words(text: str) -> tuple[str, ...]:
    folded = re.sub(r"\d+", "0", unicodedata.normalize("NFKC", text).casefold())
    return tuple(re.findall(r"\w+", folded)) or (text,)
