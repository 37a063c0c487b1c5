"""Requests through the Message Batches API, so that none is paid for twice.

Creating a batch is not idempotent, and a batch has no label. So the intent is recorded before the call and
the id after it. An intent with no id is settled before anything else is sent: a batch is its own if it is
new enough, has as many requests, and ends with exactly its request ids."""

import json
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, TypeVar

import anthropic
import httpx2

from personarig.errors import UserError
from personarig.judges.account import RESULTS_LAST, Account, Batch, Ticket
from personarig.judges.client import Failure, describe, may_pass, say
from personarig.judges.messages import Request

MAX_REQUESTS = 100_000
MAX_BYTES = 255_000_000  # the limit is 256 MB, envelope included
CREATE_ATTEMPTS = 5
POLLS_TO_APPEAR = 20  # an accepted batch may not be listed at once
SURELY_LISTED_AFTER = 3600  # seconds
UNCONFIRMED = "unconfirmed"  # stands for the id of a batch that has none
# Error types that a second try of the same request can get past.
PASSING = ("api_error", "overloaded_error", "rate_limit_error", "timeout_error")
POLLS_OUT_OF_REACH = 60
MAX_SECONDS_SILENT = 600

T = TypeVar("T")


def _entry(request: Request) -> Any:
    return {"custom_id": request.key, "params": request.params}


def _size(remote: Any) -> int:
    counts = remote.request_counts
    return counts.processing + counts.succeeded + counts.errored + counts.canceled + counts.expired


def _out_of_sight(batch_id: str) -> UserError:
    return UserError(
        f"An earlier run left a batch ({batch_id}) in a workspace that this key does not seem to reach. "
        f"Use a key of that workspace. To pay for its requests again, set claude.give_up to [{batch_id}]."
    )


def split(requests: Sequence[Request]) -> Iterator[Sequence[Request]]:
    start = size = 0
    for position, request in enumerate(requests):
        own = len(json.dumps(_entry(request))) + 2
        if position > start and (position - start == MAX_REQUESTS or size + own > MAX_BYTES):
            yield requests[start:position]
            start, size = position, 0
        size += own
    if requests:
        yield requests[start:]


class Batches:
    def __init__(
        self,
        client: anthropic.Anthropic,
        account: Account,
        run: str,
        poll_seconds: float,
        patience: int = POLLS_OUT_OF_REACH,
    ) -> None:
        self._api = client.messages.batches
        self._without_retries = client.with_options(max_retries=0).messages.batches
        self._account, self._run, self._poll_seconds = account, run, poll_seconds
        self._patience = patience
        self.failures: dict[str, Failure] = {}

    def reattach(self, wanted: Collection[str], given_up: Collection[str]) -> None:
        """Collect what earlier runs left open. A confirmed batch is waited for only if it is wanted."""
        awaited = []
        for batch in self._account.open_batches():
            if (batch.id or UNCONFIRMED) in given_up or time.time() - batch.time > RESULTS_LAST:
                say(f"Giving up the batch {batch.id or 'of an earlier run'}. Its requests may be sent again.")
                self._account.close(batch)
            elif batch.id is None:
                self._settle(batch)
            elif any(key in wanted for key in batch.tickets):
                say(f"Reattaching to {batch.id}, with {len(batch.tickets):,} requests.")
                awaited.append(batch)
            else:
                self.collect_if_ended(batch, needed=False)
        self.wait(awaited)

    def create(self, requests: Sequence[Request], tickets: dict[str, Ticket]) -> list[Batch]:
        """The batch to wait for, or none if it has been collected already."""
        for attempt in range(CREATE_ATTEMPTS):
            newest = self._patiently(lambda: self._api.list(limit=1).data)
            batch = self._account.intend(tickets, newest[0].id if newest else None)
            try:
                created = self._without_retries.create(requests=[_entry(one) for one in requests])
            except anthropic.APIError as error:
                cause = describe(error)
                if not may_pass(error):
                    self._account.close(batch)
                    raise UserError(f"Anthropic refused a batch: {cause}") from None
                say(f"Creating a batch failed: {cause}")
                if isinstance(error, anthropic.RateLimitError):
                    self._account.close(batch)
                    time.sleep(self._poll_seconds * 2**attempt)
                elif self._settle(batch):
                    return []
            else:
                self._account.confirm(batch, created.id)
                say(f"Sent {len(requests):,} requests as {created.id}.")
                return [batch]
        raise UserError(f"No batch could be created in {CREATE_ATTEMPTS} tries ({cause}). Run again later.")

    def wait(self, batches: list[Batch]) -> None:
        polls = self._polls()
        while batches := [batch for batch in batches if not self.collect_if_ended(batch, needed=True)]:
            count = sum(len(batch.tickets) for batch in batches)
            polls(f"{count:,} requests in {len(batches)} batch{'es' * (len(batches) > 1)}")

    def _settle(self, batch: Batch) -> bool:
        """Whether this intent became a batch. Either way it is closed, and any answers are saved."""
        say(f"Looking for a batch of {len(batch.tickets):,} requests whose creation was not confirmed.")
        others, since = self._account.batch_ids() | {batch.newest_before}, self._time_of_newest_before(batch)
        for poll in range(1 + POLLS_TO_APPEAR * (time.time() - batch.time < SURELY_LISTED_AFTER)):
            time.sleep(self._poll_seconds * bool(poll))
            for candidate in self._patiently(lambda: list(self._made_since(since))):
                if candidate.id in others or _size(candidate) != len(batch.tickets):
                    continue
                others.add(candidate.id)
                polls = self._polls()
                while (results := self._results(candidate.id)) is None:
                    polls(f"{candidate.id}, which may be that batch")
                if results.keys() == batch.tickets.keys():
                    self._account.confirm(batch, candidate.id)
                    self._save(batch, results)
                    return True
        say("Anthropic lists none, so its requests count as unsent.")
        self._account.close(batch)
        return False

    def _time_of_newest_before(self, batch: Batch) -> float:
        """By the service's clock. That batch also shows that this key sees the same workspace."""
        if not (marker := batch.newest_before):
            return 0.0
        try:
            return self._patiently(lambda: self._api.retrieve(marker)).created_at.timestamp()
        except anthropic.NotFoundError:
            raise _out_of_sight(UNCONFIRMED) from None

    def _made_since(self, since: float) -> Iterator[Any]:
        for remote in self._api.list(limit=100):  # newest first
            if remote.created_at.timestamp() < since:
                return
            if not remote.archived_at:
                yield remote

    def collect_if_ended(self, batch: Batch, *, needed: bool) -> bool:
        try:
            results = self._results(str(batch.id))
        except anthropic.NotFoundError:
            if not needed:
                return False
            raise _out_of_sight(str(batch.id)) from None
        if results is not None:
            self._save(batch, results)
        return results is not None

    def _results(self, batch_id: str) -> dict[str, Any] | None:
        """By request id, or None until the batch ends."""

        def fetch() -> dict[str, Any] | None:
            remote = self._api.retrieve(batch_id)
            if remote.processing_status != "ended":
                return None
            results = {line.custom_id: line.result for line in self._api.results(batch_id)}
            if len(results) < _size(remote):
                raise ConnectionError("the results were cut short")
            return results

        return self._patiently(fetch)

    def _save(self, batch: Batch, results: dict[str, Any]) -> None:
        answers = {}
        for key, result in results.items():
            if result.type == "succeeded":
                answers[key] = batch.tickets[key].answer(result.message)
            elif result.type == "errored":
                error = result.error.error
                final: Any = "invalid" if error.type == "invalid_request_error" else "final"
                self.failures[key] = Failure(
                    describe(error.message), "passing" if error.type in PASSING else final
                )
            else:  # whoever cancels a batch does not want it sent again
                self.failures[key] = Failure(
                    f"the request was {result.type}", "passing" if result.type == "expired" else "final"
                )
        self._account.save(answers, self._run)
        self._account.close(batch)
        say(f"{batch.id} ended with {len(answers):,} of {len(results):,} requests answered.")

    def _patiently(self, call: Callable[[], T]) -> T:
        """A call that changes nothing. A wait of hours should outlast a short loss of the network."""
        for _ in range(self._patience):
            try:
                return call()
            except anthropic.NotFoundError:
                raise
            except (
                anthropic.APIError,
                httpx2.TransportError,
                ConnectionError,
                json.JSONDecodeError,
            ) as error:
                cause = describe(error)
                if not may_pass(error):
                    break
                say(f"Cannot reach Anthropic ({cause}). Trying again.")
                time.sleep(self._poll_seconds)
        raise UserError(f"Cannot read from Anthropic: {cause}. What was sent is on record, so run again.")

    def _polls(self) -> Callable[[str], None]:
        """Each call sleeps one poll. It reports often at first, and then every ten minutes."""
        started, next_report = time.monotonic(), 0.0

        def sleep(awaited: str) -> None:
            nonlocal next_report
            if (waited := time.monotonic() - started) >= next_report:
                say(f"Waiting for {awaited}: {waited / 60:.0f} min so far. It is safe to stop and run again.")
                next_report = waited + min(max(waited, 30), MAX_SECONDS_SILENT)
            time.sleep(self._poll_seconds)

        return sleep
