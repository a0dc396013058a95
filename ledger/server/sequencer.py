"""The sequencer, the server's one writer. Requests that arrive while a transaction commits share the next one."""

import asyncio
from collections import deque
from functools import partial
from typing import NamedTuple

from evalledger.ledger.server.admission import Write, record
from evalledger.ledger.server.limits import Allowances
from evalledger.ledger.server.metrics import Metrics
from evalledger.ledger.server.receipts import fresh_receipts, receipt_again
from evalledger.ledger.server.rejections import Rejection, unavailable
from evalledger.ledger.server.workers import Workers
from evalledger.ledger.store.store import Store

MAX_BATCH = 256
MAX_WAITING = 8192


class Answer(NamedTuple):
    receipt: bytes
    is_new: bool


class Sequencer:
    def __init__(self, writer: Workers, allowances: Allowances, metrics: Metrics) -> None:
        self._writer, self._allowances, self._metrics = writer, allowances, metrics
        self._waiting: deque[tuple[Write, asyncio.Future[Answer | Rejection]]] = deque()
        self._draining: asyncio.Task[None] | None = None
        self.healthy = True
        """Whether the last transaction committed."""

    async def append(self, write: Write) -> Answer:
        """Queue a write, and return once its entry and the pin are durable. Raises `Rejection`."""
        if len(self._waiting) >= MAX_WAITING:
            raise Rejection(429, "busy", "too many requests are waiting", "Send it again.", wait=1)
        future = asyncio.get_running_loop().create_future()
        self._waiting.append((write, future))
        if self._draining is None or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        outcome: Answer | Rejection = await future
        if isinstance(outcome, Rejection):
            raise outcome
        return outcome

    async def _drain(self) -> None:
        while self._waiting:
            writes, futures = zip(
                *[self._waiting.popleft() for _ in range(min(len(self._waiting), MAX_BATCH))], strict=True
            )
            try:
                with self._metrics.transaction_seconds.time():
                    outcomes = await self._writer.run(partial(self._commit, writes=writes))
                self.healthy = True
            except Exception as error:  # whatever it was, nobody may be left waiting
                outcomes, self.healthy = [unavailable(error)] * len(writes), False
            for future, outcome in zip(futures, outcomes, strict=True):
                if not future.cancelled():
                    future.set_result(outcome)

    def _commit(self, store: Store, writes: tuple[Write, ...]) -> list[Answer | Rejection]:
        results: list[tuple[int, bool] | Rejection] = []
        with store.transaction() as transaction:
            start = transaction.size
            for write in writes:
                try:
                    results.append(record(store, transaction, write, self._allowances))
                except Rejection as rejection:
                    results.append(rejection)
        # Only now is anything signed for a client: a checkpoint of entries that were rolled back would be a fork.
        fresh = []
        if transaction.size > start:
            signer = store.keyring.signer(transaction.key)
            fresh = fresh_receipts(store, start, transaction.size, signer)
            self._metrics.batch_entries.observe(len(fresh))

        def answer(index: int, is_new: bool) -> Answer:
            return Answer(fresh[index - start] if index >= start else receipt_again(store, index), is_new)

        return [result if isinstance(result, Rejection) else answer(*result) for result in results]
