import io
import os
import random
import shutil
import stat
import threading
import zipfile
from pathlib import Path

import pyrage
import pytest

from evalledger.ledger.actions.backup import contents
from evalledger.ledger.actions.backup import create as making
from evalledger.ledger.actions.backup.restore import Inputs, restore
from evalledger.ledger.api import Ledger
from evalledger.schemas.errors import EvalLedgerError

pytestmark = pytest.mark.usefixtures("sealed")


def rewrite(change):
    """Replace `backup` by a sound zip of what `change` makes of its members."""
    with zipfile.ZipFile("backup") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile("backup", "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)


def test_a_lost_ledger_comes_back_and_finishes_its_benchmark(cli, sealed, files_in):
    cli("backup", "--out", "backup")
    before = files_in(".ledger")
    shutil.rmtree(".ledger")
    assert cli("restore", "backup", "--json").json["signs"]
    assert files_in(".ledger").keys() == before.keys()
    cli("reveal", "b", "--yes")
    cli("export", "b", "--out", "b.zip")
    assert cli("verify", "b.zip", "--key", sealed, "--json").json["rows"][0]["estimate"] == 11 / 12


def test_only_revealed_files_return_to_the_public_shelf(cli, publish, files_in):
    publish("c")
    cli("reveal", "b", "--yes")
    cli("backup", "--out", "backup")
    cli("restore", "backup", "--ledger", "again")
    for part in ("openings", "artifacts"):
        assert sorted(files_in(f"again/{part}").values()) == sorted(files_in(f".ledger/{part}").values())


@pytest.mark.skipif(os.name != "posix", reason="modes")
def test_the_backup_and_the_restored_vault_are_private(cli):
    cli("backup", "--out", "backup")
    cli("restore", "backup", "--ledger", "again")
    paths = [Path("backup"), Path("again/private"), *Path("again/private/keys").iterdir()]
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o600, 0o700, 0o600]


def test_encrypted_to_recipients(cli):
    keys = [pyrage.x25519.Identity.generate() for _ in range(3)]
    for n, key in enumerate(keys):
        Path(f"key{n}").write_text(f"# a comment\n{key}\n")
    cli("backup", "--out", "backup", "--recipient", keys[0].to_public(), "--recipient", keys[1].to_public())
    assert b"PRIVATE+KEY" not in Path("backup").read_bytes()
    assert "--identity" in cli("restore", "backup", "--ledger", "again", expect=2).err
    assert "another key" in cli("restore", "backup", "--ledger", "again", "--identity", "key2", expect=2).err
    cli("restore", "backup", "--ledger", "again", "--identity", "key1")


def test_under_a_passphrase_it_opens_with_standard_age_too(cli, refused, monkeypatch):
    monkeypatch.setenv("LEDGER_BACKUP_PASSPHRASE", "long enough")
    cli("backup", "--out", "backup", "--passphrase")
    with zipfile.ZipFile("backup") as archive:
        key = pyrage.passphrase.decrypt(archive.read("key.age"), "long enough").decode().strip()
        plain = pyrage.decrypt(archive.read("backup.zip.age"), [pyrage.x25519.Identity.from_str(key)])
    assert "log.jsonl" in zipfile.ZipFile(io.BytesIO(plain)).namelist()
    monkeypatch.setenv("LEDGER_BACKUP_PASSPHRASE", "mistyped")
    assert refused("restore", "backup", "--ledger", "again")["code"] == "wrong-passphrase"


def test_backups_taken_while_another_writes_and_rotates_are_whole():
    def write():
        with Ledger() as writer:
            for n in range(12):
                writer.commit_predictions("b", f"guess{n}.csv", name=f"m{n}")
                writer.rotate_key()

    writing, sizes = threading.Thread(target=write), []
    writing.start()
    with Ledger() as ledger:
        while writing.is_alive() or len(sizes) < 2:
            sizes.append(making.back_up(ledger, f"backup{len(sizes)}").entries)
        assert ledger.store.database.size() == 28
    assert sizes[0] < 28
    assert (
        restore(Inputs(paths=[f"backup{len(sizes) // 2}"]), "again", read_only=True).entries == sizes[len(sizes) // 2]
    )


def test_a_backup_that_was_written_wrong_is_not_kept(refused, monkeypatch):
    monkeypatch.setattr(contents, "chunks", lambda stream: [stream.read()[:-1]])
    assert refused("backup", "--out", "backup")["code"] == "audit-failed"
    assert not [*Path().glob("backup"), *Path().glob(".partial-*")]


def test_what_remains_of_a_damaged_ledger_can_be_kept(cli, refused):
    next(Path(".ledger/private/openings").iterdir()).unlink()
    assert "--allow-damage" in refused("backup", "--out", "backup")["remedy"]
    assert "damaged" in cli("backup", "--out", "backup", "--allow-damage").err
    assert refused("restore", "backup", "--ledger", "again")["code"] == "audit-failed"
    assert "damaged" in cli("restore", "backup", "--ledger", "again", "--allow-damage").err


def test_nothing_is_overwritten(cli, files_in):
    cli("backup", "--out", "backup")
    before = files_in(".")
    for words in (["backup", "--out", "backup"], ["restore", "backup"]):
        assert "never overwritten" in cli(*words, expect=2).err
    assert "inside the ledger" in cli("backup", "--out", ".ledger/artifacts/backup", expect=2).err
    assert files_in(".") == before


def test_status_says_when_salts_or_the_key_are_in_one_place(cli, monkeypatch):
    def notes():
        return " ".join(cli("status", "--json").json["notes"])

    assert "Salts of b exist in only one place" in notes()
    assert "same disk" in cli("backup", "--out", "beside").err
    cli("restore", "beside", "--ledger", "again")
    assert "Salts of b" in notes()
    assert "Salts of b" in cli("status", "--ledger", "again").err
    monkeypatch.setattr("evalledger.ledger.actions.backup.create.on_one_disk", lambda *_: False)
    cli("backup", "--out", "one")
    assert notes() == ""
    cli("key", "rotate")
    assert "key exists in only one place" in notes()
    cli("commit", "predictions", "b", "guess2.csv", "--name", "second")
    assert "Salts of b" in notes()


def test_a_changed_byte_is_refused_or_changes_nothing(cli, files_in):
    cli("backup", "--out", "backup")
    restore(Inputs(paths=["backup"]), "good")
    data, chance, refusals = Path("backup").read_bytes(), random.Random(1), 0

    def held(folder):
        unsigned = ("original", "sources")
        return sorted(data for path, data in files_in(folder).items() if not set(unsigned) & set(path.parts))

    for at in chance.sample(range(len(data)), 60):
        Path("changed").write_bytes(data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :])
        try:
            restore(Inputs(paths=["changed"]), f"at{at}")
        except EvalLedgerError:
            refusals += 1
            assert not Path(f"at{at}").exists()
        else:
            assert held(f"at{at}") == held("good")
    assert refusals > 30


@pytest.mark.parametrize(
    ("change", "status", "text"),
    [
        (lambda m: m.update({"../outside": b""}), 1, "plain relative name"),
        (lambda m: m.update({"log.jsonl": m["log.jsonl"].replace(b'"first"', b'"other"')}), 1, "not the one"),
        (lambda m: m.update({name: b"{}" for name in m if name.startswith("openings/")}), 1, "would not pass"),
        (lambda m: m.update({name: b"junk" for name in m if name.endswith(".key")}), 1, "private key"),
        (lambda m: m.update({"evalledger-backup": b"2\n"}), 3, "later format"),
        (lambda m: m.clear(), 1, "not a sound backup"),
    ],
)
def test_an_altered_backup_is_refused(cli, change, status, text):
    cli("backup", "--out", "backup")
    rewrite(change)
    assert text in cli("restore", "backup", "--ledger", "again", expect=status).err
    assert not [*Path().glob("again"), *Path().glob(".partial-*")]


def test_unsigned_members_never_take_effect(cli):
    cli("backup", "--out", "backup")
    settings = b'{"anchor": {"repositories": ["elsewhere"]}, "vault_store": "s3://theirs"}'
    rewrite(lambda members: members.update({"settings.json": settings, "private/extra": b"", "artifacts/x": b""}))
    assert "anchoring is off" in cli("restore", "backup", "--ledger", "again").err
    assert not [name for name in ("settings.json", "private/extra", "artifacts/x") if Path("again", name).exists()]
    assert "elsewhere" in Path("again/settings.from-backup.json").read_text()


def test_another_ledgers_backup_is_refused_and_earns_no_trust(cli, refused, new_machine):
    cli("backup", "--out", "backup")
    new_machine()
    other = cli("init", "--ledger", "other", "--json").json["key"]
    assert refused("restore", "backup", "--ledger", "again", "--key", other)["code"] == "key-mismatch"
    assert "another ledger" in cli("restore", "backup", "--ledger", "again", "--catch-up", "other", expect=2).err
    cli("restore", "backup", "--ledger", "again")
    assert cli("verify", "again", "--json", expect=3).json["findings"][0]["code"] == "key-untrusted"
