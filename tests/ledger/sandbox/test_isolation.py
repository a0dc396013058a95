import os
import platform
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from evalledger.ledger.sandbox.bubblewrap import find_bubblewrap
from evalledger.ledger.sandbox.runtime import Mounts, Runtime
from evalledger.ledger.sandbox.syscalls import ARCHITECTURES, DENIED
from evalledger.schemas.errors import Refused


def test_the_calling_convention(bench):
    (bench.code / "helper.py").write_text("VALUE = 5")
    seen = bench.ask("""
        import helper
        config = json.loads(Path(os.environ["LEDGER_CONFIG"]).read_text())
        answer([readable(inputs), checkpoint.name, checkpoint.read_text(), config, os.environ["LEDGER_SEED"],
                helper.VALUE, sorted(os.listdir()), sys.argv[1:], sys.prefix])
    """)
    files = ["helper.py", "main.py"]
    assert seen == [{"x.txt": "features"}, "weights.bin", "weights", {"k": 3}, "7", 5, files, [], sys.prefix]


def test_only_the_output_and_scratch_folders_are_writable(bench):
    (bench.inputs / "large").write_bytes(bytes(5 << 20))
    writable = bench.ask("""
        places = [inputs, ".", checkpoint.parent, "/", "/sandbox", "/dev", "/tmp", "/dev/shm", output]
        answer([str(place) for place in places if attempt(lambda: Path(place, "new").write_text("x"))]
               + [place for place in ("/usr", sys.prefix, "/proc") if not os.statvfs(place).f_flag & os.ST_RDONLY])
    """)
    assert writable == ["/tmp", "/dev/shm", "/sandbox/output"]


def test_nothing_is_inherited(bench, monkeypatch, tmp_path):
    monkeypatch.setenv("API_TOKEN", "hunter2")
    with open(tmp_path / "held-open", "w") as held:
        os.set_inheritable(held.fileno(), True)
        seen = bench.ask("""
            pids = sorted(name for name in os.listdir("/proc") if name.isdigit())
            status = dict(line.split(":\\t") for line in open("/proc/self/status").read().splitlines())
            answer({
                "pids": pids,
                "environments": str([attempt(Path(f"/proc/{pid}/environ").read_bytes) for pid in pids]),
                "descriptors": [number for number in range(256) if attempt(lambda: os.fstat(number))],
                "stdin": sys.stdin.read(),
                "terminal": attempt(lambda: os.open("/dev/tty", os.O_RDONLY)),
                "privileges": [int(status[name], 16) for name in ("CapEff", "CapPrm", "CapBnd", "NoNewPrivs")],
            })
        """)
    environments = seen.pop("environments")
    assert "LEDGER_OUTPUT" in environments
    assert "hunter2" not in environments
    expected = {"pids": ["1", "2"], "descriptors": [0, 1, 2], "stdin": "", "terminal": None}
    assert seen == expected | {"privileges": [0, 0, 0, 1]}


def test_a_listener_on_loopback_is_out_of_reach(bench):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        seen = bench.ask(f"""
            import socket
            answer([bool(attempt(lambda: socket.create_connection({address}, 2))), socket.if_nameindex()])
        """)
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
        socket.create_connection(address).close()
    assert seen[0] is False
    assert [1, "lo"] in seen[1]


@pytest.mark.parametrize("padding", [0, 5 << 20], ids=["copied", "mounted"])
def test_a_socket_among_the_inputs_is_out_of_reach(bench, padding):
    (bench.inputs / "padding").write_bytes(bytes(padding))
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("inputs/door")
        listener.listen()
        assert bench.ask("""
            import socket
            answer(socket.socket(socket.AF_UNIX).connect_ex(str(inputs / "door")))
        """)


def test_namespaces_and_filtered_calls_are_denied(bench):
    numbers = {name: both[ARCHITECTURES[platform.machine()][1]] for name, both in DENIED.items()}
    seen = bench.ask(f"""
        import ctypes, errno, socket
        libc = ctypes.CDLL(None, use_errno=True)
        def error(number):
            libc.syscall(number, -1, -1, -1, -1, -1, -1)
            return ctypes.get_errno()
        answer([[name for name, number in {numbers}.items() if error(number) != errno.ENOSYS],
                libc.unshare(0x10000000), bool(attempt(lambda: socket.socket(40)))])
    """)
    assert seen == [[], -1, False]


def test_worker_pools_work(bench):
    assert bench.ask("""
        import multiprocessing
        with multiprocessing.get_context("fork").Pool(2) as pool:
            answer(pool.map(abs, [-1, -2]))
    """) == [1, 2]


def processes_named(marker):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            found += [path] if marker.encode() in path.read_bytes() else []
        except OSError:
            continue
    return found


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_daemon_is_dead_before_the_output_is_read(bench):
    marker = f"daemon-{os.urandom(8).hex()}"
    bench.ask(f"""
        import subprocess
        subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)", "{marker}"], start_new_session=True)
        answer(1)
    """)
    assert not processes_named(marker)


def test_the_script_dies_with_its_parent(bench, tmp_path):
    marker = f"orphan-{os.urandom(8).hex()}"
    (bench.code / "main.py").write_text(
        f"import os, sys; os.execv(sys.executable, [sys.executable, '-c', 'import time; time.sleep(60)', '{marker}'])"
    )
    program = f"""
from pathlib import Path
from evalledger.ledger.sandbox import bubblewrap, limits, model
from evalledger.ledger.sandbox import hidden_files as hiding
from evalledger.ledger.sandbox.runtime import Mounts, Runtime
with model.staged(Path("code"), "main.py", Path("weights.bin"), Path("inputs"), hiding.Secrets()) as staged:
    staged.run(bubblewrap.find_bubblewrap(), {bench.runtime!r}, limits.Limits(), config=b"1")
"""
    with subprocess.Popen([sys.executable, "-c", program], env=os.environ | {"TMPDIR": str(tmp_path)}) as parent:
        try:
            wait_for(lambda: processes_named(marker))
        finally:
            parent.kill()
    wait_for(lambda: not processes_named(marker))


def fake_bwrap(folder, version):
    program = folder / "bwrap"
    program.write_text(
        f'#!/bin/sh\n[ "$1" = --version ] && echo bubblewrap {version} && exit\n'
        "echo 'bwrap: No permissions to create new namespace' >&2\nexit 1\n"
    )
    program.chmod(0o755)


@pytest.mark.parametrize(
    ("version", "message"), [(None, "not on PATH"), ("0.6.1", "too old"), ("0.11.0", "No permissions")]
)
def test_without_a_sandbox_the_run_is_refused(bench, tmp_path, monkeypatch, version, message):
    if version:
        fake_bwrap(tmp_path, version)
    monkeypatch.setenv("PATH", str(tmp_path))

    def run():
        bench.bubblewrap = find_bubblewrap()
        bench.run(f"Path({str(tmp_path / 'ran')!r}).touch()")

    with pytest.raises(Refused, match=message) as refusal:
        run()
    assert refusal.value.code == "no-sandbox"
    assert not (tmp_path / "ran").exists()


def test_other_systems_are_refused(monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    with pytest.raises(Refused, match="not 64-bit Linux"):
        find_bubblewrap()


def test_an_interpreter_that_cannot_start_is_not_the_scripts_failure(bench):
    bench.runtime = Runtime(bench.runtime.python, Mounts())
    with pytest.raises(Refused, match="no sandbox"):
        bench.run("answer(1)")
