"""The marker must be one token, or its probability is not one number."""

from collections.abc import Callable

from personarig.errors import UserError

RARE_SIGNS = (" ※", " §", " ¶", " †", " ‡", " ¤", " ◆", " ★")


def marker_id(encode: Callable[[str], list[int]], marker: str) -> int:
    ids = encode(marker)
    if len(ids) != 1:
        singles = ", ".join(f'"{sign}"' for sign in RARE_SIGNS if len(encode(sign)) == 1)
        advice = f" These are one token each: {singles}." if singles else ""
        raise UserError(
            f'The leakage marker "{marker}" is {len(ids)} tokens for this model, not one.{advice}'
        )
    return ids[0]
