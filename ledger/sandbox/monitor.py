"""Measure a sandbox's memory, processes and output from outside, through its /proc and writable folders."""

import os
import re
import time
from typing import NamedTuple

from evalledger.ledger.sandbox.limits import Failure, Limits
from evalledger.schemas.errors import Refused

SECONDS_TO_DIE = 60
# What the kernel reckons that an inode of a tmpfs costs.
_INODE_BYTES = 1024
_FIELD = re.compile(rb"^(\w+):\s+(\d+)", re.MULTILINE)


class Handles(NamedTuple):
    """Open folders of the sandbox. They keep its file systems alive after its processes are gone."""

    proc: int
    output: int
    tmp: int
    shm: int


def exceeded(handles: Handles, limits: Limits) -> Failure | None:
    """The limit that the sandbox is over at this moment, if any."""
    output = os.fstatvfs(handles.output)
    if output.f_bfree == 0:
        return Failure.OUTPUT_SIZE
    if output.f_files - output.f_ffree - 1 > limits.output_files:
        return Failure.OUTPUT_FILES
    # Process 1 is bubblewrap's.
    pids = [name for name in os.listdir(handles.proc) if name.isdigit() and name != "1"]
    if len(pids) > limits.processes:
        return Failure.PROCESSES
    tasks = dict(_live_task(handles.proc, pid) for pid in pids)
    if sum(status.get(b"Threads", 0) for status in tasks.values()) > limits.processes:
        return Failure.PROCESSES
    room = limits.memory_bytes - _stored_bytes(handles.tmp) - _stored_bytes(handles.shm)
    # The quick figure counts a page once for each forked worker that shares it, so it can only overestimate.
    if sum(map(_resident_bytes, tasks.values())) > room and (
        sum(_proportional_bytes(handles.proc, task, status) for task, status in tasks.items()) > room
    ):
        return Failure.MEMORY
    return None


def wait_until_empty(handles: Handles) -> None:
    """Wait until every process has ended. The kernel lets process 1 of a namespace end only after the others."""
    deadline = time.monotonic() + SECONDS_TO_DIE
    while (status := _read(handles.proc, "1/status")) and b"\nState:\tZ" not in status:
        if time.monotonic() > deadline:
            raise Refused("sandbox-stuck", "the script's processes were killed but have not ended; nothing was read")
        time.sleep(0.002)


def _live_task(proc: int, pid: str) -> tuple[str, dict[bytes, int]]:
    """A process's id and status, or a live thread's: once the main thread ends, only those show its memory."""
    status = _fields(proc, f"{pid}/status")
    if b"RssAnon" not in status and status.get(b"Threads", 0) > 1:
        for thread in _threads(proc, pid):
            if b"RssAnon" in (other := _fields(proc, f"{thread}/status")):
                return thread, other
    return pid, status


def _threads(proc: int, pid: str) -> list[str]:
    try:
        return os.listdir(f"/proc/self/fd/{proc}/{pid}/task")
    except FileNotFoundError, ProcessLookupError:
        return []


def _resident_bytes(status: dict[bytes, int]) -> int:
    return 1024 * sum(status.get(name, 0) for name in (b"RssAnon", b"RssShmem", b"VmSwap", b"VmPTE"))


def _proportional_bytes(proc: int, task: str, status: dict[bytes, int]) -> int:
    shares = _fields(proc, f"{task}/smaps_rollup")
    if b"Pss_Anon" not in shares:
        # Read again, because a worker that has just ended has given its share to the others.
        return _resident_bytes(_fields(proc, f"{task}/status"))
    return 1024 * (shares[b"Pss_Anon"] + shares[b"Pss_Shmem"] + shares[b"SwapPss"] + status.get(b"VmPTE", 0))


def _stored_bytes(folder: int) -> int:
    usage = os.fstatvfs(folder)
    return (usage.f_blocks - usage.f_bfree) * usage.f_frsize + (usage.f_files - usage.f_ffree) * _INODE_BYTES


def _fields(proc: int, path: str) -> dict[bytes, int]:
    return {name: int(value) for name, value in _FIELD.findall(_read(proc, path))}


def _read(proc: int, path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0, opener=lambda name, flags: os.open(name, flags, dir_fd=proc)) as stream:
            return stream.read()
    except FileNotFoundError, ProcessLookupError, PermissionError:
        return b""
