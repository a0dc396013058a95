"""A ledger inside a real git repository, and copies that lack their vault."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from evalledger.ledger.api import Ledger
from evalledger.ledger.sandbox.hidden_files import Secrets
from evalledger.ledger.store.served import is_served
from evalledger.schemas.errors import Refused
from evalledger.schemas.settings import Settings

GOLDEN = Path(__file__).parents[2] / "golden"


def git(*words):
    settings = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-c", "user.name=tests", "-c", "user.email=tests@example.org", *words]
    return subprocess.run(command, env=os.environ | settings, check=True, capture_output=True, text=True).stdout


def commit(*paths):
    git("add", *paths)
    git("commit", "-qm", "work")


@pytest.fixture
def repository(tables):
    git("init", "-q")
    commit(".")


@pytest.mark.parametrize(
    ("folder", "flags"),
    [
        *((folder, "-xfd") for folder in ("untracked", "ignored", "committed when empty", "committed")),
        ("untracked", "-fd"),
        ("ignored", "-Xfd"),
    ],
)
def test_the_cycle_goes_on_after_a_clean(cli, repository, publish, folder, flags):
    cli("init")
    if folder == "ignored":
        Path(".gitignore").write_text(".ledger\n")
    if folder in ("ignored", "committed when empty"):
        commit("-A")
    publish("b")
    if folder == "committed":
        commit("-A")
    cli("commit", "predictions", "b", "guess1.csv", "--name", "first")
    git("clean", flags)
    assert cli("status", "--json").json["entries"] == 4
    git("clean", flags)
    cli("log")
    git("add", "-A")
    assert "private" not in git("ls-files")
    for command in ("close b", "score b", "reveal b --yes", "export b --out b.zip", "verify", "verify b.zip"):
        cli(*command.split())


def test_a_ledger_of_the_first_release_is_safe_from_its_next_command(cli, repository):
    shutil.copytree(next(GOLDEN.rglob("ledger.db")).parent, ".ledger")
    salts = sorted(Path(".ledger/private/openings").iterdir())
    before = cli("status", "--checkpoint").out
    git("clean", "-xfd")
    assert salts
    assert sorted(Path(".ledger/private/openings").iterdir()) == salts
    assert cli("status", "--checkpoint").out == before
    cli("backup", "--out", "backup")


def test_a_restored_ledger_is_safe_at_once(cli, repository, sealed):
    cli("backup", "--out", "backup")
    cli("restore", "backup", "--ledger", "again")
    git("clean", "-xfd")
    cli("reveal", "b", "--yes", "--ledger", "again")


@pytest.mark.parametrize("committed", [False, True])
def test_a_clean_under_an_open_writer_loses_no_entry_and_stops_it(cli, repository, sealed, committed):
    if committed:
        commit("-A")
    with Ledger() as ledger:
        ledger.commit_predictions("b", "guess2.csv", name="second")
        git("clean", "-xfd")
        with pytest.raises(Refused, match="moved or replaced"):
            ledger.close("b")
    assert cli("close", "b", "--json").json["entry"] == 5
    cli("verify")


def test_a_log_that_git_rolled_back_can_be_had_again(cli, refused, repository, sealed):
    commit("-A")
    cli("close", "b")
    git("reset", "--hard")
    git("clean", "-xfd")
    assert refused("reveal", "b", "--yes")["code"] == "rolled-back"
    assert "holds a later log" in cli("status").err
    os.remove(".ledger/ledger.db")
    assert cli("reveal", "b", "--yes", "--json").json["entry"] == 5


def test_the_settings_and_the_mark_of_being_served_come_back_too(cli, repository, sealed):
    with Ledger() as ledger:
        ledger.store.save_settings(Settings())
    cli("site", "--out", "site")
    git("clean", "-xfd")
    Ledger().disconnect()
    assert Path(".ledger/settings.json").exists()
    assert is_served(Path(".ledger"))


def test_what_a_clean_leaves_is_known_for_a_ledger(cli, refused, repository, sealed):
    git("clean", "-xfd")
    with suppress(subprocess.CalledProcessError):
        git("add", "--force", "-A")
    assert "private" not in git("ls-files")
    assert Secrets().encloses(os.path.realpath(".ledger/private/artifacts"))
    assert "ledger status" in refused("init")["remedy"]
    assert "ledger status" in cli("verify", expect=2).err


def test_a_clone_says_that_it_has_no_vault(cli, refused, repository, publish, sealed, monkeypatch, files_in):
    publish("c")
    cli("close", "b")
    commit("-A")
    git("clone", "-q", ".", "clone")
    monkeypatch.chdir("clone")
    before, status = files_in(".ledger"), cli("status", "--json").json
    assert "has no vault" in status["notes"][0]
    assert {each["next"] for each in status["benchmarks"]} == {"ledger restore --help"}
    for command in (
        "score b",
        "reveal b --yes",
        "close c",
        "amend b truth.csv --reason checked",
        "commit predictions c guess2.csv --name second",
        "publish --id d --task none --yes",
        "export b --out b.zip",
        "backup --out backup",
        "key rotate",
    ):
        assert refused(*command.split())["code"] == "vault-missing", command
    cli("leaderboard", "b")
    assert files_in(".ledger") == before


def test_a_vault_that_lost_a_salt_says_so(cli, sealed):
    shutil.rmtree(".ledger/private/openings")
    status = cli("status")
    assert "lost the salt of b" in status.err
    assert "ledger close" not in status.out
