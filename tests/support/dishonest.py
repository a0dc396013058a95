"""An operator who holds the key, and obeys no rule.

    operator = Operator().until("revealed")      # so far an honest challenge
    operator.submit("cheat", TRUTH)              # nothing is ever refused
    operator.lines[3].body.late = True           # history can be edited, and then
    operator.rechain()                           # made to hang together again
    operator.audit()                             # or .bundle(), .folder(path), .receipt(index)

Tree, checkpoint, standings and statement are rebuilt and signed for whatever the log then holds.
"""

import hashlib
import io
import itertools
import json
import sqlite3
import zipfile
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
import numpy as np

from evalledger.commitments import dsse, merkle
from evalledger.commitments.canonical import canonical_json
from evalledger.commitments.checkpoints import Checkpoint
from evalledger.commitments.digests import digest_of, sha256_hex
from evalledger.commitments.notes import sign_note
from evalledger.commitments.receipts import Receipt
from evalledger.commitments.salted import commitment_to
from evalledger.commitments.signing_keys import SigningKey
from evalledger.commitments.text_codecs import to_base64
from evalledger.ledger.scorers.runners import reader_runners, writer_runner
from evalledger.ledger.store.database import APPLICATION_ID, SCHEMA
from evalledger.schemas import bundle, entries
from evalledger.schemas.entries import LEDGER_SUBJECT, OPERATOR, ZERO_HASH
from evalledger.schemas.errors import EvalLedgerError
from evalledger.schemas.models import Declaration
from evalledger.schemas.opening import Opening
from evalledger.schemas.primitives import ListedFile, format_time
from evalledger.schemas.v1 import rules as v1
from evalledger.verify.audit.bundle import encode_statement
from evalledger.verify.audit.entry import audit_bundle
from evalledger.verify.audit.steps import AuditOptions
from evalledger.verify.audit.trust import Trust
from evalledger.verify.lifecycle.admission import rounded_summary
from evalledger.verify.lifecycle.manifest import Manifest, resolve
from evalledger.verify.lifecycle.state import BenchmarkState, lookup_keys
from evalledger.verify.record import codec as record
from evalledger.verify.record.artifacts import decode_opening, encode_opening
from evalledger.verify.results.examiner import Examiner, encode_document, summary_of
from evalledger.verify.results.readable_members import readable_members
from evalledger.verify.results.reports import results_of
from evalledger.verify.results.standings import leaderboard
from evalledger.verify.tasks.arrays import CODES, FLAGS, encode_array
from evalledger.verify.tasks.items import Items
from support.table_rules import changed_rules, in_format_1

ORIGIN = "example.org/log"
START = datetime(2030, 1, 1, tzinfo=UTC)
DEADLINE = START + timedelta(days=1)
TRUTH = [0, 1, 1, 0, 1, 0, 0, 1]
GOOD, POOR = [0, 1, 1, 0, 1, 0, 0, 0], [1, 0, 1, 0, 1, 1, 0, 0]
STAGES = ["published", "sealed", "submitted", "closed", "scored", "revealed"]


def key_of(name, seed=None):
    return SigningKey(name, hashlib.sha256((seed or name).encode()).digest())


def labels(codes, **flags):
    """Keywords are the truth's arrays of flags, such as `private`."""
    arrays = {f"data/{name}.npy": encode_array(np.array(rows, dtype=bool), FLAGS) for name, rows in flags.items()}
    return {"data/label.npy": encode_array(np.array(codes), CODES)} | arrays


def declared(files, observed=None, run=None):
    return {"declaration.json": encode_document(Declaration(None, observed, run))} | files


def zipped(members, compression=zipfile.ZIP_STORED):
    """`members` is a dict, or pairs of a name or `ZipInfo` and bytes."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, data in members.items() if isinstance(members, dict) else members:
            archive.writestr(zipfile.ZipInfo(name) if isinstance(name, str) else name, data, compression)
    return stream.getvalue()


def outcome(verdict):
    """The status, then each code found, as one string."""
    return " ".join([verdict.status, *sorted({finding.code for finding in verdict.findings})])


@dataclass
class Line:
    """An entry. Header and body may each be replaced by bytes."""

    header: Any
    body: Any

    @property
    def stored(self):
        header, body = self.header, self.body
        return tuple(part if isinstance(part, bytes) else canonical_json(part) for part in (header, body))

    @property
    def leaf(self):
        return merkle.leaf_hash(self.header if isinstance(self.header, bytes) else record.encode_header(self.header))


class Operator:
    def __init__(self, *, benchmark="birds", predecessor=None, version=2):
        self.version = version
        self.benchmark, self.now, self.lines, self.files = benchmark, START, [], {}
        self.key = self.first_key = key_of(ORIGIN)
        self._counter = itertools.count()
        self.add(entries.Genesis, str(self.key.verifier), predecessor)

    # The log

    def add(self, kind, *fields, **header):
        return self.append(kind(self._fresh()[:32], *fields), **header)

    def append(self, body, **header):
        """Keywords replace fields of the header. A body of bytes needs `kind`."""
        self.now += timedelta(seconds=1)
        kind = header.get("kind") or body.kind
        subject = LEDGER_SUBJECT if kind in entries.LEDGER_BODIES else self.subject
        version = 1 if subject == LEDGER_SUBJECT else self.version
        digest = sha256_hex(Line(b"", body).stored[1])
        honest = entries.Header(digest, len(self.lines), kind, self.prev, subject, format_time(self.now), version)
        self.lines.append(Line(msgspec.structs.replace(honest, **header), body))
        return self.lines[-1]

    def rechain(self, *, renumber=True):
        prev = ZERO_HASH
        for position, line in enumerate(self.lines):
            line.header.prev, line.header.body = prev, sha256_hex(line.stored[1])
            line.header.index = position if renumber else line.header.index
            prev = line.leaf.hex()

    def last(self, kind):
        return next(line for line in reversed(self.lines) if line.header.kind == kind)

    @property
    def subject(self):
        return record.subject_of(self.benchmark)

    @property
    def prev(self):
        return self.lines[-1].leaf.hex() if self.lines else ZERO_HASH

    @property
    def state(self):
        """The benchmark as this operator would have it: every entry counts."""
        state = None
        for index, line in enumerate(self.lines):
            with suppress(AttributeError, KeyError):
                body = line.body.upgraded() if isinstance(line.body, v1.Publication) else line.body
                entry = record.Entry(index, line.header.time, line.leaf, body)
                if line.header.subject == self.subject and isinstance(body, entries.Publication):
                    state = state or BenchmarkState(entry)
                elif line.header.subject == self.subject and line.body.kind in entries.BENCHMARK_BODIES:
                    state.apply(entry)
        if state:
            linked = [(record.subject_of(other), "score") for other in state.linked]
            state.linked_scores = [
                n for n, line in enumerate(self.lines) if linked and (line.header.subject, line.header.kind) in linked
            ]
        return state

    # The material

    def put(self, data):
        digest = digest_of(data)
        self.files[bundle.artifact_member(digest.sha256)] = data
        return digest

    def seal(self, role, files, author=OPERATOR):
        listed = [ListedFile(path, *msgspec.structs.astuple(self.put(files[path]))) for path in sorted(files)]
        opening = Opening(self._fresh(), listed)
        commitment = commitment_to(opening, role=role, publication=self.state.publication_hash, author=author)
        self.files[bundle.opening_member(commitment)] = encode_opening(opening)
        return commitment

    def opening(self, commitment):
        return self.files.get(bundle.opening_member(commitment))

    def artifact(self, sha256):
        data = self.files.get(bundle.artifact_member(sha256))
        return None if data is None else io.BytesIO(data)

    def member_of(self, commitment, path):
        listed = {file.path: file for file in decode_opening(self.opening(commitment)).files}
        return bundle.artifact_member(listed[path].sha256)

    # What an operator does

    def until(self, stage, **manifest):
        steps = [
            lambda: self.publish(**manifest),
            self.truth,
            lambda: (self.submit("good", GOOD), self.submit("poor", POOR)),
            self.close,
            lambda: (self.score("good"), self.score("poor")),
            self.reveal,
        ]
        for step in steps[: STAGES.index(stage) + 1]:
            step()
        return self

    def publish(self, *, listed=None, rules=(), file=None, derived=None, **manifest):
        """`rules` overrides what the manifest resolves to. `listed` is the items artifact, `file` the manifest's."""
        manifest = {"id": self.benchmark, "task": "classification", "bootstrap_samples": 100} | manifest
        if manifest["task"] == "classification":
            manifest.setdefault("classes", ["finch", "wren"])
        ids = [region["id"] for region in manifest.get("regions", ())] or [f"clip{n}" for n in range(len(TRUTH))]
        items = self.put(Items.of(ids).data if listed is None else listed)
        resolved = resolve(msgspec.convert(manifest, Manifest), items=items, item_count=len(ids), derived=derived)
        source = None if file is None else self.put(file if isinstance(file, bytes) else _json(manifest | file))
        if self.version == 1:
            return self.add(v1.Publication, in_format_1(resolved, **dict(rules)), source)
        return self.add(entries.Publication, changed_rules(resolved, **dict(rules)), source)

    def truth(self, content=TRUTH):
        return self.add(entries.TruthSeal, self.seal("truth", _as_files(content)))

    def amend(self, content=GOOD):
        return self.add(entries.Amendment, self.seal("truth", _as_files(content)), "a label was wrong")

    def enrol(self, name, key):
        return self.add(entries.Enrolled, name, str(key.verifier))

    def submit(self, name, content=GOOD, *, key=None, **fields):
        """With `key` the author signs. Keywords replace fields of the body before that."""
        state, author = self.state, fields.pop("author", str(key.verifier) if key else OPERATOR)
        commitment = self.seal("predictions", _as_files(content), author)
        sequence = state.sequences.get(author, 0) + 1
        body = entries.Submission(self._fresh()[:32], name, author, sequence, commitment, False, None, False, None)
        body = msgspec.structs.replace(body, **fields)
        if key:
            signed = {
                field: getattr(body, field) for field in ("name", "author", "sequence", "commitment", "hash_only")
            }
            body.signature = key.sign(record.submission_message(publication=state.publication_hash, **signed)).hex()
        return self.append(body)

    def about(self, kind, name, *fields):
        return self.add(kind, name, self.state.current[name].index, *fields)

    def open(self, name):
        return self.about(entries.Opened, name)

    def withdraw(self, name, key=None):
        state, reason = self.state, "found a bug"
        target = {"commitment": state.current[name].commitment, "submission": state.current[name].index}
        message = record.withdrawal_message(publication=state.publication_hash, reason=reason, **target)
        return self.about(entries.Withdrawal, name, reason, key and key.sign(message).hex())

    def disqualify(self, name):
        return self.about(entries.Disqualification, name, "used the test set")

    def score(self, name, *, edit=None, files=None, attachments=None, like=None, final=None, **fields):
        """`edit(report)` doctors the report and `files(dict)` its files. `like` scores another's predictions."""
        state = self.state
        version = min(fields.get("truth_version", len(state.truths)), len(state.truths))
        final = state.scores_are_final(format_time(self.now + timedelta(seconds=1))) if final is None else final
        report, attached = Examiner(state, self, writer_runner).compute_report(
            state.current[like or name], version, final=final, attachments=attachments
        )
        report.provenance.evaluator_sha256 = ZERO_HASH
        if edit:
            edit(report)
        sealed = {"report.json": encode_document(report)} | {f"data/{path}": data for path, data in attached.items()}
        commitment = self.seal("report", files(sealed) if files else sealed)
        target, summary = state.current[name].index, summary_of(report)
        summary = rounded_summary(summary) if state.has_rounded_summary(final=final) else summary
        body = entries.Score(self._fresh()[:32], name, target, version, final, summary, commitment)
        return self.append(msgspec.structs.replace(body, **fields))

    def extend(self, moment):
        return self.add(entries.Extension, _time(moment), "an outage")

    def close(self):
        return self.add(entries.Close)

    def disclose(self, occurred_at=None, recipient=None):
        return self.add(entries.Disclosure, "it got out", occurred_at and _time(occurred_at), recipient)

    def reveal(self):
        return self.add(entries.Reveal, None)

    def rotate(self, new=None, *, signers=None, prev=None):
        old, self.key = self.key, new or key_of(ORIGIN, self._fresh())
        message = record.rotation_message(prev=prev or self.prev, old=str(old.verifier), new=str(self.key.verifier))
        signatures = [signer.sign(message).hex() for signer in signers or (old, self.key)]
        return self.add(entries.Rotation, str(self.key.verifier), *signatures)

    def cosign(self, *cosigners, at=None, size=None):
        size, seconds = size or len(self.lines), int((at or self.now).timestamp())
        lines = "".join(str(cosigner.cosign(self.checkpoint(size).text(), seconds)) for cosigner in cosigners)
        return self.add(entries.Anchor, size, "witness", lines)

    def stamp(self, authority, at=None, size=None):
        size, authority.time = size or len(self.lines), at or self.now
        reply = authority.stamp(self.checkpoint(size).text().encode())
        return self.add(entries.Anchor, size, "rfc3161", to_base64(reply))

    # What they hand out

    def checkpoint(self, size=None):
        size = len(self.lines) if size is None else size
        return Checkpoint(ORIGIN, size, merkle.root_at(size, self._node()))

    def signed(self, size=None):
        return sign_note(self.checkpoint(size).text(), [self.key]).encode()

    def receipt(self, index):
        proof = merkle.inclusion_proof(index, len(self.lines), self._node())
        return Receipt(index, proof, self.signed(), b"\n".join(self.lines[index].stored))

    def members(self, audience="public"):
        """A bundle's members, but for the statement."""
        state, stored = self.state, [line.stored for line in self.lines]
        opened = state is not None and (state.is_public or audience == "auditor")
        own = (self.subject, LEDGER_SUBJECT)
        shown = [getattr(line.header, "subject", own[0]) in own for line in self.lines]
        return (
            {
                bundle.CHECKPOINT: self.signed(),
                bundle.HEADERS: b"".join(header + b"\n" for header, _ in stored),
                bundle.BODIES: b"".join(body * show + b"\n" for (_, body), show in zip(stored, shown, strict=True)),
            }
            | self._standings(state, opened)
            | self._called_for(state, opened)
        )

    def signed_members(self, members, audience="public"):
        digests = {name: sha256_hex(data) for name, data in members.items()}
        statement = encode_statement(digests, self.benchmark, audience, self.version)
        return members | {bundle.ENVELOPE: dsse.sign_envelope(bundle.PAYLOAD_TYPE, statement, self.key)}

    def bundle(self, before=(), after=(), audience="public"):
        """Members are replaced `before` the statement is signed, or `after`. None removes one."""
        members = self.signed_members(_changed(self.members(audience), before), audience)
        return zipped(_changed(members, after))

    def audit(self, data=None, **trust):
        """Of `data`, or of the bundle as it stands, by someone who trusts the first key unless told otherwise."""
        trusted = Trust(**{"keys": [self.first_key.verifier]} | trust)
        return audit_bundle(
            io.BytesIO(self.bundle() if data is None else data),
            trusted,
            AuditOptions(keep_reports=True, runners=reader_runners()),
        )

    def folder(self, path, *, vault=False):
        state = self.state
        shelves = {path: self._called_for(state, state is not None and state.is_public)}
        for shelf, files in (shelves | ({path / "private": self.files} if vault else {})).items():
            for name, data in files.items():
                (shelf / name).parent.mkdir(parents=True, exist_ok=True)
                (shelf / name).write_bytes(data)
        path.mkdir(exist_ok=True)
        with closing(sqlite3.connect(path / "ledger.db")) as connection, connection:
            connection.executescript(
                f"PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; {';'.join(SCHEMA)};"
                f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = 2"
            )
            frontier = merkle.Frontier()
            for position, line in enumerate(self.lines):
                texts, nodes = [part.decode() for part in line.stored], frontier.append(line.leaf)
                looked_up = (getattr(line.header, "subject", ""), getattr(line.header, "kind", ""))
                row = (position, *texts, nodes, *looked_up, *lookup_keys(line.body))
                connection.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)
            connection.execute("INSERT INTO head VALUES (0, ?)", (self.signed().decode(),))
        return path

    def _called_for(self, state, opened):
        if state is None:
            return {}
        rules = state.rules
        named = [rules.items, rules.frozen, state.publication.body.manifest, *rules.development_truth.values()]
        names = []
        for commitment in state.openable() if opened else ():
            names.append(bundle.opening_member(commitment))
            with suppress(EvalLedgerError):
                named += decode_opening(self.opening(commitment) or b"").files
        names += [bundle.artifact_member(digest.sha256) for digest in named if digest]
        return {name: self.files[name] for name in names if name in self.files}

    def _standings(self, state, opened):
        # Where the forged log makes no sense there are no standings to be had, and the audit fails before it asks.
        with suppress(EvalLedgerError, AttributeError, IndexError):
            time = [line.header.time for line in self.lines if line.header.subject == self.subject][-1]
            results = results_of(Examiner(state, self, writer_runner), time, opened=opened)
            standings = leaderboard(state, results, time=time).published()
            return {bundle.STANDINGS: canonical_json(standings)} | readable_members(self.version, standings)
        return {bundle.STANDINGS: b"{}"}

    def _node(self):
        frontier = merkle.Frontier()
        nodes = [frontier.append(line.leaf) for line in self.lines]
        return lambda level, n: nodes[merkle.completing_leaf(level, n)][32 * level : 32 * level + 32]

    def _fresh(self):
        return sha256_hex(b"%d" % next(self._counter))


def _as_files(content):
    return content if isinstance(content, dict) else declared(labels(content))


def _changed(members, changes):
    return {name: data for name, data in (members | dict(changes)).items() if data is not None}


def _time(moment):
    return moment if isinstance(moment, str) else format_time(moment)


def _json(value):
    return json.dumps(value).encode()
