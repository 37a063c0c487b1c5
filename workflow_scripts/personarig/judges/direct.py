"""Requests one by one, a few at a time. Each answer is saved as it arrives."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import anthropic

from personarig.judges.account import Account, Ticket
from personarig.judges.client import Failure, describe, may_pass
from personarig.judges.messages import Request

TIMEOUT_SECONDS = 600  # given, or the SDK refuses a large max_tokens without streaming


def send(
    client: anthropic.Anthropic,
    account: Account,
    run: str,
    requests: Sequence[Request],
    tickets: Mapping[str, Ticket],
    concurrency: int,
) -> dict[str, Failure]:
    failures = {}

    def ask(request: Request) -> None:
        params = dict(request.params)
        extra = {"temperature": params.pop("temperature")} if "temperature" in params else None  # no argument
        try:
            message = client.messages.create(**params, extra_body=extra, timeout=TIMEOUT_SECONDS)
        except anthropic.APIError as error:
            failures[request.key] = Failure(describe(error), may_pass(error))
        else:
            account.save({request.key: tickets[request.key].answer(message)}, run)

    pool = ThreadPoolExecutor(concurrency)
    try:
        list(pool.map(ask, requests))
    finally:
        pool.shutdown(cancel_futures=True)  # after Ctrl-C, what is under way is still saved
    return failures
