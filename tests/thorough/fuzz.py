"""Fuzz our parsers and the audit, guided by coverage. Needs atheris.

    python -m thorough.fuzz [--seconds 60] [TARGET]...

A parser may accept or raise one of the package's own errors; the audit may never raise. Anything else stops the run
and leaves the input in a `crash-*` file.
"""

import argparse
import io
import json
import random
import re
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

NAMES = ("entries", "documents", "notes", "zips", "bundles", "forgeries")
ODD_VALUES = [
    None,
    True,
    0,
    1,
    -1,
    2,
    3,
    7,
    0.5,
    1e308,
    2**53 - 1,
    10**30,
    "",
    "x",
    "good",
    "operator",
    "0" * 64,
    [],
    {},
]
ODD_VALUES += ["0000-01-01T00:00:00.000000Z", "9999-12-31T23:59:59.999999Z", "none", "ink", "regression", "external"]
ODD_VALUES += ["public", "paired", "scores", "witness", "rfc3161", "log_loss", [0.5, -1e308], ["a", "b"], "9" * 39]


def targets():
    """By name: a function of bytes, and its seeds. The imports are here so that atheris can instrument them."""
    import msgspec

    from evalledger.commitments import canonical, checkpoints, dsse, keys, policy, receipts
    from evalledger.schemas.entries import BODIES
    from evalledger.schemas.errors import EvalLedgerError
    from evalledger.verify.audit.receipt import audit_receipt
    from evalledger.verify.audit.trust import Trust
    from evalledger.verify.common import json_input as contracts
    from evalledger.verify.common.archives import Archive
    from evalledger.verify.lifecycle import manifest as resolution
    from evalledger.verify.lifecycle.manifest import Manifest
    from evalledger.verify.record import artifacts as material
    from evalledger.verify.record import codec as record
    from evalledger.verify.tasks.items import Items
    from support.dishonest import zipped
    from thorough.damage import every_kind_of_entry

    operator = every_kind_of_entry()
    members, honest = operator.members(), operator.audit().as_json()
    rules, trust = operator.state.rules, Trust([operator.key.verifier])

    def any_of(*parsers):
        def parse(data):
            for parser in parsers:
                with suppress(EvalLedgerError):
                    parser(data)

        return parse

    def body(kind):
        def parse(data):
            assert canonical.canonical_json(record.decode_body(kind, data, 2)) == data

        return parse

    def manifest(data):
        parsed = contracts.parse_contract(data, Manifest)
        list(resolution.contradictions(parsed, rules))
        resolution.resolve(parsed, items=rules.items, item_count=8)

    def unzip(data):
        archive = Archive(io.BytesIO(data))
        return [archive.read(name, 1 << 20) for name in archive.names]

    def bundle(data):
        """The first byte picks a member, the rest replaces it, and the key's holder signs the statement."""
        name = list(members)[data[0] % len(members) if data else 0]
        verdict = operator.audit(zipped(operator.signed_members(members | {name: data[1:]})))
        assert verdict.status != "pass" or verdict.as_json() == honest

    def forgery(data):
        """Every four bytes set a field of a body, or move an entry, in a log that is then made sound again."""
        forger = every_kind_of_entry()
        for at, field, value, to in zip(*[iter(data[:16])] * 4, strict=False):
            line = forger.lines[at % len(forger.lines)]
            if to >= 192:
                forger.lines.remove(line)
                forger.lines.insert(to % len(forger.lines), line)
                continue
            document = msgspec.to_builtins(line.body)
            parts = [document, *(each for each in document.values() if isinstance(each, dict))]
            fields = [(part, key) for part in parts for key in part]
            part, key = fields[field % len(fields)]
            part[key] = ODD_VALUES[value % len(ODD_VALUES)]
            with suppress(msgspec.ValidationError):
                line.body = msgspec.convert(document, type(line.body))
        for line in forger.lines:
            line.header.time = "2030-01-01T01:00:00.000000Z"
        forger.rechain()
        # The first rotation signed a history that is gone.
        forger.lines = [line for line in forger.lines if line.header.kind != "rotate"]
        forger.key = forger.first_key
        forger.rechain()
        json.dumps(forger.audit().as_json())

    stated = {"id": "a", "task": "ink", "regions": [{"id": "r"}], "closes_at": "2030-01-01T00:00:00Z", "review": {}}
    text = lambda parser: lambda data: parser(data.decode(errors="replace"))  # noqa: E731
    return {
        "entries": (
            any_of(record.decode_header, *map(body, BODIES)),
            [part for line in operator.lines for part in line.stored],
        ),
        "documents": (
            any_of(
                dsse.parse_envelope, material.decode_opening, manifest, lambda data: Items(data).check(in_order=True)
            ),
            [json.dumps(stated).encode(), *operator.signed_members(members).values()],
        ),
        "notes": (
            any_of(
                checkpoints.parse_checkpoint,
                policy.parse_policy,
                text(keys.parse_vkey),
                lambda data: audit_receipt(receipts.parse_receipt(data), trust),
            ),
            [operator.signed(), operator.receipt(3).encode(), f"log {operator.key.verifier}\nquorum none\n".encode()],
        ),
        "zips": (any_of(unzip), [zipped({"a/b": b"x" * 99, "a/é": b""}, method) for method in (0, 8)]),
        "bundles": (bundle, [bytes([number]) + data for number, data in enumerate(members.values())]),
        "forgeries": (forgery, [random.Random(seed).randbytes(4 + 4 * (seed % 3)) for seed in range(40)]),
    }


def run_unguided(function, seeds, count):
    """Seeded splices and byte changes, which need no atheris."""
    chooser = random.Random(0)
    for _ in range(count):
        data, other = bytearray(chooser.choice(seeds)), chooser.choice(seeds)
        at, start = chooser.randrange(len(data)), chooser.randrange(len(other))
        patch = chooser.choice([chooser.randbytes(1), other[start : start + chooser.randrange(20)]])
        data[at : at + chooser.choice([0, 1, len(patch)])] = patch
        function(bytes(data))


def run_guided(name, seconds):
    import atheris

    with atheris.instrument_imports(include=["evalledger"], enable_loader_override=False):
        function, seeds = targets()[name]
    corpus = Path(tempfile.mkdtemp())
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_bytes(seed)
    atheris.Setup([name, str(corpus), f"-max_total_time={seconds}", "-timeout=10", "-seed=1"], function)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="TARGET", help=", ".join(NAMES))
    parser.add_argument("--seconds", type=int, default=60, help="for each target")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.here:
        run_guided(arguments.names[0], arguments.seconds)
    for name in arguments.names or NAMES:
        # libFuzzer ends the process that it runs in.
        command = [sys.executable, "-m", "thorough.fuzz", name, "--here", f"--seconds={arguments.seconds}"]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            sys.exit(done.stdout[-4000:] + done.stderr[-2000:])
        runs, edges = re.findall(r"#(\d+)\s+DONE\s+cov: (\d+)", done.stderr)[-1]
        print(f"{name}: {int(runs):,} executions, {edges} edges, no crash", flush=True)


if __name__ == "__main__":
    main()
