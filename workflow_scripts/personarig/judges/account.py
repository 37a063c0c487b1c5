"""Every answer that was paid for, and every batch that was sent, in one SQLite file beside the results.

It depends on no code fingerprint, and answers are only ever added, so it is the spending ledger too."""

import json
import sqlite3
import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any, Self

from personarig.errors import UserError

FILE = "judge.sqlite"
FORMAT = 1
RESULTS_LAST = 29 * 24 * 3600  # seconds from its creation for which a batch can be read
TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS answers (
    key TEXT PRIMARY KEY, run TEXT, time REAL, text TEXT, stop_reason TEXT,
    input_tokens INTEGER, output_tokens INTEGER, dollars REAL, kind TEXT, text_bytes INTEGER
);
CREATE INDEX IF NOT EXISTS by_run ON answers (run, dollars);
CREATE INDEX IF NOT EXISTS by_kind ON answers (kind, input_tokens, output_tokens, text_bytes);
CREATE TABLE IF NOT EXISTS batches (
    number INTEGER PRIMARY KEY, time REAL, newest_before TEXT, tickets TEXT, id TEXT, closed INTEGER DEFAULT 0
);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


@dataclass(frozen=True)
class Answer:
    text: str
    stop_reason: str
    input_tokens: int
    output_tokens: int
    dollars: float
    kind: str
    text_bytes: int


@dataclass(frozen=True)
class Ticket:
    """What must be known of a request to save its answer, in a run that may no longer make that request."""

    kind: str
    text_bytes: int
    input_price: float  # dollars a token, on the route that it took
    output_price: float

    def answer(self, message: Any) -> Answer:
        text = "".join(block.text for block in message.content if block.type == "text")
        read, written = message.usage.input_tokens, message.usage.output_tokens
        dollars = read * self.input_price + written * self.output_price
        text = text.encode(errors="replace").decode()  # SQLite takes no half of a surrogate pair
        return Answer(text, str(message.stop_reason), read, written, dollars, self.kind, self.text_bytes)


@dataclass
class Batch:
    number: int
    time: float
    newest_before: str | None  # the id of the workspace's last batch before this one
    tickets: dict[str, Ticket]
    id: str | None = None  # None until its creation is confirmed


@dataclass(frozen=True)
class Usage:
    answers: int
    input_tokens: int
    output_tokens: int
    text_bytes: int
    dollars: float


class Account:
    def __init__(self, store: Path) -> None:
        self.path = store / FILE
        self._writing = threading.Lock()

    def __enter__(self) -> Self:
        self._database = sqlite3.connect(self.path, timeout=600, check_same_thread=False)
        try:
            [[version]] = self._database.execute("PRAGMA user_version")
        except sqlite3.DatabaseError as error:
            raise UserError(f"{self.path}, which holds the paid answers, cannot be read: {error}.") from None
        if version > FORMAT:
            raise UserError(f"{self.path} was written by a later version of personarig. Upgrade to use it.")
        if not version:
            self._database.executescript(TABLES)
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def answer(self, key: str) -> Answer | None:
        row = self._database.execute("SELECT * FROM answers WHERE key = ?", [key]).fetchone()
        return Answer(*row[3:]) if row else None

    def save(self, answers: Mapping[str, Answer], run: str) -> None:
        rows = [(key, run, time.time(), *astuple(answer)) for key, answer in answers.items()]
        with self._writing, self._database:
            self._database.executemany("INSERT OR IGNORE INTO answers VALUES (?,?,?,?,?,?,?,?,?,?)", rows)

    def usage_of_run(self, run: str) -> Usage:
        return self._usage("run", run)

    def usage_of_kind(self, kind: str) -> Usage:
        return self._usage("kind", kind)

    def _usage(self, column: str, value: str) -> Usage:
        totals = "count(*), total(input_tokens), total(output_tokens), total(text_bytes), total(dollars)"
        [[*counts, dollars]] = self._database.execute(
            f"SELECT {totals} FROM answers WHERE {column} = ?", [value]
        )
        answers, input_tokens, output_tokens, text_bytes = map(int, counts)
        return Usage(answers, input_tokens, output_tokens, text_bytes, dollars)

    def intend(self, tickets: dict[str, Ticket], newest_before: str | None) -> Batch:
        """Comes before the call that creates a batch, so that a kill leaves a trace of it."""
        now, listed = time.time(), json.dumps({key: astuple(ticket) for key, ticket in tickets.items()})
        number = self._write(
            "INSERT INTO batches (time, newest_before, tickets) VALUES (?,?,?)", [now, newest_before, listed]
        )
        return Batch(number, now, newest_before, tickets)

    def confirm(self, batch: Batch, batch_id: str) -> None:
        self._write("UPDATE batches SET id = ? WHERE number = ?", [batch_id, batch.number])
        batch.id = batch_id

    def close(self, batch: Batch) -> None:
        self._write("UPDATE batches SET closed = 1, tickets = NULL WHERE number = ?", [batch.number])

    def open_batches(self) -> list[Batch]:
        rows = self._database.execute("SELECT * FROM batches WHERE NOT closed ORDER BY number").fetchall()
        return [
            Batch(
                number, when, before, {key: Ticket(*row) for key, row in json.loads(listed).items()}, batch_id
            )
            for number, when, before, listed, batch_id, _ in rows
        ]

    def batch_ids(self) -> set[str]:
        return {batch_id for [batch_id] in self._database.execute("SELECT id FROM batches WHERE id NOT NULL")}

    def _write(self, statement: str, values: Iterable[object]) -> int:
        with self._writing, self._database:
            return self._database.execute(statement, tuple(values)).lastrowid or 0
