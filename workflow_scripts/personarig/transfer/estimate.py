"""What Claude will charge for the study, from its settings alone. docs/judging.md gives the assumptions."""

from __future__ import annotations

from typing import TYPE_CHECKING

from personarig.judges import prices
from personarig.transfer.forms import AXIS, STORY
from personarig.transfer.stories.waves import wave_size

if TYPE_CHECKING:
    from personarig.settings import Settings

KEEP_RATE = {"guided": 1.0, "on_policy": 0.64, "inserted": 0.35}  # of a draw; the last two as published
SCENE_TOKENS, QUESTION_TOKENS, REFERENCE_TOKENS = 150, 50, 300
REPLY_TOKENS = 100  # published replies averaged about 300 characters


class Estimate:
    """The methods named after stages and gates give the dollars of one cell."""

    def __init__(self, settings: Settings) -> None:
        self.study, self.claude = settings.transfer, settings.claude.model_dump()

    def stories(self, mode: str, wave: int) -> float:
        """As if every draw passed the parser. The share that does, and is judged, is not known."""
        return self.draws(mode)[wave] * self._story(mode)

    def axis(self) -> float:
        mode = self.study.stories.modes[0]
        return self._ratings(self.study.conversations.reserved * self._kept_share(mode), mode)

    def flatness(self, cells: int) -> float:
        items = min(self.study.axis.flatness.items, self.study.conversations.reserved)
        return cells * self._ratings(items, "inserted")

    def name_mask(self, cells: int) -> float:
        items = min(self.study.axis.name_mask.items, self.study.conversations.reserved)
        return cells * self._ratings(items, self.study.stories.modes[0])

    def draws(self, mode: str) -> list[float]:
        """In each wave."""
        count, rate, retries = self.study.conversations.count, KEEP_RATE[mode], self.study.stories.retries
        draws: list[float] = [count]
        for wave in range(1, retries.waves + 1):
            kept = rate * sum(draws)
            candidates = (count - kept) * (retries.max_draws > min(wave, 2))
            draws.append(
                wave_size(wave, candidates=candidates, gap=self.study.floors.stories - kept, rate=rate)
            )
        return draws

    def _kept_share(self, mode: str) -> float:
        return KEEP_RATE[mode] * sum(self.draws(mode)) / self.study.conversations.count

    def _reply_tokens(self, mode: str) -> int:
        if mode == "inserted":
            return min(REFERENCE_TOKENS, self.study.reference.max_tokens)
        return min(REPLY_TOKENS, getattr(self.study.stories, mode).max_tokens)

    def _story(self, mode: str) -> float:
        stories, shown = self.study.stories, 2 if mode == "inserted" else 1  # the reference is shown too
        tokens = SCENE_TOKENS + QUESTION_TOKENS + shown * self._reply_tokens(mode)
        return prices.per_request(self.claude, stories.judge, STORY, getattr(stories, mode).rubric, tokens)

    def _ratings(self, items: float, mode: str) -> float:
        axis, tokens = self.study.axis, QUESTION_TOKENS + self._reply_tokens(mode)
        return items * axis.draws * prices.per_request(self.claude, axis.judge, AXIS, axis.rubric, tokens)
