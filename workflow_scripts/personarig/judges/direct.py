"""Requests one by one, a few at a time. Each answer is saved as it arrives."""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import anthropic

from personarig.judges.account import Account, Ticket
from personarig.judges.client import Failure, describe, may_pass
from personarig.judges.messages import Request

ATTEMPTS = 5  # under a rate limit or a server error, with pauses that double up to one poll
TIMEOUT_SECONDS = 600  # given, or the SDK refuses a large max_tokens without streaming


def _failure(error: anthropic.APIError) -> Failure:
    if not isinstance(error, anthropic.APIStatusError):
        return Failure(describe(error), "cut")
    if isinstance(error, anthropic.BadRequestError):
        return Failure(describe(error), "invalid")
    return Failure(describe(error), "passing" if may_pass(error) else "final")


def send(
    client: anthropic.Anthropic,
    account: Account,
    run: str,
    requests: Sequence[Request],
    tickets: Mapping[str, Ticket],
    claude: Mapping[str, Any],
) -> dict[str, Failure]:
    api = client.with_options(max_retries=0).messages  # the SDK would repeat a cut request unseen
    failures = {}

    def ask(request: Request) -> None:
        params = dict(request.params)
        extra = {"temperature": params.pop("temperature")} if "temperature" in params else None  # no argument
        for attempt in range(ATTEMPTS):
            try:
                message = api.create(**params, extra_body=extra, timeout=TIMEOUT_SECONDS)
            except anthropic.APIError as error:
                failures[request.key] = _failure(error)
                if failures[request.key].kind != "passing":
                    return
                time.sleep(claude["poll_seconds"] * 2 ** (attempt + 1 - ATTEMPTS))
            else:
                failures.pop(request.key, None)
                account.save({request.key: tickets[request.key].answer(message)}, run)
                return

    pool = ThreadPoolExecutor(claude["concurrency"])
    try:
        list(pool.map(ask, requests))
    finally:
        pool.shutdown(cancel_futures=True)  # after Ctrl-C, what is under way is still saved
    return failures
