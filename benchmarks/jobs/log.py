"""Jobs on the log. The large ledger has 100 benchmarks with 10,000 submissions each, committed by hash alone."""

import hashlib
import json
import os
import sqlite3
import statistics
import sys
import tempfile
import time
from pathlib import Path

from jobs.common import LEDGER, timed_command, write_tables

APPENDS = 2_000
PROVEN = 654_321


def fill(folder: Path, benchmarks: int, submissions: int, authors: int = 0) -> None:
    """A ledger of hash-only submissions, by the operator or signed by `authors` keys."""
    from evalledger.commitments.signing_keys import SigningKey
    from evalledger.ledger import Ledger
    from evalledger.ledger.store.writer import new_nonce
    from evalledger.schemas.entries import OPERATOR, Submission
    from evalledger.verify.record.codec import subject_of, submission_message

    write_tables(folder, 500, 4)
    keys = [SigningKey.generate(f"team-{n}") for n in range(authors)] or [None]
    with Ledger.init(folder / ".ledger") as ledger:
        for benchmark in (f"b{n}" for n in range(benchmarks)):
            ledger.publish({"id": benchmark, "task": "classification", "enrolment": "open"}, items=folder / "truth.csv")
            ledger.commit_truth(benchmark, folder / "truth.csv")
            state = ledger.store.state(benchmark)
            with ledger.store.transaction() as transaction:
                for n in range(submissions):
                    key = keys[n % len(keys)]
                    claim = {"name": f"model-{n}", "author": str(key.verifier) if key else OPERATOR}
                    claim |= {"sequence": n // len(keys) + 1, "commitment": os.urandom(32).hex(), "hash_only": True}
                    signature = key and key.sign(submission_message(publication=state.publication_hash, **claim)).hex()
                    body = Submission(new_nonce(), **claim, signature=signature, late=False, failure=None)
                    state.apply(transaction.append(subject_of(benchmark), body, state))


def prepare_nothing(folder: Path) -> None:
    """Both sides start from an empty log."""


def prepare_large(folder: Path) -> None:
    from pymerkle import SqliteTree

    fill(folder, 100, 10_000)
    with SqliteTree(str(folder / "pymerkle.db")) as tree:
        tree.append_entries([header for header, _ in _stored(folder)])
    # Commits go into a second ledger, so that the first stays equal to pymerkle's tree.
    for name, size in (("full", (100, 10_000)), ("empty", (1, 0))):
        (folder / name).mkdir()
        fill(folder / name, *size)


def prepare_signed(folder: Path) -> None:
    fill(folder, 10, 10_000, authors=100)


def ours_append(folder: Path) -> dict:
    """Enrolments: each passes the rules, is signed into a checkpoint and is synced, and then so is the pin."""
    from evalledger.commitments.signing_keys import SigningKey
    from evalledger.ledger import Ledger

    keys = [str(SigningKey.generate("team").verifier) for _ in range(APPENDS)]
    with tempfile.TemporaryDirectory(dir=folder) as scratch, Ledger.init(scratch) as ledger:
        first = ledger.publish({"id": "b", "task": "none"}).entry
        start = time.perf_counter()
        last = [ledger.enrol("b", f"team-{n}", key).entry for n, key in enumerate(keys)][-1]
        return {"appended": last - first, "seconds": time.perf_counter() - start}


def peer_append(folder: Path) -> dict:
    from pymerkle import SqliteTree

    with tempfile.TemporaryDirectory(dir=folder) as scratch, SqliteTree(f"{scratch}/tree.db") as tree:
        start = time.perf_counter()
        last = [tree.append_entry(os.urandom(300)) for _ in range(APPENDS)][-1]
        return {"appended": last, "seconds": time.perf_counter() - start}


def ours_prove(folder: Path) -> dict:
    from evalledger.commitments.checkpoints import parse_checkpoint
    from evalledger.ledger import Ledger

    start = time.perf_counter()
    with Ledger(folder / ".ledger") as ledger:
        receipt = ledger.prove(PROVEN)
    seconds = time.perf_counter() - start
    return {"root": parse_checkpoint(receipt.checkpoint).claimed.root.hex(), "seconds": seconds}


def peer_prove(folder: Path) -> dict:
    from pymerkle import SqliteTree

    start = time.perf_counter()
    with SqliteTree(str(folder / "pymerkle.db")) as tree:
        proof = tree.prove_inclusion(PROVEN + 1)
    seconds = time.perf_counter() - start
    return {"root": proof.compute_root().hex(), "seconds": seconds}


def ours_audit(folder: Path) -> dict:
    """The whole command: log, rules, stored nodes, indexes, truths and standings."""
    seconds, output = timed_command(LEDGER, "verify", cwd=folder)
    checkpoint = next(line for line in output.splitlines() if line.startswith("  checkpoint"))
    return {"root": checkpoint.split()[-1], "seconds": seconds}


def peer_audit(folder: Path) -> dict:
    """Schemas, canonical form, hashes, chain and root, but none of the rules."""
    import rfc8785
    from jsonschema import Draft202012Validator

    from evalledger.schemas.catalogue import RECORDS, json_schema

    validators = {name: Draft202012Validator(json_schema(name)) for name in RECORDS}
    prev, peaks = bytes(32), []
    for index, (header_bytes, body_bytes) in enumerate(_stored(folder)):
        header, body = json.loads(header_bytes), json.loads(body_bytes)
        validators["header"].validate(header)
        validators[f"body-{header['kind']}"].validate(body)
        assert (rfc8785.dumps(header), rfc8785.dumps(body)) == (header_bytes, body_bytes)
        assert (header["index"], header["prev"]) == (index, prev.hex())
        assert header["body"] == hashlib.sha256(body_bytes).hexdigest()
        node = prev = hashlib.sha256(b"\0" + header_bytes).digest()
        while index & 1:
            node, index = hashlib.sha256(b"\1" + peaks.pop() + node).digest(), index >> 1
        peaks.append(node)
    root = peaks.pop()
    while peaks:
        root = hashlib.sha256(b"\1" + peaks.pop() + root).digest()
    return {"root": root.hex()[:16]}


def ours_signed(folder: Path) -> dict:
    seconds, _ = timed_command(LEDGER, "verify", cwd=folder)
    status = json.loads(timed_command(LEDGER, "status", "--json", cwd=folder)[1])
    return {"signatures": sum(each["submissions"] for each in status["benchmarks"]), "seconds": seconds}


def peer_signed(folder: Path) -> dict:
    """Only the signature checks are timed, with keys and messages made ready beforehand."""
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    from evalledger.commitments.keys import parse_vkey
    from evalledger.verify.record.codec import submission_message

    checks = []
    for header, body_bytes in _stored(folder):
        body = json.loads(body_bytes)
        if "rules" in body:
            publication = hashlib.sha256(b"\0" + header).hexdigest()
        elif "signature" in body:
            claim = {key: body[key] for key in ("name", "author", "sequence", "commitment", "hash_only")}
            key = Ed25519PublicKey.from_public_bytes(parse_vkey(body["author"]).public)
            checks.append((key, bytes.fromhex(body["signature"]), submission_message(publication=publication, **claim)))
    start = time.perf_counter()
    for key, signature, message in checks:
        key.verify(signature, message)
    return {"signatures": len(checks), "seconds": time.perf_counter() - start}


def ours_commit(folder: Path, ledger: str = "full") -> dict:
    command = [LEDGER, "commit", "predictions", "b0", "predictions.csv", "--json", "--name"]
    runs = [timed_command(*command, os.urandom(8).hex(), cwd=folder / ledger) for _ in range(7)]
    return {"order": json.loads(runs[0][1])["order"], "seconds": statistics.median(seconds for seconds, _ in runs)}


def peer_commit(folder: Path) -> dict:
    return ours_commit(folder, "empty")


def ours_status(folder: Path, command: tuple[str, ...] = (LEDGER, "status")) -> dict:
    runs = [timed_command(*command, cwd=folder)[0] for _ in range(15)]
    return {"runs": len(runs), "seconds": statistics.median(runs)}


def peer_status(folder: Path) -> dict:
    return ours_status(folder, (sys.executable, "-c", "import typer"))


def _stored(folder: Path) -> sqlite3.Cursor:
    query = "SELECT CAST(header AS BLOB), CAST(body AS BLOB) FROM entries ORDER BY position"
    return sqlite3.connect(f"{(folder / '.ledger' / 'ledger.db').as_uri()}?immutable=1", uri=True).execute(query)
