"""A question and its answer as token ids."""

from personarig.engine.render import Renderer
from personarig.engine.train import Example


def answered(renderer: Renderer, question: str, answer: str, *, ended: bool) -> Example:
    """The targets are the answer's tokens and, if `ended`, the end of its turn."""
    prompt = renderer.prompt(None, question)
    ids = prompt + renderer.encode(answer) + [renderer.end_of_turn] * ended
    return Example(ids, list(range(len(prompt), len(ids))))
