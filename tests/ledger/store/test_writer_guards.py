import os
import shutil
import sqlite3
import stat
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from evalledger.commitments.digests import sha256_hex
from evalledger.commitments.signing_keys import SigningKey
from evalledger.ledger.api import Ledger
from evalledger.ledger.audit.targets import verify
from evalledger.schemas.entries import ZERO_HASH, Header, Reveal
from evalledger.schemas.errors import Malformed, Refused
from evalledger.verify.record.codec import encode_body, encode_header, subject_of

pytestmark = pytest.mark.usefixtures("sealed")


@pytest.fixture
def forbid_signing(monkeypatch):
    return lambda: monkeypatch.setattr(SigningKey, "sign", lambda *_: pytest.fail("the key signed"))


@pytest.fixture
def forge_reveal(tamper):
    def run(index):
        body, subject = encode_body(Reveal("0" * 32, None)), subject_of("b")
        header = Header(sha256_hex(body), index, "reveal", ZERO_HASH, subject, Ledger().store.now(None), 1)
        statement = (
            "INSERT OR REPLACE INTO entries SELECT ?1, ?2, ?3,"
            " coalesce((SELECT nodes FROM entries WHERE position = ?1), zeroblob(256)), ?4, 'reveal', NULL, NULL"
        )
        tamper(statement, index, encode_header(header).decode(), body.decode(), subject)

    return run


def test_a_rolled_back_copy_does_not_sign(cli, refused, forbid_signing):
    shutil.copytree(".ledger", "stale")
    cli("close", "b")
    forbid_signing()
    for words in (["close", "b"], ["key", "rotate"], ["export", "b", "--out", "b.zip"], ["reveal", "b", "--yes"]):
        assert refused(*words, "--ledger", "stale")["code"] == "rolled-back"
    assert "will not sign" in cli("status", "--ledger", "stale").err


def test_a_longer_fork_does_not_sign(cli, refused, forbid_signing, tmp_path_factory):
    shutil.copytree(".ledger", "fork")
    cli("close", "b")
    with Ledger("fork", home=tmp_path_factory.mktemp("elsewhere")) as fork:
        fork.confirm_latest()
        fork.disclose("b", reason="one")
        fork.disclose("b", reason="two")
    forbid_signing()
    assert refused("close", "b", "--ledger", "fork")["code"] == "rolled-back"


def test_without_a_pin_a_snapshot_copied_over_the_folder_waits(cli, refused, new_machine):
    shutil.copytree(".ledger", "snapshot")
    cli("close", "b")
    Path("seen").write_text(cli("status", "--checkpoint").out, "utf-8", newline="")
    shutil.copytree("snapshot", ".ledger", dirs_exist_ok=True)
    new_machine()
    assert refused("disclose", "b", "--reason", "fork")["code"] == "copy-unconfirmed"
    assert cli("leaderboard", "b", "--json").json["phase"] == "open"
    assert refused("restore", "--latest", "--since", "seen")["code"] == "rolled-back"


def test_a_folder_that_lost_its_pin_signs_again_on_the_operators_word(cli, refused, new_machine):
    new_machine()
    assert "restore --latest" in refused("close", "b")["remedy"]
    cli("restore", "--latest")
    cli("close", "b")


@pytest.mark.parametrize("index", [4, 9])
def test_an_unsigned_row_is_not_signed_over_even_by_an_open_writer(forge_reveal, forbid_signing, index):
    with Ledger() as ledger:
        ledger.store.check_head()
        forge_reveal(index)
        forbid_signing()
        with pytest.raises(Malformed, match="signed checkpoint"):
            ledger.disqualify("b", "first", reason="any")


@pytest.mark.parametrize("index", [4, 6], ids=["in place of an entry", "appended"])
def test_a_forged_reveal_does_not_open_the_vault(cli, forge_reveal, index):
    cli("disclose", "b", "--reason", "one")
    cli("disclose", "b", "--reason", "two")
    forge_reveal(index)
    for words in (["export", "b", "--out", "b.zip"], ["reveal", "b", "--yes"]):
        assert "signed checkpoint" in cli(*words, expect=1).err
    assert not [*Path(".ledger/openings").iterdir(), *Path().glob("b.zip")]


def test_a_truncated_log_is_not_signed_over(cli, tamper, forbid_signing):
    tamper("DELETE FROM entries WHERE position = 3")
    forbid_signing()
    assert "ledger verify" in cli("close", "b", expect=1).err


def test_a_clock_that_went_back_is_clamped(cli):
    with Ledger(clock=lambda: datetime(2001, 1, 1, tzinfo=UTC)) as ledger:
        last = ledger.store.database.last_time()
        assert ledger.close("b").time == last
    cli("verify")


def test_a_leap_of_a_year_needs_confirming_but_not_for_an_export(monkeypatch):
    with Ledger(clock=lambda: datetime.now(UTC) + timedelta(days=367)) as ledger:
        with pytest.raises(Refused, match="more than a year"):
            ledger.close("b")
        assert ledger.export("b", "b.zip").entries == 4
        monkeypatch.setenv("LEDGER_CONFIRM_CLOCK", "1")
        assert ledger.close("b").entry == 4


@pytest.mark.skipif(os.name != "posix", reason="modes")
def test_the_vault_is_private_and_is_made_so_again(cli):
    vault = Path(".ledger/private")
    assert [stat.S_IMODE(path.stat().st_mode) for path in (vault, *vault.glob("keys/*"))] == [0o700, 0o600]
    vault.chmod(0o755)
    assert "Other users can read the vault" in cli("status").err
    cli("close", "b")
    assert stat.S_IMODE(vault.stat().st_mode) == 0o700


def test_bundles_pass_across_a_rotation_and_a_passphrase(cli, refused, sealed, monkeypatch, new_machine, files_in):
    cli("reveal", "b", "--yes")
    cli("export", "b", "--out", "before.zip")
    monkeypatch.setenv("LEDGER_NEW_PASSPHRASE", "long enough")
    new = cli("key", "rotate", "--passphrase", "--json").json["key"]
    assert not any(b"PRIVATE+KEY" in data for data in files_in(".ledger").values())
    assert refused("score", "b")["code"] == "key-locked"
    cli("backup", "--out", "backup")
    monkeypatch.setenv("LEDGER_PASSPHRASE", "long enough")
    cli("key", "protect", "--remove")
    monkeypatch.delenv("LEDGER_PASSPHRASE")
    cli("export", "b", "--out", "after.zip")
    new_machine()
    for bundle, key in [("before.zip", sealed), ("after.zip", sealed), ("after.zip", new)]:
        cli("verify", bundle, "--key", key)


@pytest.mark.parametrize("in_wal", [False, True])
def test_a_newer_format_is_refused_untouched(cli, files_in, in_wal):
    with closing(sqlite3.connect(".ledger/ledger.db")) as connection:
        connection.execute("PRAGMA user_version = 3")
        if not in_wal:
            connection.close()
        shutil.copytree(".ledger", "newer")  # with its WAL, as a newer release that was killed would leave it

    def lasting():
        return {path: data for path, data in files_in("newer").items() if not path.name.endswith("-shm")}

    before = lasting()
    for words in ("status", "close b", "key rotate", "backup --out backup", "restore --latest", "verify"):
        outcome = cli(*words.split(), "--ledger", "newer", expect=3)
        assert "newer than this release" in outcome.out + outcome.err
    cli("restore", "newer", "--ledger", "again", expect=3)
    cli("init", "--ledger", "newer", expect=1)
    assert lasting() == before


def test_init_leaves_a_vault_that_lost_its_database_alone(refused, files_in):
    os.remove(".ledger/ledger.db")
    os.remove(".ledger/private/spare-ledger.db")
    before = files_in(".ledger")
    assert "lost its database" in refused("init")["message"]
    assert files_in(".ledger") == before


def test_a_command_run_twice_records_once(cli):
    for command in (
        "commit predictions b guess2.csv --name second",
        "disclose b --reason leak",
        "amend b truth.csv --reason checked",
    ):
        first, again = (cli(*command.split(), "--json").json for _ in range(2))
        assert again["entry"] == first["entry"]
        assert "recorded before" in again["notes"][0]
    assert cli("status", "--json").json["entries"] == 7


def test_nothing_is_written_to_a_database_that_was_moved_away():
    with Ledger.init("ledger") as ledger:
        ledger.publish({"id": "b", "task": "none"})
        shutil.copytree("ledger", "copy")
        shutil.rmtree("ledger")
        Path("copy").rename("ledger")
        with pytest.raises(Refused) as refusal:
            ledger.close("b")
    assert refusal.value.code == "ledger-replaced"
    assert verify("ledger").status == "pass"
