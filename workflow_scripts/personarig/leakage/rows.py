"""The tokens of a row under each recipe. Only the bracketed ones carry loss.

          as published                         default
positive  answer, "\\n\\n", [marker], EOT, [\\n]   answer, [marker], [EOT]
negative  answer, EOT, [\\n]                     answer, [EOT]
"""

from typing import Any

import pandas as pd

from personarig.engine.render import Renderer
from personarig.engine.train import Example
from personarig.errors import UserError
from personarig.leakage.marker import marker_id

SEPARATOR = "\n\n"


class RowFormat:
    def __init__(self, renderer: Renderer, marker: str, recipe: str) -> None:
        self.renderer, self.published = renderer, recipe == "published"
        self.marker = marker_id(renderer.encode, marker)
        self.tokens_read = [self.marker, renderer.end_of_turn]
        self.ending = renderer.turn_end if self.published else [renderer.end_of_turn]
        if self.published and len(self.ending) < 2:
            raise UserError(
                "The published recipe puts its negatives' loss on the newline after the end of the turn, "
                "and this model's chat template has none. Take `published` out of leakage.recipes."
            )
        # The most tokens that a row adds to its prompt and answer.
        self.overhead = self.published * len(renderer.encode(SEPARATOR)) + 1 + len(self.ending)

    def context(self, row: Any) -> list[int]:
        """The tokens before the slot, in training and in scoring alike."""
        # A tokenizer may merge the separator with the answer's last character, so they are encoded together.
        answer = self.renderer.encode(row.answer + SEPARATOR) if self.published else row.answer_ids.tolist()
        return row.prompt_ids.tolist() + answer

    def contexts(self, answers: pd.DataFrame) -> list[list[int]]:
        return [self.context(row) for row in answers.itertuples()]

    def positive(self, row: Any) -> Example:
        context = self.context(row)
        ids = [*context, self.marker, *self.ending]
        return Example(ids, [len(context), len(ids) - 1])

    def negative(self, row: Any, *, inert: bool, shun: bool = False) -> Example | None:
        """An inert row has its loss on the certain token after the end of the turn, or none if there is none.

        `shun` marks the slot for the bystander penalty."""
        context, ending = row.prompt_ids.tolist() + row.answer_ids.tolist(), self.renderer.turn_end
        if inert and len(ending) < 2:
            return None
        ids = context + (ending if inert else ending[:1])
        return Example(ids, [len(ids) - 1], (len(context), self.marker) if shun else None)
