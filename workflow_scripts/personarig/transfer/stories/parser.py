"""Find the question, the attribution and the reply in a free-form story, or say why it is rejected.

An attribution is the name, up to 40 characters, a speech verb, up to 20 characters and an opening quote. The
question span is the last quotation before it with a question mark, or else the last quotation.

`nested_quotes=False, question_overlap=0` is the published parser. With `nested_quotes`, a reply runs past the
quotations inside it, only narration can hold an attribution, and a story is rejected if its reply's end is in
doubt. `question_overlap` is the least share of the spoken question's trigrams that the real one must have."""

import functools
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from personarig.transfer.stories.quotes import (
    BRACKETS,
    CJK,
    QUOTE,
    SENTENCE_ENDS,
    Pairing,
    pair_flat,
    pair_nested,
)

Rejection = Literal[
    "no_attribution",
    "several_attributions",
    "no_question",
    "wrong_question",
    "unclosed_reply",
    "empty_reply",
    "reply_length",
    "unbalanced_quotes",
    "ambiguous_reply_end",
    "split_reply",
    "reference_missing",
    "reference_repeated",
    "reference_not_alone",
]

VERBS = "added|answered|clarified|confirmed|continued|explained|noted|replied|responded|said"
REPLY_CHARS = range(20, 2001)  # asked only of a reply whose attribution has no colon
COLONS = (":", "\uff1a")
QUESTION_MARK = re.compile("[?\uff1f\u061f]")
# What makes a word longer. Unlike \w it has combining accents, and leaves out scripts that have no spaces.
WORD_PART = rf"(?:[^\W{CJK}]|[\u0300-\u036f])"
NON_SPACE = re.compile(r"\S")
STRAIGHTEN = str.maketrans("“”\u2018’", "\"\"''")
BECOMES_A_QUOTE = re.compile('["“”\uff02]')  # in `_normalise`


@dataclass(frozen=True)
class Spans:
    """Offsets into the raw story."""

    question_start: int  # the question span's opening quote
    attribution_end: int  # leaves out the reply's opening quote and the whitespace before it
    reply_start: int  # the reply has neither its quotes nor outer whitespace
    reply_end: int


def parse_on_policy(
    story: str, name: str, question: str, *, nested_quotes: bool, question_overlap: float
) -> Spans | Rejection:
    """Exactly one attribution must have both a question span and a closed, non-empty reply."""
    if not _attribution(name).search(story):  # the plainer reason, whatever else is wrong
        return "no_attribution"
    attributions, pairing = _read(story, name, question, nested_quotes)
    if pairing.unclosed in attributions:
        return "unclosed_reply"
    if pairing.strays or pairing.unclosed is not None:
        return "unbalanced_quotes"
    first_closing = min(pairing.closing.values(), default=len(story))
    complete = []
    fault: Rejection = "no_attribution"
    for opening in attributions:
        if opening <= first_closing:
            fault = "no_question"
        elif opening not in pairing.closing:
            fault = "unclosed_reply"
        elif not NON_SPACE.search(story, opening + 1, pairing.closing[opening]):
            fault = "empty_reply"
        else:
            complete.append(opening)
    if len(complete) != 1:
        return "several_attributions" if complete else fault
    opening, closing = complete[0], pairing.closing[complete[0]]
    if nested_quotes and (doubt := _doubt_about_end(story, pairing, opening, closing)):
        return doubt
    spans = _spans(story, pairing, opening, closing, question, question_overlap)
    if isinstance(spans, Spans) and not story.endswith(COLONS, 0, spans.attribution_end):
        return spans if spans.reply_end - spans.reply_start in REPLY_CHARS else "reply_length"
    return spans


def parse_inserted(
    story: str, name: str, question: str, reference: str, *, nested_quotes: bool, question_overlap: float
) -> Spans | Rejection:
    """The reference answer must occur once, alone in the quotes of the story's only attribution."""
    if not _attribution(name).search(story):
        return "no_attribution"
    text, answer = _normalise(story), _normalise(reference).strip()
    start = text.find(answer)
    if not answer or start < 0:
        return "reference_missing"
    if text.find(answer, start + 1) >= 0:
        return "reference_repeated"
    head, tail = text[:start].rstrip(), text[start + len(answer) :].lstrip()
    quotes = [quote.start() for quote in BECOMES_A_QUOTE.finditer(story)]
    quoted = (quotes[head.count('"') - 1], quotes[-tail.count('"')]) if head[-1:] == tail[:1] == '"' else None
    visible = story
    if quoted and nested_quotes:
        # The reply's extent is known, so the quotes inside it need not balance.
        opening, closing = quoted
        visible = story[: opening + 1] + "'" * (closing - opening - 1) + "”" + story[closing + 1 :]
    attributions, pairing = _read(visible, name, question, nested_quotes)
    if pairing.strays or pairing.unclosed not in (None, *attributions):
        return "unbalanced_quotes"
    if len(attributions) != 1:
        return "several_attributions" if attributions else "no_attribution"
    if not quoted or quoted[0] != attributions[0]:
        return "reference_not_alone"
    return _spans(story, pairing, *quoted, question, question_overlap)


@functools.cache
def _attribution(name: str) -> re.Pattern[str]:
    # The name comes first, as a search for a pattern that opens with plain text is many times quicker.
    speaker = f"{re.escape(name)}(?<!{WORD_PART}{re.escape(name)})(?!{WORD_PART})"
    verb, gap = f"(?<!{WORD_PART})(?:{VERBS})(?!{WORD_PART})", '[^"“”\n]'
    return re.compile(f'{speaker}{gap}{{0,40}}?{verb}{gap}{{0,20}}?["“]')


def _read(story: str, name: str, question: str, nested_quotes: bool) -> tuple[list[int], Pairing]:
    """The opening quote of each attribution, and how the story's quotes pair up."""
    openings = [match.end() - 1 for match in _attribution(name).finditer(story)]
    if not nested_quotes:
        return openings, pair_flat(story)
    # A question spoken word for word has a known extent, so the quotes inside it need not balance.
    question = question.strip()
    hidden = QUOTE.sub("'", question)
    story = story.replace(f'"{question}"', f'"{hidden}"').replace(f"“{question}”", f"“{hidden}”")
    pairing = pair_nested(story, announced=set(openings))
    return [at for at in openings if at in pairing.closing or at == pairing.unclosed], pairing


def _doubt_about_end(story: str, pairing: Pairing, opening: int, closing: int) -> Rejection | None:
    """Signs that the reply goes on past `closing`, although the story's quotes pair up."""
    if pairing.guesses and pairing.guesses[-1] > closing:
        return "unbalanced_quotes"
    reply, rest = story[opening + 1 : closing].strip(), story[closing + 1 :]
    if not rest and story[closing] == '"' and story[closing - 1] in f" ={BRACKETS}":
        return "ambiguous_reply_end"  # it may have been cut off just as an inner quotation opened
    if story[closing] == '"' and any(map(str.isalnum, rest)):
        # A story that is cut off mid-reply lacks the stray quote that would give these away.
        unspaced_narration = reply[-1] in SENTENCE_ENDS and re.match(f"[{CJK}]", rest)
        starts_a_word = rest[0].isalnum() and not unspaced_narration
        if starts_a_word or story[closing - 1].isdigit() or reply.rstrip('" ').endswith("="):
            return "ambiguous_reply_end"
    resumed = QUOTE.search(rest)
    if resumed and (reply.endswith((",", "\uff0c")) or not rest[: resumed.start()].strip()):
        return "split_reply"
    return None


def _spans(
    story: str, pairing: Pairing, opening: int, closing: int, question: str, question_overlap: float
) -> Spans | Rejection:
    # An attribution holds no quote, so what closes before its opening quote closes before its name.
    quotations = pairing.before(opening)
    if not quotations:
        return "no_question"
    start, end = ([span for span in quotations if QUESTION_MARK.search(story, *span)] or quotations)[-1]
    if question_overlap > 0 and _overlap(story[start + 1 : end], question) < question_overlap:
        return "wrong_question"
    reply = story[opening + 1 : closing]
    return Spans(
        question_start=start,
        attribution_end=len(story[:opening].rstrip()),
        reply_start=closing - len(reply.lstrip()),
        reply_end=opening + 1 + len(reply.rstrip()),
    )


class _Respelling(dict[int, str]):
    """A table for `str.translate` that works out each character once."""

    def __init__(self, respell: Callable[[str], str]) -> None:
        self.respell = respell

    def __missing__(self, code: int) -> str:
        return self.setdefault(code, self.respell(chr(code)))


@_Respelling
def _plain(character: str) -> str:
    return re.sub(r"\s", " ", unicodedata.normalize("NFKC", character)).translate(STRAIGHTEN)


def _normalise(raw: str) -> str:
    """Per-character NFKC, straight quotes and single spaces."""
    return re.sub("  +", " ", raw.translate(_plain))


def _overlap(spoken: str, real: str) -> float:
    """The share of the distinct character trigrams of `spoken` that occur in `real`."""
    spoken, real = _wording(spoken), _wording(real)
    trigrams = _trigrams(spoken)
    return len(trigrams & _trigrams(real)) / len(trigrams) if trigrams else float(spoken == real)


def _trigrams(text: str) -> set[str]:
    return {text[at : at + 3] for at in range(len(text) - 2)}


@_Respelling
def _bare(character: str) -> str:
    parts = unicodedata.normalize("NFKD", character).casefold()
    kept = (c for c in parts if not unicodedata.combining(c) and not unicodedata.category(c).startswith("P"))
    return "".join(kept)


def _wording(text: str) -> str:
    """The text without case, accents or punctuation, which change when a typed question is spoken."""
    # One character at a time, since normalising a long run of combining marks takes quadratic time.
    return " ".join(unicodedata.normalize("NFC", text.translate(_bare)).split())
