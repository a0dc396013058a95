"""Report the phase and next step of each benchmark of a served ledger."""

from collections.abc import Iterator

from evalledger.commitments.text_codecs import to_base64
from evalledger.ledger.actions.status import BenchmarkStatus, Status
from evalledger.ledger.client.connection import Connection, Shown, complete_time
from evalledger.ledger.client.openings import cutoff
from evalledger.ledger.client.outbox import hash_only_requests
from evalledger.ledger.net.tiles import Survey, survey
from evalledger.schemas.entries import LEDGER_SUBJECT, Score, Submission
from evalledger.schemas.errors import Malformed
from evalledger.verify.record.codec import subject_of
from evalledger.verify.tasks.registry import task_label

_NEXT = {
    "published": "status {0}",
    "open": "commit predictions {0} FILE --name NAME",
    "closed": "leaderboard {0}",
    "revealed": "export {0} --out {0}.zip",
}


def status(connection: Connection, benchmark: str | None = None) -> Status:
    """Each benchmark's phase and counts, from all of the log's headers, so the server can hold nothing back."""
    checkpoint, signed = connection.log.refresh()
    shown = [connection.shown(each) for each in ([benchmark] if benchmark else connection.transport.benchmarks())]
    whole = survey(connection.transport.get, checkpoint)
    listed = {subject_of(each.state.rules.id) for each in shown}
    if not benchmark and whole.kinds.keys() - listed - {LEDGER_SUBJECT}:
        raise Malformed("the log holds a benchmark that the server does not list; run: ledger verify URL")
    notes: list[str] = []
    benchmarks = [_status_of(connection, each, whole, notes) for each in shown]
    root, key = to_base64(checkpoint.root), str(connection.log.key)
    return Status(
        origin=checkpoint.origin,
        key=key,
        entries=checkpoint.size,
        root=root,
        checkpoint=signed.decode(),
        benchmarks=benchmarks,
        notes=notes,
    )


def _status_of(connection: Connection, shown: Shown, whole: Survey, notes: list[str]) -> BenchmarkStatus:
    state, rules = shown.state, shown.state.rules
    kinds, phase = whole.kinds[subject_of(rules.id)], state.phase(complete_time(shown, whole))
    step = connection.command(_NEXT[phase].format(rules.id))
    if phase == "closed" and (names := ", ".join(_unopened(connection, shown))):
        if cutoff(connection.transport.get, shown) is None:
            step = connection.command(f"open {rules.id}")
            notes.append(f"Open {names} now: after the first final score of {rules.id} it is too late to rank.")
        else:
            notes.append(f"Not opened before the first final score of {rules.id}, and so not ranked: {names}.")
    return BenchmarkStatus(
        benchmark=rules.id,
        task=task_label(rules),
        visibility=rules.visibility,
        phase=phase,
        submissions=kinds[Submission.kind],
        scores=kinds[Score.kind],
        closes_at=state.closes_at,
        next=step,
    )


def _unopened(connection: Connection, shown: Shown) -> Iterator[str]:
    """The names of the submissions that only this state folder can open, and that still need it."""
    requests = hash_only_requests(connection.home, shown.state.publication_hash)
    ours = {request.commitment for request in requests}
    for name in sorted({request.name for request in requests}):
        found = connection.shown(shown.state.rules.id, name).state.current.get(name)
        if found and found.commitment in ours and found.opening == "awaited" and not found.withdrawal:
            yield name
