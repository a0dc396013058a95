import errno
import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pyrage
import pytest

from evalledger.ledger.system.encryption import encrypt
from evalledger.ledger.system.files import new_output, staging, sweep
from evalledger.schemas.errors import BadInput

needs_strace = pytest.mark.skipif(shutil.which("strace") is None, reason="strace is not installed")

WRITER = """
import sys
from evalledger.ledger.api import Ledger

with Ledger() as ledger:
    print("ready", flush=True)
    sys.stdin.read()
    for n in range(10):
        if n == 5:
            print(ledger.rotate_key().entry, "rotate")
        submitted = ledger.commit_failure("b", name=f"{sys.argv[1]}-{n}", reason="it ran out of time")
        print(submitted.entry, submitted.name)
"""


def harness(*arguments, before="", module="crashes"):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    command = [sys.executable, "-c", f"{before}\nfrom support.{module} import main\nmain()", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@needs_strace
def test_a_seeded_share_of_the_crash_points_and_the_order_of_all_syncs():
    done = harness("--sample=40", "--seed=1")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "survived 40 of 40" in done.stdout


@needs_strace
def test_a_seeded_share_of_a_participants_crash_points():
    done = harness("--sample=12", "--seed=1", module="participant_crashes")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "survived 12 of 12" in done.stdout


@needs_strace
def test_a_seeded_share_of_the_crash_points_of_a_witness():
    done = harness("--sample=30", "--seed=1", module="witness_crashes")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "survived 30 of 30" in done.stdout


@needs_strace
def test_the_harness_notices_a_witness_that_answers_despite_a_failed_write():
    careless = """
from contextlib import suppress
from evalledger.ledger.witness.state import WitnessState
def replace(*arguments, store=WitnessState.replace):
    with suppress(Exception):
        store(*arguments)
    return True
WitnessState.replace = replace
"""
    done = harness("--sample=30", "--seed=1", before=careless, module="witness_crashes")
    assert "a cosigned checkpoint is forgotten" in done.stdout
    assert done.returncode == 1


@needs_strace
def test_the_harness_notices_a_site_that_is_written_in_place():
    careless = """
from evalledger.ledger.present.pages import destinations
destinations.write_durably = lambda path, data, batch: path.write_bytes(data)
"""
    done = harness("--sample=15", "--seed=1", "site-refresh", before=careless)
    assert "a file of the site is torn" in done.stdout
    assert done.returncode == 1


@needs_strace
def test_the_harness_notices_a_salt_that_is_not_kept():
    careless = "from evalledger.ledger.store.shelves import Shelf\nShelf.put_openings = lambda *_: None"
    done = harness("--sample=0", before=careless, module="participant_crashes")
    assert done.returncode == 1
    assert "material-missing" in done.stdout + done.stderr


@needs_strace
def test_the_harness_notices_missing_syncs():
    careless = "import os\nos.fsync = lambda _: None"
    done = harness("--sample=0", "publish", before=careless)
    assert "artifacts is not synced before the entry" in done.stdout
    assert "is not synced before it is named" in done.stdout
    assert done.returncode == 1


def test_eight_processes_lose_nothing(cli, sealed):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, f"w{n}"], **pipes) for n in range(8)]
    assert [writer.stdout.readline() for writer in writers] == ["ready\n"] * 8
    for writer in writers:
        writer.stdin.close()
    acknowledged = dict(line.split() for writer in writers for line in writer.stdout)
    assert [writer.wait() for writer in writers] == [0] * 8
    entries = cli("log", "--json").json["entries"][4:]
    assert len(entries) == 88
    assert acknowledged == {str(entry["index"]): entry["body"].get("name", entry["kind"]) for entry in entries}
    cli("reveal", "b", "--yes")
    cli("verify")


@pytest.mark.skipif(os.name != "posix", reason="elsewhere only what is a day old is swept")
def test_a_sweep_takes_only_what_nobody_is_working_on():
    Path(".partial-0123456789abcdef").touch()
    Path(".partial-notes").touch()
    with staging(Path()) as file, staging(Path(), folder=True) as folder:
        sweep(Path())
        assert set(Path().iterdir()) == {file, folder, Path(".partial-notes")}


def test_an_output_that_appears_meanwhile_is_not_overwritten():
    with pytest.raises(BadInput, match="never overwritten"), new_output(Path("out")):
        Path("out").write_text("theirs")
    assert (os.listdir(), Path("out").read_text()) == (["out"], "theirs")


def test_a_full_disk_while_encrypting_is_reported_as_one():
    class Full(io.BytesIO):
        def write(self, _):
            raise OSError(errno.ENOSPC, "full")

    with pytest.raises(OSError, match="full") as raised:
        encrypt(io.BytesIO(b"short"), Full(), pyrage.x25519.Identity.generate().to_public())
    assert raised.value.errno == errno.ENOSPC
