"""The preparation and the result of a submission, which are the same on this machine and to a server."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import msgspec

from evalledger.schemas.bundle import Order
from evalledger.schemas.models import RunReceipt
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.lifecycle.state import BenchmarkState, SubmissionState
from evalledger.verify.tasks.items import Items
lazy from evalledger.ledger.inputs.cards import LoadedCard
lazy from evalledger.ledger.inputs.options import TableOptions, TableSource
lazy from evalledger.ledger.inputs.readers import Prepared, prepare, settled_predictions


class Submitted(msgspec.Struct, kw_only=True):
    """A durable submission. `bars` is what in its files or card will keep it from ranking."""

    benchmark: str
    name: str
    entry: int
    time: str
    order: Order
    commitment: str
    replaces: int | None
    failure: str | None
    bars: list[str]
    notes: list[str]

    @classmethod
    def of(cls, state: BenchmarkState, it: SubmissionState, bars: list[str], notes: list[str], **more: Any) -> Self:
        return cls(
            benchmark=state.rules.id,
            name=it.name,
            entry=it.index,
            time=it.time,
            order=state.order_of(it),
            commitment=it.commitment,
            replaces=next((other.index for other in state.submissions.values() if other.replaced_by == it.index), None),
            failure=it.failure,
            bars=bars,
            notes=notes,
            **more,
        )


@contextmanager
def prepared_predictions(
    rules: Rules,
    items: Items,
    predictions: TableSource,
    card: LoadedCard | None,
    table: TableOptions | None,
    allow_missing: bool,
    run: RunReceipt | None = None,
) -> Iterator[Prepared]:
    """Settle predictions, and add the model card and the declaration. The files last as long as the block."""
    with settled_predictions(predictions, rules, items, table, allow_missing=allow_missing) as settled:
        yield prepare(settled, rules, card, run)
