"""Buys the answers that the store lacks, under the spending cap."""

import contextlib
import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from personarig.errors import UserError
from personarig.judges import batches, direct, messages, prices
from personarig.judges.account import Account, Ticket
from personarig.judges.assignment import Assignment
from personarig.judges.client import Failure, connect, say
from personarig.judges.messages import Request

ROUNDS = 4
MAX_LOST_SHARE = 0.01  # more than this is an outage, whose holes must not be stored as a result
FEW_INVALID = 2  # however small the job, this many requests that can never be answered do not block it
ANSWERS_TO_LEARN_FROM = 20
DIRECT_ROUNDS_PER_CHECK = 25


def _lock(store: Path) -> FileLock:
    """Or two runs could both find a request unsent."""
    return FileLock(store / "locks" / "judge")


def collect_ended(account: Account, store: Path, run: str) -> None:
    """Saves the answers of open batches that have ended, unless a job is at work or a call fails."""
    with contextlib.suppress(Timeout, UserError), _lock(store).acquire(blocking=False):
        route = batches.Batches(
            connect().with_options(max_retries=0, timeout=30), account, run, 0, patience=1
        )
        for batch in (batch for batch in account.open_batches() if batch.id):
            route.collect_if_ended(batch, needed=False)


def buy(assignments: list[Assignment], claude: Mapping[str, Any], store: Path, run: str) -> None:
    """`claude` is that section of the settings."""
    wanted = {one.key: one for assignment in assignments for one in messages.requests(assignment)}
    if not wanted:
        return
    lock = _lock(store)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say("Waiting for another job that is judging for this results folder.")
        lock.acquire()
    try:
        with Account(store) as account:
            _Buyer(wanted, claude, account, run).buy()
    finally:
        lock.release()


class _Buyer:
    def __init__(
        self, wanted: dict[str, Request], claude: Mapping[str, Any], account: Account, run: str
    ) -> None:
        self.wanted, self.claude, self.account, self.run = wanted, claude, account, run
        self.maybe_billed = 0.0  # dollars of requests whose response never came

    def buy(self) -> None:
        unanswered = self._unanswered()
        say(f"Requests: {len(self.wanted):,}, of which {len(unanswered):,} have no saved answer.")
        if not unanswered:
            return
        self.client = connect()
        self.batches = batches.Batches(self.client, self.account, self.run, self.claude["poll_seconds"])
        self.batches.reattach({one.key for one in unanswered}, self.claude["give_up"])  # on either route
        failures: dict[str, Failure] = {}
        for _ in range(ROUNDS):
            todo = [
                one
                for one in self._unanswered()
                if one.key not in failures or failures[one.key].worth_retrying
            ]
            failures |= self._in_batches(todo) if self.claude["route"] == "batch" else self._directly(todo)
        self._check_losses([(one, failures[one.key]) for one in self._unanswered()])

    def _unanswered(self) -> list[Request]:
        return [request for key, request in self.wanted.items() if not self.account.answer(key)]

    def _in_batches(self, requests: Sequence[Request]) -> dict[str, Failure]:
        sent, spent_before = [], self.account.usage_of_run(self.run).dollars
        for part in batches.split(requests):
            self._check_cap(spent_before, requests)
            sent += self.batches.create(part, self._tickets(part))
        self.batches.wait(sent)
        return {
            one.key: self.batches.failures[one.key] for one in requests if one.key in self.batches.failures
        }

    def _directly(self, requests: Sequence[Request]) -> dict[str, Failure]:
        failures: dict[str, Failure] = {}
        step = DIRECT_ROUNDS_PER_CHECK * self.claude["concurrency"]
        for start in range(0, len(requests), step):
            self._check_cap(self.account.usage_of_run(self.run).dollars + self.maybe_billed, requests[start:])
            part = requests[start : start + step]
            failed = direct.send(self.client, self.account, self.run, part, self._tickets(part), self.claude)
            failures |= failed
            if cut := [one for one in part if one.key in failed and failed[one.key].kind == "cut"]:
                self.maybe_billed += self._estimate(cut)
                say(f"{len(cut):,} responses never came. They may be billed, so the cap counts them.")
            say(f"{start + len(part) - len(failures):,} of {len(requests):,} requests answered.")
            if len(failed) == len(part) and (rest := requests[start + step :]):  # they would fare no better
                return failures | dict.fromkeys((one.key for one in rest), failed[part[0].key])
        return failures

    def _tickets(self, requests: Sequence[Request]) -> dict[str, Ticket]:
        return {
            one.key: Ticket(one.kind, one.text_bytes, *prices.per_token(self.claude, one.params["model"]))
            for one in requests
        }

    def _estimate(self, requests: Sequence[Request]) -> float:
        """From the answers to like requests, such as the pilot's. Until there are some, the worst case."""
        usage_of_kind, dollars = functools.cache(self.account.usage_of_kind), 0.0
        for request in requests:
            read, written = prices.input_tokens(request.text_bytes), float(request.params["max_tokens"])
            if (seen := usage_of_kind(request.kind)).answers >= ANSWERS_TO_LEARN_FROM:
                read = request.text_bytes * seen.input_tokens / seen.text_bytes
                written = seen.output_tokens / seen.answers
            input_price, output_price = prices.per_token(self.claude, request.params["model"])
            dollars += read * input_price + written * output_price
        return dollars

    def _check_cap(self, spent: float, requests: Sequence[Request]) -> None:
        if spent + (estimate := self._estimate(requests)) > (cap := self.claude["spending_cap"]):
            raise UserError(
                f"This run has spent ${spent:,.2f}, and {len(requests):,} more requests would cost about "
                f"${estimate:,.2f}, but claude.spending_cap is {cap:g}. Raise it and run again; every answer "
                "so far is kept."
            )

    def _check_losses(self, lost: list[tuple[Request, Failure]]) -> None:
        if not lost:
            return
        [(cause, _)] = Counter(failure.cause for _, failure in lost).most_common(1)
        text = f"{len(lost):,} of {len(self.wanted):,} requests got no answer, most often because: {cause}"
        their_own_fault = len(lost) <= FEW_INVALID and all(
            failure.kind == "invalid" and self.account.usage_of_kind(one.kind).answers
            for one, failure in lost
        )
        if len(lost) > MAX_LOST_SHARE * len(self.wanted) and not their_own_fault:
            hint = "Set the judge's temperature to null. " * ("temperature" in cause)
            raise UserError(f"{text}\n{hint}Run again to send only those.")
        say(f"{text}. They are counted as lost.")
