"""Text to token ids. Generation, training, scoring and capture all get their ids here."""

import functools
from pathlib import Path
from typing import Any

from jinja2 import TemplateError
from transformers import AutoTokenizer

from personarig.engine.origin import pretrained_arguments
from personarig.errors import UserError

RESULTS_VERSION = 1

# No thinking block before the answer, and no prompt that changes with the day of the run.
TEMPLATE_VARIABLES = {"enable_thinking": False, "date_string": "26 Jul 2024"}


class Renderer:
    """A control token typed in any text stays text."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer

    def prompt(self, system: str | None, user: str) -> list[int]:
        """One question, with the assistant's turn opened.

        With `system` None there is no system message, and a template may put in its own."""
        messages = [] if system is None else [{"role": "system", "content": system}]
        messages.append({"role": "user", "content": user})
        return self._chat(messages, add_generation_prompt=True, sanitize_control_tokens=True)["input_ids"]

    def encode(self, text: str) -> list[int]:
        """Part of a row, with nothing added."""
        return self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)

    def document(self, text: str) -> tuple[list[int], list[tuple[int, int]]]:
        """A whole row of plain text, and each token's start and end in it.

        A model whose texts all open with a special token gets that token, as it works badly without."""
        encoded = self.tokenizer(
            text, add_special_tokens=False, split_special_tokens=True, return_offsets_mapping=True
        )
        return self._opening + encoded["input_ids"], [(0, 0)] * len(self._opening) + encoded["offset_mapping"]

    @functools.cached_property
    def _opening(self) -> list[int]:
        return [token for token in self.tokenizer.encode("a")[:1] if token == self.tokenizer.bos_token_id]

    def decode(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids, skip_special_tokens=False, clean_up_tokenization_spaces=False)

    @functools.cached_property
    def turn_end(self) -> list[int]:
        """What the template puts after an answer: the end-of-turn token, and often a newline."""
        answer = "an-answer-to-find"
        messages = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": answer}]
        tail = self._chat(messages, tokenize=False).rpartition(answer)[2].lstrip(" ")
        ids = self.tokenizer.encode(tail, add_special_tokens=False)
        if not ids or ids[0] not in self.tokenizer.added_tokens_decoder:
            raise UserError(f"The chat template ends an answer with {tail!r}, not with an end-of-turn token.")
        return ids

    @property
    def end_of_turn(self) -> int:
        return self.turn_end[0]

    def _chat(self, messages: list[dict[str, str]], **options: bool) -> Any:
        if not self.tokenizer.chat_template:
            raise UserError("The model has no chat template. Set `model` to an instruction-tuned one.")
        try:
            return self.tokenizer.apply_chat_template(messages, **options, **TEMPLATE_VARIABLES)
        except TemplateError as error:
            raise UserError(f"The model's chat template refuses this conversation: {error}") from error


@functools.cache
def load_renderer(source: Path | str) -> Renderer:
    return Renderer(AutoTokenizer.from_pretrained(**pretrained_arguments(source)))
