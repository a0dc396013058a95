"""The worked example of docs/format.md is what the code computes."""

import json

import pytest

from evalledger.commitments import dsse, merkle
from evalledger.commitments.checkpoints import Checkpoint
from evalledger.commitments.digests import digest_of, sha256_hex
from evalledger.commitments.notes import sign_note
from evalledger.commitments.salted import commitment_to
from evalledger.commitments.signing_keys import SigningKey
from evalledger.schemas import bundle, entries
from evalledger.schemas.opening import Opening
from evalledger.schemas.primitives import ListedFile
from evalledger.schemas.v1 import rules as v1
from evalledger.verify.audit.bundle import encode_statement
from evalledger.verify.audit.findings import Findings
from evalledger.verify.audit.replay import Replay
from evalledger.verify.lifecycle.manifest import Manifest, resolve
from evalledger.verify.record import codec as record
from evalledger.verify.record.artifacts import encode_opening
from support.shared import REPOSITORY
from support.table_rules import in_format_1

VECTORS = {1: REPOSITORY / "docs/format-1-vectors.json", 2: REPOSITORY / "docs/format-vectors.json"}
DECLARATION = '{"source":null,"observed":null,"run":null}'


def worked_example(version):
    names = {"first": "example.org/log", "second": "example.org/log", "author": "team-a"}
    keys = {role: SigningKey(name, bytes([seed]) * 32) for seed, (role, name) in enumerate(names.items(), 1)}
    vkeys = {role: str(key.verifier) for role, key in keys.items()}
    log, frontier, commitments, messages = [], merkle.Frontier(), [], []

    def append(kind, *fields):
        index, prev = len(log), log[-1]["leaf_hash"] if log else entries.ZERO_HASH
        body = record.encode_body(kind(f"{index:02x}" * 16, *fields))
        subject = entries.LEDGER_SUBJECT if kind.kind in entries.LEDGER_BODIES else record.subject_of("phantom")
        time = f"2030-01-01T00:00:0{index}.000000Z"
        v = 1 if subject == entries.LEDGER_SUBJECT else version
        header = record.encode_header(entries.Header(sha256_hex(body), index, kind.kind, prev, subject, time, v))
        leaf = frontier.append(merkle.leaf_hash(header))[:32].hex()
        log.append({"header": header.decode(), "body": body.decode(), "leaf_hash": leaf, "root": frontier.root().hex()})

    def commit(role, author, text):
        files = {"data/caf\u00e9.txt": text, "declaration.json": DECLARATION}
        digests = {path: digest_of(content.encode()) for path, content in files.items()}
        opening = Opening(f"{len(log):02x}" * 32, [ListedFile(p, d.sha256, d.size) for p, d in digests.items()])
        context = {"role": role, "publication": log[1]["leaf_hash"], "author": author}
        commitment = commitment_to(opening, **context)
        opened = {"contents": files, "opening": encode_opening(opening).decode(), "commitment": commitment}
        commitments.append(context | opened)
        return commitment

    def sign(role, message):
        messages.append({"key": role, "message": message.decode(), "signature": keys[role].sign(message).hex()})
        return messages[-1]["signature"]

    append(entries.Genesis, vkeys["first"], None)
    rules = resolve(Manifest("phantom", "none", enrolment="open"), items=None, item_count=0)
    append(*((v1.Publication, in_format_1(rules)) if version == 1 else (entries.Publication, rules)), None)
    append(entries.TruthSeal, commit("truth", "operator", "three cracks"))
    sealed, publication = commit("predictions", vkeys["author"], "two cracks"), log[1]["leaf_hash"]
    claim = {"name": "reading", "author": vkeys["author"], "sequence": 1, "commitment": sealed, "hash_only": False}
    signature = sign("author", record.submission_message(publication=publication, **claim))
    append(entries.Submission, *claim.values(), signature, False, None)
    message = record.rotation_message(prev=log[-1]["leaf_hash"], old=vkeys["first"], new=vkeys["second"])
    append(entries.Rotation, vkeys["second"], sign("first", message), sign("second", message))
    message = record.withdrawal_message(publication=publication, commitment=sealed, submission=3, reason="wrong scan")
    append(entries.Withdrawal, "reading", 3, "wrong scan", sign("author", message))
    append(entries.Reveal, None)
    checkpoint = sign_note(Checkpoint(names["first"], len(log), frontier.root()).text(), [keys["second"]]).encode()
    statement = encode_statement({bundle.CHECKPOINT: sha256_hex(checkpoint)}, "phantom", "public", version)
    return {
        "about": "Test keys: never trust them. Each root is that of the log up to and including its entry.",
        "keys": {role: {"seed": f"{seed:02x}" * 32, "vkey": vkeys[role]} for seed, role in enumerate(keys, 1)},
        "entries": log,
        "commitments": commitments,
        "signed_messages": messages,
        "checkpoint": checkpoint.decode(),
        "statement_naming_only_the_checkpoint": statement.decode(),
        "envelope": dsse.sign_envelope(bundle.PAYLOAD_TYPE, statement, keys["second"]).decode(),
    }


@pytest.mark.parametrize("version", VECTORS)
def test_the_code_reproduces_the_vectors(version):
    assert worked_example(version) == json.loads(VECTORS[version].read_bytes())


@pytest.mark.parametrize("version", VECTORS)
def test_the_example_is_a_lawful_log(version):
    findings = Findings()
    replay = Replay(findings)
    replay.run(
        (each["header"].encode(), each["body"].encode())
        for each in json.loads(VECTORS[version].read_bytes())["entries"]
    )
    assert (findings.as_list(), replay.size, len(replay.ledger.keys)) == ([], 7, 2)
