"""What anyone can ask of a served ledger. It needs the organiser's key, and no identity."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, TYPE_CHECKING

from evalledger.commitments.encoding import to_base64
from evalledger.ledger.api.base import PathLike
from evalledger.ledger.api.exporting import Exported
from evalledger.ledger.api.inspecting import BenchmarkStatus, Status
from evalledger.ledger.api.submitting import require_name
from evalledger.ledger.files import new_output, require_new
from evalledger.ledger.remote.base import RemoteBase, Shown, complete_time
from evalledger.ledger.remote.tiled import Survey, survey
from evalledger.ledger.trusting import load_trust
from evalledger.schemas.entries import LEDGER_SUBJECT, Score, Submission
from evalledger.schemas.errors import Malformed, Refused, Unsupported
from evalledger.verify.archives import Archive
from evalledger.verify.audit.bundle import BundleSource
from evalledger.verify.audit.verdict import Verdict
from evalledger.verify.record import subject_of
from evalledger.verify.standings import Leaderboard

if TYPE_CHECKING:
    from evalledger.ledger.reading.cards import LoadedCard
    from evalledger.ledger.reading.checking import Checked
    from evalledger.ledger.reading.options import TableOptions, TableSource

_NEXT = {
    "published": "ledger status {0}",
    "open": "ledger commit predictions {0} FILE --name NAME",
    "closed": "ledger leaderboard {0}",
    "revealed": "ledger export {0} --out {0}.zip",
}


class Reading(RemoteBase):
    def check(
        self,
        benchmark: str,
        predictions: "TableSource | None" = None,
        *,
        model: "PathLike | LoadedCard | None" = None,
        allow_missing: bool = False,
        table: "TableOptions | None" = None,
        root: PathLike | None = None,
    ) -> "Checked":
        """Raise `BadInput` with every problem that a commit would have. The predictions stay on this machine."""
        from evalledger.ledger.frozen import frozen_changes
        from evalledger.ledger.reading.checking import check_submission

        state = self._shown(benchmark).state
        checked = check_submission(state.rules, self._items(state), predictions, model, table, allow_missing)
        changes = frozen_changes(state.rules, self._material(state), [Path(root or ".")])
        checked.add_frozen([change for change in changes if predictions is None or not change.missing])
        return checked

    def sample(self, benchmark: str, *, probabilities: bool = False) -> dict[str, bytes]:
        """A submission template, as files by name."""
        from evalledger.ledger.reading.checking import sample_submission

        state = self._shown(benchmark).state
        return sample_submission(state.rules, self._items(state), probabilities=probabilities)

    def status(self, benchmark: str | None = None) -> Status:
        """Counts and phases come from all of the log's headers, so the server can hold nothing back."""
        checkpoint, signed = self._log.refresh()
        shown = [self._shown(each) for each in ([benchmark] if benchmark else self._transport.benchmarks())]
        whole = survey(self._transport.get, checkpoint)
        listed = {subject_of(each.state.rules.id) for each in shown}
        if not benchmark and whole.kinds.keys() - listed - {LEDGER_SUBJECT}:
            raise Malformed("the log holds a benchmark that the server does not list; run: ledger verify URL")
        benchmarks = [_status_of(each, whole) for each in shown]
        root, key = to_base64(checkpoint.root), str(self._log.key)
        return Status(checkpoint.origin, key, checkpoint.size, root, signed.decode(), benchmarks)

    def leaderboard(self, benchmark: str, *, trust: Iterable[PathLike] = ()) -> Leaderboard:
        """The standings from an audit of the bundle. Scores against sealed truth are the organiser's signed word."""
        with self._audited_bundle(benchmark, trust) as (_, verdict):
            return verdict.benchmarks[0].leaderboard

    def export(self, benchmark: str, out: PathLike) -> Exported:
        """Download the bundle. One that fails its audit is not written."""
        require_new(Path(out))
        with self._audited_bundle(benchmark, ()) as (stream, verdict), new_output(Path(out)) as copy:
            stream.seek(0)
            shutil.copyfileobj(stream, copy)
        (audited,), entries = verdict.benchmarks, verdict.checkpoint.size if verdict.checkpoint else 0
        notes = [f"Not checked: {finding.message}." for finding in verdict.findings]
        phase, opened = audited.leaderboard.phase, audited.state.is_public
        return Exported(benchmark, str(out), phase, "public", opened, entries, str(self._trusted), notes)

    @contextmanager
    def _audited_bundle(self, benchmark: str, files: Iterable[PathLike]) -> Iterator[tuple[IO[bytes], Verdict]]:
        from evalledger.ledger.auditing import audit_bundle

        require_name(benchmark)
        trust = replace(load_trust(key=str(self._trusted), trust=files), pin_for=lambda _: None)
        at_least = self._log.refresh()[0].size
        with self._transport.bundle(benchmark) as stream:
            if stream is None:
                raise self._unknown(benchmark)
            self._log.accept(BundleSource(Archive(stream)).checkpoint(), at_least)
            verdict = audit_bundle(stream, trust)
            if verdict.status == "fail":
                message = f"the bundle fails its audit: [{verdict.findings[0].code}] {verdict.findings[0].message}"
                raise Refused("audit-failed", message, "See every finding with: ledger verify URL --key VKEY")
            if not verdict.benchmarks:
                raise Unsupported(verdict.findings[0].message)
            if verdict.benchmarks[0].state.rules.id != benchmark:
                raise Malformed("the server sent another benchmark's bundle")
            yield stream, verdict


def _status_of(shown: Shown, whole: Survey) -> BenchmarkStatus:
    state, rules = shown.state, shown.state.rules
    kinds, phase = whole.kinds[subject_of(rules.id)], state.phase(complete_time(shown, whole))
    step = f"{_NEXT[phase].format(rules.id)} --remote URL --key VKEY"
    counts = kinds[Submission.kind], kinds[Score.kind]
    return BenchmarkStatus(rules.id, rules.task, rules.visibility, phase, *counts, state.closes_at, step)
