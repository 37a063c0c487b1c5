"""The connection to Anthropic. The key is kept out of every message."""

import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import anthropic

from personarig.errors import UserError

KEY = "ANTHROPIC_API_KEY"


@dataclass(frozen=True)
class Failure:
    """Why a request has no answer. Only a `cut` one, whose response never came, may have been billed."""

    cause: str
    kind: Literal["passing", "cut", "invalid", "final"]

    @property
    def worth_retrying(self) -> bool:
        return self.kind in ("passing", "cut")


def _key() -> str:
    return os.environ.get(KEY, "").strip()


def connect() -> anthropic.Anthropic:
    # The HTTP library would quote an illegal header in its error.
    if not (_key() and _key().isascii() and _key().isprintable()):
        raise UserError(f"{KEY} is not set, or holds characters that no key has.")
    return anthropic.Anthropic(api_key=_key(), max_retries=4)


def describe(error: object) -> str:
    if isinstance(error, anthropic.APIStatusError):
        detail = error.body.get("error") if isinstance(error.body, dict) else None
        error = f"{error.status_code} {detail.get('message') if isinstance(detail, dict) else error.message}"
    return str(error).replace(_key(), "[key]")[:400]


def may_pass(error: Exception) -> bool:
    """Whether the call may work later. If so, it may also have taken effect, unless it was rate limited."""
    if not isinstance(error, anthropic.APIStatusError):
        return True
    return error.status_code >= 500 or error.status_code in (408, 409, 429, 499)


def say(text: str) -> None:
    print(f"  {text}", file=sys.stderr, flush=True)


def check_models(models: Iterable[str], *, batches: bool) -> None:
    """Whether the key works and each model can judge. This costs nothing."""
    client = connect()
    for model in models:
        try:
            found = client.models.retrieve(model, timeout=30)
        except anthropic.NotFoundError:
            raise UserError(f"Anthropic has no model '{model}' for this key. Change the judge.") from None
        except (anthropic.AuthenticationError, anthropic.PermissionDeniedError) as error:
            raise UserError(f"Anthropic refused {KEY}: {describe(error)}") from None
        except anthropic.APIError as error:
            raise UserError(f"Cannot check {KEY} and '{model}' with Anthropic: {describe(error)}") from None
        if found.lifecycle == "retired":
            raise UserError(f"The judge model '{model}' has been retired. Choose another.")
        for feature in ["structured_outputs", *["batch"] * batches]:
            if found.capabilities and not getattr(found.capabilities, feature).supported:
                raise UserError(f"The judge model '{model}' has no support for {feature}. Choose another.")
