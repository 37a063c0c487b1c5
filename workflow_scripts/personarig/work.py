"""The rough size of a cell that runs a model, from its settings alone."""

from personarig.store.graph import Work

# The published runs' chat rows had about 380 tokens, and their stories about 520.
PROMPT_TOKENS, ANSWER_TOKENS, STORY_TOKENS = 80, 300, 520
RUBRIC_TOKENS = 300


def _row(max_tokens: int, usual: int = ANSWER_TOKENS) -> int:
    return PROMPT_TOKENS + min(max_tokens, usual)


def generating(rows: float, max_tokens: int, usual: int = ANSWER_TOKENS) -> Work:
    return Work(read=rows * PROMPT_TOKENS, generated=rows * min(max_tokens, usual))


def reading(rows: float, max_tokens: int, usual: int = ANSWER_TOKENS, vectors_per_row: int = 0) -> Work:
    """`max_tokens` is the limit that the rows' answers had."""
    return Work(read=rows * _row(max_tokens, usual), vectors=int(rows * vectors_per_row))


def training(rows: float, max_tokens: int, rank: int, adapters: int = 1) -> Work:
    """`rows` counts a row each time that it is seen."""
    return Work(trained=rows * _row(max_tokens), adapter_ranks=rank * adapters)


def judging(items: float) -> Work:
    return Work(read=items * (RUBRIC_TOKENS + PROMPT_TOKENS + ANSWER_TOKENS))
