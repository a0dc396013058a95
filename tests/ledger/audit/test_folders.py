"""Step 11, for a ledger's folder; and that an audit only ever reads."""

import itertools
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import pytest
from thorough.damage import edit_database

from evalledger.ledger.api import Ledger
from evalledger.ledger.audit import targets as auditing
from evalledger.ledger.audit.targets import verify
from evalledger.ledger.store.database import SCHEMA
from evalledger.schemas.errors import BadInput
from support.challenge import Challenge
from support.dishonest import Operator, outcome

KEY = str(Operator().key.verifier)
NEW_ROW = (
    "INSERT INTO entries SELECT {}, header, body, nodes, subject, kind, name, author FROM entries WHERE position = 3"
)


@pytest.fixture
def folder(tmp_path):
    return Operator().until("revealed").folder(tmp_path / "ledger")


def contents(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in [folder, *folder.rglob("*")]
    }


@pytest.mark.parametrize(
    ("code", "sql"),
    [
        ("body-mismatch", "UPDATE entries SET body = replace(body, '0.5', '0.9') WHERE kind = 'score'"),
        ("chain-broken", "UPDATE entries SET header = replace(header, '00:00:04', '00:00:03')"),
        ("derived-mismatch", "UPDATE entries SET name = 'best' WHERE position = 3"),
        ("derived-mismatch", "UPDATE entries SET nodes = zeroblob(length(nodes)) WHERE position = 3"),
        ("derived-mismatch", "UPDATE entries SET position = 100 WHERE position = 8"),
        ("entry-dropped", "DELETE FROM entries WHERE position = 4"),
        ("size-mismatch", "DELETE FROM entries WHERE position = 8"),
        ("entry-duplicated", NEW_ROW.format(9)),
        ("entry-reordered", NEW_ROW.format(-1)),
        ("log-empty", "DELETE FROM entries"),
        ("input-damaged", "DELETE FROM head"),
        ("input-damaged", "PRAGMA ignore_check_constraints = ON; INSERT INTO head SELECT 1, checkpoint FROM head"),
        ("database-damaged", "UPDATE entries SET header = NULL WHERE position = 0"),
        ("database-damaged", "UPDATE entries SET body = CAST(body AS BLOB) WHERE position = 3"),
    ],
)
def test_edited_rows(folder, code, sql):
    edit_database(folder, sql)
    verdict = verify(folder, key=KEY)
    assert verdict.status == "fail"
    assert code in outcome(verdict).split()


@pytest.mark.parametrize(
    ("expected", "sql"),
    [
        ("fail schema-changed", "DROP TRIGGER entries_no_update"),
        ("fail schema-changed", "DROP INDEX entries_by_name"),
        ("fail schema-changed", "CREATE TABLE notes (text)"),
        ("fail schema-changed", "ALTER TABLE entries ADD COLUMN rank INTEGER"),
        ("fail schema-changed", "CREATE TRIGGER hide BEFORE INSERT ON entries BEGIN SELECT RAISE(IGNORE); END"),
        (
            "fail schema-changed",
            "DROP TABLE head; CREATE VIEW head AS SELECT 0 id, abs(-9223372036854775808) checkpoint",
        ),
        ("fail input-damaged", "PRAGMA application_id = 1"),
        ("incomplete unsupported", "PRAGMA user_version = 3"),
        ("pass", "ANALYZE; VACUUM"),
    ],
)
def test_an_edited_schema(folder, expected, sql):
    with closing(sqlite3.connect(folder / "ledger.db")) as connection:
        connection.executescript(sql)
    assert outcome(verify(folder, key=KEY)) == expected


def test_an_index_that_hides_a_submission_from_the_writer(folder):
    with closing(sqlite3.connect(folder / "ledger.db")) as connection:
        connection.executescript(f"DROP INDEX entries_by_name; {SCHEMA[1]} WHERE name IS NOT 'good'")
        connection.execute("PRAGMA writable_schema = ON")
        connection.execute("UPDATE sqlite_schema SET sql = ? WHERE name = 'entries_by_name'", [SCHEMA[1]])
        connection.commit()
    assert outcome(verify(folder, key=KEY)) == "fail database-damaged"


def test_what_is_no_database(folder):
    whole = (folder / "ledger.db").read_bytes()
    for data in (b"", b"garbage" * 100, whole[:5000], whole[:4096] + bytes(len(whole) - 4096)):
        (folder / "ledger.db").write_bytes(data)
        assert verify(folder, key=KEY).status == "fail"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_never_opened(folder):
    os.mkfifo("bundle.zip")
    with open("bundle.zip", "r+b", buffering=0) as pipe:
        pipe.write(bytes(64))  # so that an audit which did read it would fail, and not hang
        with pytest.raises(BadInput, match="not a regular file"):
            verify("bundle.zip")
    (folder / "ledger.db-shm").touch()
    (folder / "ledger.db-wal").mkdir()
    assert outcome(verify(folder, key=KEY)) == "fail input-damaged"


def test_a_shared_copy_with_an_empty_vault_is_not_damaged(tmp_path):
    folder = Operator().until("scored").folder(tmp_path / "ledger", vault=True)
    assert outcome(verify(folder, key=KEY)) == "pass"
    shutil.rmtree(folder / "private" / "openings")
    assert outcome(verify(folder, key=KEY)) == "fail material-missing"
    shutil.rmtree(folder / "private" / "artifacts")
    (folder / "private" / "artifacts").mkdir()
    assert outcome(verify(folder, key=KEY)) == "incomplete truth-sealed"


def test_a_copy_taken_in_use_passes_with_its_latest_entries_and_stays_untouched(tmp_path):
    with Challenge(tmp_path) as challenge:
        challenge.seal().submit("good")
        copy = shutil.copytree(challenge.ledger.folder, tmp_path / "copy", ignore=shutil.ignore_patterns("*-shm"))
    before = contents(copy)
    verdict = verify(copy)
    assert (outcome(verdict), [row.name for row in verdict.rows]) == ("pass", ["good"])
    assert contents(copy) == before


def test_a_lock_file_left_behind_is_not_taken_for_a_writer(folder):
    (folder / "ledger.db-shm").touch()
    before = contents(folder)
    assert outcome(verify(folder, key=KEY)) == "pass"
    assert contents(folder) == before


WATCHED_AUDIT = """
import os, sys
from evalledger.ledger.audit.targets import verify

def watch(event, arguments):
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if writes or event.startswith(("socket.", "subprocess.", "os.system", "os.exec", "pickle.")):
        os.write(1, f"{event} {arguments}".encode())

sys.addaudithook(watch)
print(*(verify(target, key=sys.argv[1]).status for target in sys.argv[2:]))
"""


def test_the_audit_writes_nothing_runs_nothing_and_opens_no_socket(folder, tmp_path):
    (folder / "b.zip").write_bytes(Operator().until("revealed").bundle())
    before = contents(folder)
    done = subprocess.run(
        [sys.executable, "-B", "-c", WATCHED_AUDIT, KEY, folder, folder / "b.zip"], capture_output=True
    )
    assert (done.stdout.split(), done.stderr) == ([b"pass", b"pass"], b"")
    assert contents(folder) == before


def test_a_folder_on_a_read_only_mount(folder):
    """Permissions do not bind root, and a mount does."""
    sandbox = ["bwrap", "--ro-bind", "/", "/", "--dev-bind", "/dev/urandom", "/dev/urandom", "--unshare-net"]
    if not shutil.which("bwrap") or subprocess.run([*sandbox, "true"], capture_output=True).returncode:
        pytest.skip("needs bubblewrap")
    done = subprocess.run([*sandbox, sys.executable, "-B", "-c", WATCHED_AUDIT, KEY, folder], capture_output=True)
    assert (done.stdout.split(), done.stderr) == ([b"pass"], b"")


def test_a_folder_that_is_being_written_to(tmp_path):
    with Challenge(tmp_path) as challenge:
        challenge.seal()
        stop = threading.Event()

        def write():
            with Ledger(challenge.ledger.folder) as ledger:
                for number in itertools.takewhile(lambda _: not stop.is_set(), range(2000)):
                    ledger.commit_predictions("birds", challenge.folder / "p.csv", name=f"m{number}")

        challenge.submit("good")
        writer, sizes = threading.Thread(target=write), set()
        writer.start()
        try:
            while len(sizes) < 4 and writer.is_alive():
                verdict = verify(challenge.ledger.folder)
                assert outcome(verdict) == "pass"
                sizes.add(verdict.checkpoint.size)
        finally:
            stop.set()
            writer.join()
    assert len(sizes) == 4


def test_a_writer_that_starts_during_the_audit_is_waited_out(tmp_path, monkeypatch):
    with Challenge(tmp_path) as challenge:
        challenge.seal()
    real, writers = auditing.audit, []

    def interrupted(*arguments):
        if not writers:
            writers.append(Ledger(challenge.ledger.folder))
            writers[0].close("birds")
        return real(*arguments)

    monkeypatch.setattr(auditing, "audit", interrupted)
    verdict = verify(challenge.ledger.folder)
    writers[0].disconnect()
    assert (outcome(verdict), verdict.benchmarks[0].leaderboard.phase) == ("pass", "closed")
