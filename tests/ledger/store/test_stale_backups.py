"""The backup has four entries. The ledger went on, in `old`."""

import os
from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def backup(cli, sealed):
    cli("backup", "--out", "backup")


@pytest.fixture
def went_on(cli):
    def run(*commands):
        for command in commands:
            cli(*command.split())
        checkpoint = cli("status", "--checkpoint").out
        os.rename(".ledger", "old")
        return checkpoint

    return run


SECOND = "commit predictions b guess2.csv --name second"


def test_the_pin_knows_that_it_is_stale_whatever_the_operator_says(cli, refused, went_on):
    went_on(SECOND)
    for flags in ([], ["--latest"]):
        assert refused("restore", "backup", *flags)["code"] == "backup-stale"
    assert not Path(".ledger").exists()
    assert not cli("restore", "backup", "--read-only", "--json").json["signs"]
    assert refused("close", "b")["code"] == refused("restore", "--latest")["code"] == "rolled-back"


def test_a_new_machine_signs_only_on_the_operators_word(cli, refused, went_on, new_machine):
    went_on()
    new_machine()
    assert "--latest" in cli("restore", "backup").err
    assert refused("close", "b")["code"] == refused("export", "b", "--out", "b.zip")["code"] == "copy-unconfirmed"
    assert "will not sign" in cli("status").err
    cli("restore", "--latest")
    cli("close", "b")
    cli("verify")


def test_a_backup_from_beyond_the_pin_was_written_elsewhere_and_waits_too(cli, refused, monkeypatch, new_machine):
    home = os.environ["LEDGER_HOME"]
    new_machine()
    cli("restore", "backup", "--ledger", "away", "--latest")
    cli("close", "b", "--ledger", "away")
    cli("backup", "--out", "newer", "--ledger", "away")
    monkeypatch.setenv("LEDGER_HOME", home)
    cli("restore", "newer", "--ledger", "back")
    assert refused("score", "b", "--ledger", "back")["code"] == "copy-unconfirmed"


def test_a_later_checkpoint_is_remembered_without_a_pin(cli, refused, went_on, new_machine):
    Path("seen").write_text(went_on(SECOND), "utf-8", newline="")
    new_machine()
    assert refused("restore", "backup", "--since", "seen", "--latest")["code"] == "backup-stale"
    cli("restore", "backup", "--since", "seen", "--read-only")
    assert refused("restore", "--latest")["code"] == "rolled-back"


@pytest.mark.parametrize("copy", ["old", "newer", "b.zip"])
def test_it_catches_up(cli, went_on, copy):
    checkpoint = went_on(SECOND, "reveal b --yes", "backup --out newer", "export b --out b.zip")
    restored = cli("restore", "backup", "--catch-up", copy, "--json").json
    assert (restored["caught_up"], restored["signs"]) == (2, True)
    assert cli("status", "--checkpoint").out == checkpoint
    cli("score", "b")
    cli("verify")


def test_a_sealed_bundle_has_the_entries_and_a_ruined_folder_the_salts(cli, refused, went_on):
    went_on(SECOND, "export b --out b.zip")
    assert "Salts made after a backup" in refused("restore", "backup", "--catch-up", "b.zip")["remedy"]
    Path("old/ledger.db").write_bytes(b"ruined" * 1000)
    assert "Only its files" in cli("restore", "backup", "--catch-up", "b.zip", "--catch-up", "old").err
    cli("reveal", "b", "--yes")


def test_damaged_files_of_a_newer_folder_are_made_good_from_the_backup(cli, went_on):
    went_on("close b")
    for path in Path("old/private").glob("[ao]*s/*"):
        path.write_bytes(b"rot")
    cli("restore", "old", "--catch-up", "backup")
    cli("reveal", "b", "--yes")


def test_each_benchmark_needs_its_own_bundle(cli, refused, publish, went_on):
    publish("c")
    went_on("close b", "reveal c --yes", "export b --out b.zip", "export c --out c.zip")
    assert "1 publish, 1 truth, 1 link, 1 reveal" in refused("restore", "backup", "--catch-up", "b.zip")["message"]
    assert cli("restore", "backup", "--catch-up", "b.zip", "--catch-up", "c.zip", "--json").json["entries"] == 11


def test_a_bundle_does_not_bring_a_rotated_key(refused, went_on):
    went_on("key rotate", "export b --out b.zip")
    assert "private key" in refused("restore", "backup", "--catch-up", "b.zip")["message"]


def test_copies_that_fork_are_refused(cli, refused, went_on, new_machine):
    went_on("close b")
    new_machine()
    cli("restore", "backup", "--latest", "--ledger", "rash")
    cli("disclose", "b", "--reason", "leak", "--ledger", "rash")
    assert refused("restore", "old")["code"] == "fork"
    new_machine()
    assert refused("restore", "old", "--catch-up", "rash")["code"] == "fork"


def test_a_successor_names_the_last_checkpoint_known(cli, sealed, went_on):
    checkpoint = went_on(SECOND)
    cli("restore", "backup", "--successor", sealed.partition("+")[0], expect=2)
    key = cli("restore", "backup", "--successor", "lab.example/second", "--json").json["key"]
    assert key.startswith("lab.example/second+")
    assert cli("verify", "--json").json["predecessor"] == checkpoint
