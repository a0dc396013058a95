"""Start the sandbox, supervise its script and collect the output."""

import os
import platform
import selectors
import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from evalledger.ledger.sandbox.bubblewrap import CODE, OUTPUT, Bubblewrap, options, unavailable
from evalledger.ledger.sandbox.collect import collect
from evalledger.ledger.sandbox.limits import Failure, Limits
from evalledger.ledger.sandbox.monitor import Handles, exceeded, wait_until_empty
from evalledger.ledger.sandbox.runtime import Mounts
from evalledger.ledger.sandbox.syscalls import seccomp_filter

SECONDS_TO_START = 60
POLL_SECONDS = 0.02
# The kernel's cap stands a little above the limit, so that passing the limit is seen and named.
_SPARE_PROCESSES = 16
_WATCHED = ("/proc", OUTPUT, "/tmp", "/dev/shm")


@dataclass(frozen=True, kw_only=True)
class Job:
    """Paths are those inside the sandbox."""

    python: str
    script: str
    environment: Mapping[str, str]
    mounts: Sequence[Mounts]
    limits: Limits


@dataclass(frozen=True, kw_only=True)
class Outcome:
    failure: Failure | None
    output: Path | None
    """A folder of regular files, unless the run failed."""
    exit_status: int | None
    """128 + n for signal n. None if the script was stopped at a limit."""
    milliseconds: int
    log: str
    """The end of what the script printed. It is the script's own text, and must stay off the record."""


class _Log:
    """The last `size` bytes that the script printed."""

    def __init__(self, pipe: int, size: int) -> None:
        self._pipe, self._size, self._tail = pipe, size, b""
        os.set_blocking(pipe, False)

    def read(self) -> bool:
        """Read one chunk of the pipe. False if there was none."""
        try:
            data = os.read(self._pipe, 1 << 16)
        except BlockingIOError:
            return False
        self._tail = (self._tail + data)[-self._size :]
        return bool(data)

    def finish(self) -> str:
        while self.read():
            pass
        return self._tail.decode(errors="replace")


def run_job(bubblewrap: Bubblewrap, job: Job, scratch: Path) -> Outcome:
    """Raises `Refused` if the sandbox does not start. `scratch` is a folder for this run alone."""
    with ExitStack() as stack:
        process, channel = _start(bubblewrap, job, scratch, stack)
        assert process.stdout is not None
        log = _Log(process.stdout.fileno(), job.limits.log_bytes)
        descriptors: list[int] = []
        with suppress(TimeoutError, ConnectionError):
            descriptors = socket.recv_fds(channel, 1, len(_WATCHED), socket.MSG_CMSG_CLOEXEC)[1]
        for descriptor in descriptors:
            stack.callback(os.close, descriptor)
        if len(descriptors) != len(_WATCHED):
            process.kill()
            process.wait()
            raise unavailable(log.finish().strip() or "bubblewrap did not start the interpreter")
        handles = Handles(*descriptors)

        started = time.monotonic()
        channel.sendall(b".")
        channel.close()
        failure = _supervise(process, log, handles, job.limits, started + job.limits.seconds)
        milliseconds = round(1000 * (time.monotonic() - started))
        exit_status = None if failure else process.returncode
        process.kill()
        process.wait()
        wait_until_empty(handles)

        failure = failure or exceeded(handles, job.limits) or (Failure.CRASH if exit_status else None)
        failure = failure or collect(handles.output, scratch / "output", job.limits)
        output = None if failure else scratch / "output"
        return Outcome(
            failure=failure, output=output, exit_status=exit_status, milliseconds=milliseconds, log=log.finish()
        )


def _start(
    bubblewrap: Bubblewrap, job: Job, scratch: Path, stack: ExitStack
) -> tuple[subprocess.Popen[bytes], socket.socket]:
    words = [*options(job.mounts, job.environment, job.limits, scratch / "blanks"), "--chdir", CODE]
    launcher = Path(__file__).with_name("launcher.py").read_text("utf-8")
    command = [job.python, "-I", "-S", "-c", launcher, str(job.limits.processes + _SPARE_PROCESSES), job.script]
    ours, theirs = socket.socketpair()
    stack.enter_context(ours).settimeout(SECONDS_TO_START)
    with theirs, tempfile.TemporaryFile(dir=scratch) as arguments, tempfile.TemporaryFile(dir=scratch) as rules:
        arguments.write(b"".join(os.fsencode(word) + b"\0" for word in words))
        rules.write(seccomp_filter(platform.machine()))
        arguments.seek(0)
        rules.seek(0)
        files = ["--args", str(arguments.fileno()), "--seccomp", str(rules.fileno())]
        process = subprocess.Popen(
            [bubblewrap.program, *files, "--", *command, *_WATCHED],
            stdin=theirs.fileno(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=(arguments.fileno(), rules.fileno()),
            # bubblewrap stays in the sandbox as process 1, where its own environment could be read.
            env={},
            start_new_session=True,
        )
    stack.enter_context(process)
    stack.callback(process.kill)
    return process, ours


def _supervise(
    process: subprocess.Popen[bytes], log: _Log, handles: Handles, limits: Limits, deadline: float
) -> Failure | None:
    """Wait for the script to end, or to pass a limit."""
    assert process.stdout is not None
    next_poll = 0.0
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ)
        while process.poll() is None:
            if time.monotonic() > deadline:
                return Failure.TIME
            if time.monotonic() >= next_poll:
                if failure := exceeded(handles, limits):
                    return failure
                next_poll = time.monotonic() + POLL_SECONDS
            if selector.select(POLL_SECONDS) and not log.read():
                selector.unregister(process.stdout)
    return None
