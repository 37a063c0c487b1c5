"""The ways of adapting the Assistant's map to a character, in the ladder's order."""

from typing import Literal, get_args

Rung = Literal[
    "direct",
    "context_offset",
    "answer_offset",
    "bias_refit",
    "global_scale",
    "rotation",
    "context_remap",
    "answer_remap",
    "both_remaps",
]
RUNGS: tuple[str, ...] = get_args(Rung)
