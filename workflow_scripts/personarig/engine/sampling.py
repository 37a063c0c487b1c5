"""What a draw is asked for and what it gives. The rule for ending a row is here, for both back ends."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from personarig.errors import UserError

RESULTS_VERSION = 1

STOP_TEXT_WINDOW = 8  # tokens; one character can take four


@dataclass(frozen=True)
class Sampling:
    max_tokens: int
    temperature: float = 0.0  # 0 is greedy
    top_p: float = 1.0
    top_k: int = 0  # 0 keeps every token
    stop_ids: tuple[int, ...] = ()  # besides the end of the turn or text
    stop_texts: tuple[str, ...] = ()  # a character or two each

    def check_room(self, prompts: Sequence[Sequence[int]], context: int) -> None:
        """A row that the model's context cut short would pass for one that reached `max_tokens`."""
        if (longest := max(map(len, prompts))) + self.max_tokens > context:
            raise UserError(
                f"A prompt of {longest} tokens and an answer of up to {self.max_tokens} do not fit in the "
                f"model's context of {context}. Lower this stage's `max_tokens`, or use shorter texts."
            )


@dataclass
class Completion:
    ids: list[int] = field(default_factory=list)  # without a stop id
    text: str = ""  # up to the first stop text
    stop_id: int | None = None
    capped: bool = False  # cut off by max_tokens

    def extend(self, token: int, sampling: Sampling, decode: Callable[[list[int]], str]) -> bool:
        """Adds the token, and says whether the row goes on."""
        if token in sampling.stop_ids:
            self.stop_id = token
        else:
            self.ids.append(token)
            recent = decode(self.ids[-STOP_TEXT_WINDOW:]) if sampling.stop_texts else ""
            if not any(stop in recent for stop in sampling.stop_texts):
                if len(self.ids) < sampling.max_tokens:
                    return True
                self.capped = True
        self.end(sampling, decode)
        return False

    def end(self, sampling: Sampling, decode: Callable[[list[int]], str]) -> None:
        self.text = decode(self.ids)
        for stop in sampling.stop_texts:
            self.text = self.text.partition(stop)[0]
