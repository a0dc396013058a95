"""Check predictions against a served benchmark without sending them, and make a submission template."""

from collections.abc import Iterator
from pathlib import Path

from evalledger.ledger.actions.check import check_against
from evalledger.ledger.client.connection import Connection, Shown, time_now
from evalledger.ledger.net.messages import for_participant
from evalledger.ledger.system.files import PathLike
from evalledger.schemas.errors import BadInput, Refused
from evalledger.verify.lifecycle.admission import admit_attempt
lazy from evalledger.ledger.inputs.cards import LoadedCard
lazy from evalledger.ledger.inputs.options import TableOptions, TableSource
lazy from evalledger.ledger.inputs.submission_check import Checked, sample_submission


def check(
    connection: Connection,
    benchmark: str,
    predictions: TableSource | None = None,
    *,
    model: PathLike | LoadedCard | None = None,
    allow_missing: bool = False,
    table: TableOptions | None = None,
    root: PathLike | None = None,
) -> Checked:
    """Raise `BadInput` with every problem that a commit would have. The predictions stay on this machine.

    `ok` is false too if the rules would refuse them from this identity now, and `notes` then says why.
    """
    shown = connection.shown(benchmark)
    state, roots = shown.state, [Path(root or ".")]
    checked = check_against(
        state, connection.material(state), roots, predictions, model, connection.reading(table), allow_missing
    )
    if predictions is not None:
        obstacles = list(_obstacles(connection, shown, checked.notes))
        checked.notes += obstacles
        checked.ok &= not obstacles
    return checked


def sample(connection: Connection, benchmark: str, *, probabilities: bool = False) -> dict[str, bytes]:
    """A submission template, as files by name."""
    state = connection.shown(benchmark).state
    return sample_submission(
        state.rules, connection.items(state), probabilities=probabilities, table=connection.reading(None)
    )


def _obstacles(connection: Connection, shown: Shown, notes: list[str]) -> Iterator[str]:
    state, rules, author, time = shown.state, shown.state.rules, "", time_now(shown.time)
    if rules.enrolment != "open" or rules.max_submissions or rules.max_per_day:
        try:
            author = connection.author
        except (BadInput, Refused) as error:  # a check needs no identity, and no passphrase
            notes.append(f"Whether your key may submit was not checked: {error}")
        else:
            state = connection.shown(rules.id, author=author).state
    if closed := state.is_closed(time):
        yield f"{rules.id} is closed. With --late a submission is recorded and scored, but never ranked."
    try:
        admit_attempt(state, time, name="", author=author, late=closed)
    except Refused as error:
        refusal = for_participant(error)
        yield f"A commit would be refused: {refusal}. {refusal.remedy or ''}".strip()
