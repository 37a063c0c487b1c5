"""Text to token ids. Generation, training, scoring and capture all get their ids here."""

import datetime
import functools
import re
from pathlib import Path
from typing import Any

from jinja2 import TemplateError
from transformers import AutoTokenizer

from personarig.engine.origin import pretrained_arguments
from personarig.errors import UserError

RESULTS_VERSION = 2

# No thinking block before the answer, and no prompt that changes with the day of the run.
TODAY = datetime.date(2024, 7, 26)
TEMPLATE_VARIABLES = {"enable_thinking": False, "date_string": "26 Jul 2024"}
READS_THE_CLOCK = re.compile(r"""strftime_now\(\s*(["'])(?P<format>.*?)\1\s*\)""")
THINKING_OPENS = re.compile(r"[<\[](think|thinking|thought|reasoning)[>\]]", re.IGNORECASE)
THINKING_BLOCK = re.compile(rf"{THINKING_OPENS.pattern}.*?[<\[]/\1[>\]]", re.IGNORECASE | re.DOTALL)
THINKS = (
    "Its reasoning would be taken for its answer. Set `model` to one that answers directly, or whose "
    "template turns thinking off with `enable_thinking`."
)
# Texts to look for in what a template writes.
SYSTEM, QUESTION, ANSWER = "a-system-message-to-find", "a-question-to-find", "an-answer-to-find"


def _messages(**turns: str | None) -> list[dict[str, str]]:
    return [{"role": role, "content": text} for role, text in turns.items() if text is not None]


class Renderer:
    """A control token typed in any text stays text."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        # Only special tokens can be kept as text, and some control tokens, such as Qwen's <think>, are not.
        template = str(tokenizer.chat_template or "")
        for token in tokenizer.added_tokens_decoder.values():
            if not token.special and token.content.strip() and token.content in template:
                token.special = True
                tokenizer.add_tokens([token], special_tokens=True)

    def prompt(self, system: str | None, user: str) -> list[int]:
        """One question, with the assistant's turn opened.

        With `system` None there is no system message, and a template may put in its own."""
        if fault := self._prompt_fault or (system is not None and self._system_fault):
            raise UserError(fault)
        messages = _messages(system=system, user=user)
        return self._chat(messages, add_generation_prompt=True, sanitize_control_tokens=True)["input_ids"]

    def encode(self, text: str) -> list[int]:
        """Part of a row, with nothing added. Its first word is spelt as the first of an answer is."""
        lead, lead_length = self._lead
        return self._plain(lead + text)[lead_length:]

    def document(self, text: str) -> tuple[list[int], list[tuple[int, int]]]:
        """A whole row of plain text, and each token's start and end in it.

        A model whose texts all open with a special token gets that token, as it works badly without."""
        encoded = self.tokenizer(
            text, add_special_tokens=False, split_special_tokens=True, return_offsets_mapping=True
        )
        return self._opening + encoded["input_ids"], [(0, 0)] * len(self._opening) + encoded["offset_mapping"]

    def decode(self, ids: list[int]) -> str:
        return self.tokenizer.decode(ids, skip_special_tokens=False, clean_up_tokenization_spaces=False)

    @functools.cached_property
    def turn_end(self) -> list[int]:
        """The token that the template puts after an answer, and any newline after that."""
        tail = self._exchange.rpartition(ANSWER)[2].lstrip(" ")
        ids = self.tokenizer.encode(tail, add_special_tokens=False)
        token = self.tokenizer.added_tokens_decoder.get(ids[0]) if ids else None
        if not (token and token.special):
            raise UserError(f"The chat template ends an answer with {tail!r}, not with an end-of-turn token.")
        newline = "\n" * tail.startswith(f"{token.content}\n")
        return self.tokenizer.encode(token.content + newline, add_special_tokens=False)

    @property
    def end_of_turn(self) -> int:
        return self.turn_end[0]

    def _plain(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)

    @functools.cached_property
    def _lead(self) -> tuple[str, int]:
        """SentencePiece puts a space before any text, which an answer that begins a line does not have."""
        lead = "\n" * (self._plain("a") == self._plain(" a") and self._asked.endswith("\n"))
        return lead, len(self._plain(lead))

    @functools.cached_property
    def _opening(self) -> list[int]:
        return [token for token in self.tokenizer.encode("a")[:1] if token == self.tokenizer.bos_token_id]

    @functools.cached_property
    def _template(self) -> str:
        if not self.tokenizer.chat_template:
            raise UserError("The model has no chat template. Set `model` to an instruction-tuned one.")
        template = self.tokenizer.get_chat_template()
        return READS_THE_CLOCK.sub(lambda call: repr(TODAY.strftime(call["format"])), template)

    @functools.cached_property
    def _asked(self) -> str:
        return self._chat(_messages(user=QUESTION), add_generation_prompt=True, tokenize=False)

    @functools.cached_property
    def _exchange(self) -> str:
        return self._chat(_messages(user=QUESTION, assistant=ANSWER), tokenize=False)

    @functools.cached_property
    def _prompt_fault(self) -> str | None:
        if QUESTION not in self._asked:
            return "The model's chat template leaves out the user's message."
        opened, before_answer = (
            THINKING_BLOCK.sub("", text.partition(QUESTION)[2].partition(ANSWER)[0]).strip()
            for text in (self._asked, self._exchange)
        )
        if THINKING_OPENS.search(opened):
            return f"The model's chat template opens a thinking block before every answer. {THINKS}"
        if opened != before_answer and before_answer.startswith(opened):
            missing = before_answer.removeprefix(opened)
            return (
                f"The model's chat template does not open the assistant's turn: a prompt lacks {missing!r}."
            )
        return None

    @functools.cached_property
    def _system_fault(self) -> str | None:
        """A template that folds the system message into the user's turn keeps it, and so will do."""
        advice = (
            "The leakage study and free stories need one. Set `model` to one that takes it, or run only the "
            "personas study and guided stories."
        )
        messages = _messages(system=SYSTEM, user=QUESTION)
        try:
            if SYSTEM not in self._chat(messages, add_generation_prompt=True, tokenize=False):
                return f"The model's chat template leaves out a system message without a word. {advice}"
        except UserError as refusal:
            return f"The model's chat template takes no system message ({refusal.__cause__}). {advice}"
        return None

    def _chat(self, messages: list[dict[str, str]], **options: bool) -> Any:
        try:
            return self.tokenizer.apply_chat_template(
                messages, chat_template=self._template, **options, **TEMPLATE_VARIABLES
            )
        except TemplateError as error:
            raise UserError(f"The model's chat template refuses this conversation: {error}") from error


@functools.cache
def load_renderer(source: Path | str) -> Renderer:
    try:
        return Renderer(AutoTokenizer.from_pretrained(**pretrained_arguments(source)))
    except ValueError as error:
        if "trust_remote_code" not in str(error):
            raise
        raise UserError(
            f"The tokenizer of {source} needs code of its own, which personarig never runs."
        ) from error
