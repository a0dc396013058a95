"""Before the reveal, nothing public holds a label, a salt, or a digest that a guess at the truth could be tried on."""

import base64
import hashlib
import json
import zipfile
from pathlib import Path

import pyrage

from evalledger.ledger.audit.targets import verify
from support.challenge import Challenge
from support.dishonest import POOR, outcome


def secrets(vault, *sources):
    """Every sealed file, with its digest and salt, in each spelling that could turn up."""
    openings = [json.loads(path.read_bytes()) for path in (vault / "openings").iterdir()]
    files = [path.read_bytes() for path in (*(vault / "artifacts").iterdir(), *sources)]
    values = [bytes.fromhex(opening["salt"]) for opening in openings] + [
        hashlib.sha256(data).digest() for data in files
    ]
    arrays = [data[128:] for data in files if data.startswith(b"\x93NUMPY")]
    assert len(openings) >= 6
    assert arrays
    spellings = [form for value in values for form in (value, value.hex()[:16].encode(), base64.b64encode(value)[:16])]
    return [*spellings, *files, *arrays, b"confusion_matrix", b"clip1,wren"]


def test_nothing_public_tells_on_the_truth(cli, tmp_path):
    with Challenge(tmp_path, feedback="scores") as challenge:
        ledger = challenge.ledger
        challenge.seal().submit("good")
        ledger.score("birds")
        challenge.submit("poor", POOR)
        ledger.close("birds")
        ledger.score("birds")
        challenge.amend()
        ledger.export("birds", "b.zip")
        hidden = secrets(ledger.folder / "private", challenge.truth_file, tmp_path / "amended.csv")
        public = {
            str(path): path.read_bytes()
            for path in [Path("b.zip"), *ledger.folder.rglob("*")]
            if path.is_file() and "private" not in path.relative_to(path.anchor and ledger.folder).parts
        }
        assert any(name.endswith("ledger.db-wal") for name in public)
        commands = [["status"], ["log"], ["leaderboard", "birds"], ["verify"], ["verify", "b.zip"]]
        commands += [["show", index] for index in range(ledger.store.database.size())]
    with zipfile.ZipFile("b.zip") as archive:
        public["statement"] = base64.b64decode(json.loads(archive.read("statement.dsse.json"))["payload"])
    for command in commands:
        for flags in ([], ["--json"]):
            printed = cli(*command, *flags, expect=3 if "b.zip" in command else 0)
            public[str(command + flags)] = (printed.out + printed.err).encode()
    assert [
        (name, secret)
        for name, data in public.items()
        for secret in hidden
        if secret in data or secret in name.encode()
    ] == []

    cli("reveal", "birds", "--yes")
    cli("export", "birds", "--out", "open.zip")
    assert sum(secret in Path("open.zip").read_bytes() for secret in hidden) > 20, "the search would find a leak"


def test_a_bundle_holds_nothing_of_another_benchmark(tmp_path):
    with Challenge(tmp_path) as challenge:
        ledger = challenge.ledger
        challenge.seal().submit("secret-model")
        ledger.publish({"id": "vials", "task": "none"})
        ledger.export("vials", "b.zip")
        bodies = [body for _, body in ledger.store.database.stored(1, 4)]
    data = Path("b.zip").read_bytes()
    assert [secret for secret in [*bodies, b"birds", b"secret-model", b"clip0"] if secret in data] == []


def test_an_auditors_bundle_opens_only_with_their_key(cli, tmp_path):
    identities = {name: pyrage.x25519.Identity.generate() for name in ("auditor", "stranger")}
    for name, identity in identities.items():
        Path(name).write_text(f"{identity}\n")
    with Challenge(tmp_path) as challenge:
        challenge.seal().submit("good")
        challenge.ledger.close("birds")
        challenge.ledger.export_for_auditor("birds", "b.age", str(identities["auditor"].to_public()))
        assert not list(challenge.ledger.folder.glob("openings/*"))
    data = Path("b.age").read_bytes()
    assert b"NUMPY" not in data
    assert [row.estimate for row in verify("b.age", identity="auditor").rows] == [0.875]
    assert "--identity" in cli("verify", "b.age", expect=2).err
    cli("verify", "b.age", "--identity", "stranger", expect=2)
    Path("b.age").write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    assert outcome(verify("b.age", identity="auditor")) == "fail input-damaged"
