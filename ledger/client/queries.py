"""What anyone can ask of a served ledger. It needs the organiser's key, and no identity."""

import shlex
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO

from evalledger.commitments.text_codecs import to_base64
from evalledger.ledger.actions.export import Exported
from evalledger.ledger.actions.status import BenchmarkStatus, Status
from evalledger.ledger.actions.submit import require_name
from evalledger.ledger.client.connection import RemoteBase, Shown, complete_time
from evalledger.ledger.client.openings import cutoff
from evalledger.ledger.client.outbox import hash_only_requests
from evalledger.ledger.inputs.trust_files import load_trust
from evalledger.ledger.net.tiles import Survey, survey
from evalledger.ledger.system.files import PathLike, new_output, require_new
from evalledger.schemas.entries import LEDGER_SUBJECT, Score, Submission
from evalledger.schemas.errors import Malformed, Refused, Unsupported
from evalledger.verify.audit.bundle import BundleSource
from evalledger.verify.audit.verdict import Verdict
from evalledger.verify.common.archives import Archive
from evalledger.verify.record.codec import subject_of
from evalledger.verify.results.standings import Leaderboard
from evalledger.verify.tasks.registry import task_label
lazy from evalledger.ledger.inputs.submission_check import sample_submission
lazy from evalledger.verify.audit.entry import audit_bundle

_NEXT = {
    "published": "status {0}",
    "open": "commit predictions {0} FILE --name NAME",
    "closed": "leaderboard {0}",
    "revealed": "export {0} --out {0}.zip",
}


class Reading(RemoteBase):
    def sample(self, benchmark: str, *, probabilities: bool = False) -> dict[str, bytes]:
        """A submission template, as files by name."""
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
        notes: list[str] = []
        benchmarks = [self._status_of(each, whole, notes) for each in shown]
        root, key = to_base64(checkpoint.root), str(self._log.key)
        return Status(checkpoint.origin, key, checkpoint.size, root, signed.decode(), benchmarks, notes)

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

    def _status_of(self, shown: Shown, whole: Survey, notes: list[str]) -> BenchmarkStatus:
        state, rules = shown.state, shown.state.rules
        kinds, phase = whole.kinds[subject_of(rules.id)], state.phase(complete_time(shown, whole))
        step = self._command(_NEXT[phase].format(rules.id))
        if phase == "closed" and (names := ", ".join(self._unopened(shown))):
            if cutoff(self._transport.get, shown) is None:
                step = self._command(f"open {rules.id}")
                notes.append(f"Open {names} now: after the first final score of {rules.id} it is too late to rank.")
            else:
                notes.append(f"Not opened before the first final score of {rules.id}, and so not ranked: {names}.")
        counts = kinds[Submission.kind], kinds[Score.kind]
        return BenchmarkStatus(rules.id, task_label(rules), rules.visibility, phase, *counts, state.closes_at, step)

    def _unopened(self, shown: Shown) -> Iterator[str]:
        """The names of the submissions that only this state folder can open, and that still need it."""
        requests = hash_only_requests(self.home, shown.state.publication_hash)
        ours = {request.commitment for request in requests}
        for name in sorted({request.name for request in requests}):
            found = self._shown(shown.state.rules.id, name).state.current.get(name)
            if found and found.commitment in ours and found.opening == "awaited" and not found.withdrawal:
                yield name

    @contextmanager
    def _audited_bundle(self, benchmark: str, files: Iterable[PathLike]) -> Iterator[tuple[IO[bytes], Verdict]]:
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
                command = shlex.join(["ledger", "verify", self._url, "--key", self._key])
                raise Refused("audit-failed", message, f"See every finding with: {command}")
            if not verdict.benchmarks:
                raise Unsupported(verdict.findings[0].message)
            if verdict.benchmarks[0].state.rules.id != benchmark:
                raise Malformed("the server sent another benchmark's bundle")
            yield stream, verdict
