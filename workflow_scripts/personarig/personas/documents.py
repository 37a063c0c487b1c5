"""A whole document as five pieces: head + question + middle + answer + tail, byte for byte."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from personarig.errors import UserError

if TYPE_CHECKING:
    from personarig.personas.settings import Marks

FRAME = ("head", "middle", "tail")
PIECES = ("head", "question", "middle", "answer", "tail")


def cut_documents(rows: pa.Table, marks: Marks, where: str, setting: str) -> pa.Table:
    """The pieces of each `text`. Marks, and the white space around a turn, belong to the frame."""
    pieces = []
    for row, text in enumerate(rows["text"].to_pylist()):
        try:
            pieces.append(_cut(text, marks))
        except ValueError as fault:
            raise UserError(
                f"{where}: the document of '{rows['pair_id'][row]}' {fault}. It begins {text[:80]!r}. "
                f"Mend it, or change {setting}.marks."
            ) from None
    return pa.table([pa.array(column, pa.string()) for column in zip(*pieces, strict=True)], PIECES)


def framed(pairs: pa.Table, side: str, questions: pa.ChunkedArray, answers: pa.ChunkedArray) -> pa.Array:
    """The documents of one side, "plain" or "costume", around these turns. Null where it has none."""
    head, middle, tail = (pairs[f"{side}_{piece}"] for piece in FRAME)
    return pc.binary_join_element_wise(head, questions, middle, answers, tail, "")


def _cut(text: str, marks: Marks) -> tuple[str, ...]:
    question = _find(text, marks.user, 0, "the user mark {!r}") + len(marks.user)
    middle = _find(text, marks.answer, question, "the answer mark {!r} after its user mark")
    answer = middle + len(marks.answer)
    tail = _find(text, marks.end, answer, "the end mark {!r} after its answer") if marks.end else len(text)
    # A later answer would stay in costume on a row that must be plain.
    if text.find(marks.answer, tail) >= 0:
        raise ValueError("has a second answer after its end mark, but a pair is one question and one answer")
    (a, b), (c, d) = _trimmed(text, question, middle), _trimmed(text, answer, tail)
    return text[:a], text[a:b], text[b:c], text[c:d], text[d:]


def _find(text: str, mark: str, start: int, what: str) -> int:
    if (found := text.find(mark, start)) < 0:
        raise ValueError(f"lacks {what.format(mark)}")
    return found


def _trimmed(text: str, start: int, end: int) -> tuple[int, int]:
    turn = text[start:end].lstrip()
    return end - len(turn), end - len(turn) + len(turn.rstrip())
