"""Pair the double quotes of a text, in one pass: flat as published, or with nesting tracked."""

import re
from collections.abc import Container
from dataclasses import dataclass, field

QUOTE = re.compile('["“”]')
# Kana, Han and Hangul, where a word or a quotation may touch its neighbour.
CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff"
SENTENCE_ENDS = ".!?…\u3002\uff01\uff1f"
BRACKETS = "([{\uff08\u3010"
# What else leads into speech in narration: colons, commas, dashes, emphasis and unspaced text.
LEAD_IN = re.compile(rf"[\s:,*_—–\-\uff1a\uff0c\u3002{CJK}]")


@dataclass
class Pairing:
    closing: dict[int, int] = field(default_factory=dict)  # by opening quote, in the order of the text
    unclosed: int | None = None  # the opening quote of a quotation that the text ends inside
    strays: list[int] = field(default_factory=list)  # closing quotes with nothing to close
    guesses: list[int] = field(default_factory=list)  # would be strays, but read as inch marks or as opening

    def before(self, limit: int) -> list[tuple[int, int]]:
        """The quotations that end before `limit`, taken from the left and without overlap."""
        found: list[tuple[int, int]] = []
        for start, end in self.closing.items():
            if end < limit and (not found or start > found[-1][1]):
                found.append((start, end))
        return found


def pair_flat(text: str) -> Pairing:
    """Every straight or opening curly quote, with the next closing quote of its own kind."""
    pairs = []
    following: dict[str, int] = {}
    for at in reversed([quote.start() for quote in QUOTE.finditer(text)]):
        closer = {'"': '"', "“": "”"}.get(text[at])
        if closer in following:
            pairs.append((at, following[closer]))
        following[text[at]] = at
    return Pairing(dict(reversed(pairs)))


def pair_nested(text: str, announced: Container[int]) -> Pairing:
    """The outermost quotations. Outside any quotation, a quote at an `announced` index always opens.

    A straight quote opens after a space or bracket and before a non-space, and otherwise closes."""
    pairing = Pairing()
    stack: list[int] = []
    curly = 0  # how many of the stack's quotes are curly
    for quote in QUOTE.finditer(text):
        at, mark = quote.start(), quote[0]
        left, right = text[at - 1] if at else " ", text[at + 1 : at + 2] or " "
        if mark == "“" or (mark == '"' and (left.isspace() or left in BRACKETS) and not right.isspace()):
            stack.append(at)
            curly += mark == "“"
        elif not stack:
            if left.isdigit():
                pairing.guesses.append(at)
            elif mark == '"' and (at in announced or LEAD_IN.match(left)):
                pairing.guesses.append(at)
                stack.append(at)
            else:
                pairing.strays.append(at)
        # Inside curly quotes a lone straight one is an inch mark or code, unless it ends a sentence.
        elif mark == "”" or text[stack[-1]] == '"' or left in SENTENCE_ENDS:
            start = stack.pop()
            while mark == "”" and curly and text[start] != "“":
                start = stack.pop()
            curly -= text[start] == "“"
            if not stack:
                pairing.closing[start] = at
    pairing.unclosed = stack[0] if stack else None
    return pairing
