import os
import shutil
from pathlib import Path

import pytest

from evalledger.commitments.digests import digest_of, sha256_hex
from evalledger.ledger.api import Ledger
from evalledger.ledger.store.objects import open_bucket
from support.s3 import objects_in, point_at


@pytest.fixture
def stored(cli, bucket, publish):
    cli("init", "--vault-store", bucket)
    publish("b")
    cli("commit", "predictions", "b", "guess1.csv", "--name", "first")
    cli("close", "b")
    cli("score", "b")


@pytest.fixture
def no_store(monkeypatch):
    return lambda: monkeypatch.setattr("obstore.store.S3Store", lambda *_, **__: pytest.fail("a client was made"))


def test_the_cycle_runs_and_the_bucket_tells_nothing(cli, bucket, stored, files_in, no_store):
    assert not files_in(".ledger/private/artifacts")
    objects = objects_in(bucket)
    cli("reveal", "b", "--yes")
    revealed = files_in(".ledger/artifacts").values()
    assert any(b"NUMPY" in data for data in revealed)
    assert not objects.keys() & set(map(sha256_hex, revealed))
    assert all(data.startswith(b"age-encryption.org/v1") and b"NUMPY" not in data for data in objects.values())
    no_store()
    cli("export", "b", "--out", "b.zip")
    for target in (".ledger", "b.zip"):
        assert cli("verify", target, "--json").json["rows"][0]["estimate"] == 11 / 12


def test_a_listing_does_not_show_that_two_files_are_equal(bucket):
    with Ledger.init(vault_store=bucket) as ledger:
        counts = []
        for content in (b"the truth", b"the truth", b"bad guess"):
            ledger.store.vault.artifacts.put(content)
            counts.append(len(objects_in(bucket)))
    assert counts == [2, 3, 4]


def test_a_file_of_several_parts_comes_back(bucket):
    Path("large").write_bytes(data := os.urandom(11 << 20))
    with Ledger.init(vault_store=bucket) as ledger:
        assert ledger.store.vault.artifacts.put(Path("large")) == digest_of(data)
        with ledger.store.vault.artifact(sha256_hex(data)) as stream:
            assert stream.read() == data
        assert ledger.store.vault.artifact("0" * 64) is None


def test_the_audit_of_the_folder_goes_without_the_store(cli, stored, no_store):
    no_store()
    assert [each["code"] for each in cli("verify", "--json", expect=3).json["findings"]] == ["truth-sealed"]


def test_an_interrupted_reveal_is_incomplete_until_it_is_finished(cli, stored):
    cli("reveal", "b", "--yes")
    shutil.rmtree(".ledger/openings")
    assert "still in the vault's object store" in cli("verify", expect=3).out
    cli("export", "b", "--out", "b.zip")
    cli("verify")


def test_a_backup_holds_the_stores_files(cli, stored, no_store):
    cli("backup", "--out", "backup")
    shutil.rmtree(".ledger")
    no_store()
    cli("restore", "backup")
    cli("reveal", "b", "--yes")


def test_damaged_objects_stop_the_reveal(cli, bucket, stored):
    for name, data in objects_in(bucket).items():
        open_bucket(bucket).put(name, data[:-1])
    assert "cannot be decrypted" in cli("reveal", "b", "--yes", expect=1).err
    assert cli("status", "--json").json["benchmarks"][0]["phase"] == "closed"


def test_nothing_is_recorded_while_the_store_refuses(cli, refused, stored, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    assert refused("commit", "predictions", "b", "guess2.csv", "--name", "n", "--late")["code"] == "store-failed"
    assert cli("status", "--json").json["entries"] == 6


def test_lost_settings_do_not_split_the_vault(refused, stored):
    os.remove(".ledger/settings.json")
    assert refused("commit", "predictions", "b", "guess2.csv", "--name", "n", "--late")["code"] == "store-unnamed"


def test_init_without_credentials_makes_nothing(cli, monkeypatch, no_store):
    point_at("http://127.0.0.1:1", monkeypatch)
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    no_store()
    assert "AWS_ACCESS_KEY_ID" in cli("init", "--vault-store", "s3://bucket/vault", expect=2).err
    assert not Path(".ledger").exists()
