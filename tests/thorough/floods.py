"""Small bundles that ask for a great deal. Each is audited in a process with capped memory and CPU time. POSIX only.

python -m thorough.floods [--only NAME]...
"""

import argparse
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from evalledger.ledger.witness.cosigner import Cosigner
from evalledger.schemas import entries
from evalledger.schemas.bundle import BODIES, ENVELOPE, HEADERS, STANDINGS, artifact_member, opening_member
from evalledger.schemas.primitives import Digest
from support.dishonest import GOOD, Operator, declared, labels, zipped

MEMORY_BYTES, CPU_SECONDS = 1 << 30, 30
WITNESS = Cosigner("witness.example", bytes(32))

_CAPPED_AUDIT = f"""
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, ({MEMORY_BYTES},) * 2)
resource.setrlimit(resource.RLIMIT_CPU, ({CPU_SECONDS},) * 2)
from evalledger.ledger.audit.targets import verify
verdict = verify(sys.argv[1], key=sys.argv[2], trust=sys.argv[3:])
print(verdict.status, *sorted({{finding.code for finding in verdict.findings}}))
"""


def empty_lists(size=48 << 20):
    """JSON that takes over twenty times its size in memory."""
    return b"[" + b"[]," * (size // 3) + b"[]]"


def deflated(operator, before=(), after=()):
    return zipped(operator.signed_members(operator.members() | dict(before)) | dict(after), zipfile.ZIP_DEFLATED)


def revealed(content=GOOD, **report):
    operator = Operator().until("sealed")
    operator.submit("model", content)
    operator.reveal()
    if report:
        operator.score("model", files=lambda files: files | {"report.json": report["report"]})
    return operator


def opening():
    operator = revealed()
    return deflated(operator, {opening_member(operator.last("truth").body.commitment): empty_lists()})


def garbage_headers():
    return deflated(revealed(), {HEADERS: b"x\n" * 20_000_000, BODIES: b"\n" * 20_000_000})


def one_item_repeated():
    operator = Operator()
    operator.publish(listed=b"aa\n" * 20_000_000, rules={"item_count": 20_000_000})
    return deflated(operator)


def manifest():
    operator = Operator()
    operator.publish(file=empty_lists())
    return deflated(operator)


def one_file_listed_often():
    operator, big = Operator().until("published", task="none"), bytes(16 << 20)
    digest = operator.put(big)
    operator.put = lambda data, put=operator.put: digest if data is big else put(data)
    operator.truth(declared({f"data/{number}": big for number in range(20_000)}))
    operator.reveal()
    return deflated(operator)


def a_size_only_claimed():
    operator = Operator()
    items = operator.put(b"a\n")
    operator.publish(rules={"items": Digest(items.sha256, 15 << 30)})
    return deflated(operator, {artifact_member(items.sha256): b"a\n"})


def shuffled_indices():
    operator = Operator().until("published")
    for index in [10**9, *range(10, 80_000, 2)]:
        operator.add(entries.Close, index=index, subject="f" * 64)
    return deflated(operator)


def cosignatures():
    operator = Operator().until("submitted")
    evidence = operator.cosign(WITNESS).body.evidence
    for _ in range(5_000):
        operator.add(entries.Anchor, 5, "witness", evidence)
    return deflated(operator)


def submissions_and_disclosures():
    operator = Operator().until("sealed")
    for number in range(15_000):
        operator.add(entries.Submission, f"m{number}", "operator", number + 1, "0" * 64, True, None, False, None)
    for _ in range(15_000):
        operator.disclose()
    return deflated(operator)


FLOODS = {
    "statement": (lambda: deflated(revealed(), after={ENVELOPE: empty_lists()}), "fail input-damaged"),
    "standings": (lambda: deflated(revealed(), {STANDINGS: empty_lists()}), "fail standings-mismatch"),
    "opening": (opening, "fail truth-malformed"),
    "report": (lambda: deflated(revealed(report=empty_lists())), "fail report-malformed"),
    "declaration": (
        lambda: deflated(revealed(labels(GOOD) | {"declaration.json": empty_lists()})),
        "fail predictions-malformed",
    ),
    "card": (
        lambda: deflated(revealed(declared(labels(GOOD) | {"card.json": empty_lists()}))),
        "fail predictions-malformed",
    ),
    "manifest": (manifest, "fail artifact-malformed"),
    "deep-json": (lambda: deflated(revealed(), {STANDINGS: b"[" * 1_000_000}), "fail standings-mismatch"),
    "garbage-headers": (garbage_headers, "fail audit-stopped header-malformed"),
    "one-item-repeated": (one_item_repeated, "fail artifact-malformed"),
    "one-file-listed-often": (one_file_listed_often, "pass"),
    "a-size-only-claimed": (a_size_only_claimed, "fail artifact-mismatch"),
    "shuffled-indices": (shuffled_indices, "fail audit-stopped entry-duplicated entry-reordered"),
    "cosignatures": (cosignatures, "pass"),
    "submissions-and-disclosures": (submissions_and_disclosures, "pass"),
}


def audit_capped(data, *, witnessed=False):
    """The outcome, and the CPU seconds that it took."""
    with tempfile.TemporaryDirectory() as scratch:
        bundle, policy = Path(scratch, "b.zip"), Path(scratch, "policy")
        bundle.write_bytes(data)
        policy.write_text(f"witness w {WITNESS.verifier}\nquorum {'w' if witnessed else 'none'}\n")
        command = [sys.executable, "-c", _CAPPED_AUDIT, bundle, str(Operator().key.verifier), policy]
        before = os.times().children_user + os.times().children_system
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    seconds = os.times().children_user + os.times().children_system - before
    return done.stdout.strip() or f"exit {done.returncode}: {done.stderr[-300:]}", seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=FLOODS, action="append")
    wrong = 0
    for name in parser.parse_args().only or FLOODS:
        build, expected = FLOODS[name]
        found, seconds = audit_capped(data := build(), witnessed=build is cosignatures)
        wrong += found != expected
        print(
            f"{name}: {len(data):,} bytes, {seconds:.1f} s, {found}{'' if found == expected else ' (WRONG)'}",
            flush=True,
        )
    sys.exit(bool(wrong))
