"""The commands that put a mishap on the record. Nothing is ever edited or removed."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from evalledger.ledger.cli.options import (
    AcceptLeaks,
    Benchmark,
    Folder,
    Reason,
    RemoteFlags,
    SubmissionName,
    TableFlags,
    Yes,
    asking_first,
    grouped,
    open_ledger,
)
from evalledger.ledger.cli.participate import receipt_lines
from evalledger.ledger.present.terminal.output import Json, conclude


@grouped
def withdraw(
    benchmark: Benchmark,
    name: SubmissionName,
    reason: Reason,
    folder: Folder = None,
    as_json: Json = False,
    *,
    server: RemoteFlags,
) -> None:
    """Take your own submission out of the ranking. It stays visible, with its score.

    Example: ledger withdraw birds resnet --reason "trained on test clips by mistake"
    """
    with server.or_local(folder) as ledger:
        recorded = ledger.withdraw(benchmark, name, reason=reason)
    lines = f"Withdrew {name} (entry {recorded.entry}).", *receipt_lines(recorded)
    conclude(recorded, as_json, *lines, then=server.repeated(f"ledger leaderboard {benchmark}"))


def disqualify(
    benchmark: Benchmark, name: SubmissionName, reason: Reason, folder: Folder = None, as_json: Json = False
) -> None:
    """As the operator, take anyone's submission out of the ranking. It stays visible, with its score.

    Example: ledger disqualify birds team-a --reason "used outside data, against rule 4"
    """
    with open_ledger(folder) as ledger:
        recorded = ledger.disqualify(benchmark, name, reason=reason)
    line = f"Disqualified {name} (entry {recorded.entry})."
    conclude(recorded, as_json, line, then=f"ledger leaderboard {benchmark}")


def extend(
    benchmark: Benchmark,
    closes_at: Annotated[str, typer.Option(metavar="TIME", help="The new deadline, with a zone.")],
    reason: Reason,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Move the deadline later, while the benchmark is open. Anchors still count only before the first deadline.

    Example: ledger extend birds --closes-at 2030-07-07T23:59:00Z --reason "the data server was down"
    """
    with open_ledger(folder) as ledger:
        recorded = ledger.extend(benchmark, closes_at, reason=reason)
    conclude(recorded, as_json, f"Extended {benchmark} to {closes_at} (entry {recorded.entry}).")


def disclose(
    benchmark: Benchmark,
    reason: Reason,
    occurred_at: Annotated[
        str | None, typer.Option(metavar="TIME", help="When it happened, with a zone. By default now.")
    ] = None,
    folder: Folder = None,
    as_json: Json = False,
) -> None:
    """Record that the truth became known outside the ledger. Submissions from then on are not blind and not ranked.

    Example: ledger disclose birds --reason "labels were left in the public bucket"
    """
    with open_ledger(folder) as ledger:
        recorded = ledger.disclose(benchmark, reason=reason, occurred_at=occurred_at)
    line = f"Recorded a disclosure of the truth of {benchmark} (entry {recorded.entry})."
    conclude(recorded, as_json, line, then=f"ledger leaderboard {benchmark}")


@grouped
def amend(
    benchmark: Benchmark,
    path: Annotated[
        Path, typer.Argument(metavar="PATH", help="The whole corrected truth. Items that it lacks are dropped.")
    ],
    reason: Reason,
    accept_leaks: AcceptLeaks = None,
    yes: Yes = False,
    folder: Folder = None,
    as_json: Json = False,
    *,
    table: TableFlags,
) -> None:
    """Correct the truth. Everyone is scored again, and the standings under each version are kept.

    Example: ledger amend birds truth-v2.csv --reason "12 clips were mislabelled"
    """
    with open_ledger(folder) as ledger:
        action = partial(
            ledger.amend, benchmark, path, reason=reason, table=table.options(), accept_leaks=accept_leaks or ()
        )
        recorded = asking_first(action, yes)
    line = f"Recorded a corrected truth for {benchmark} (entry {recorded.entry})."
    conclude(recorded, as_json, line, then=f"ledger leaderboard {benchmark}")
