"""Find bubblewrap, and build its command-line options."""

import mmap
import platform
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from evalledger.ledger.sandbox.limits import Limits
from evalledger.ledger.sandbox.runtime import Mounts
from evalledger.ledger.sandbox.syscalls import ARCHITECTURES
from evalledger.schemas.errors import Refused

OLDEST = (0, 8)  # the first with --disable-userns
CODE = "/sandbox/code"
OUTPUT = "/sandbox/output"

_ISOLATION = (
    # `--unshare-all` alone would go on without a user namespace.
    *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"),
    *("--uid", "65534", "--gid", "65534", "--hostname", "sandbox"),
    *("--die-with-parent", "--new-session", "--clearenv"),
)


class Bubblewrap(NamedTuple):
    program: str
    version: str
    """As it names itself: `bubblewrap 0.11.0`."""


def unavailable(why: str) -> Refused:
    return Refused(
        "no-sandbox",
        f"no sandbox is available: {why}",
        "Nothing was run or recorded. It takes Linux, bubblewrap 0.8 or later (`apt install bubblewrap`), "
        "and user namespaces that your account may create.",
    )


def find_bubblewrap() -> Bubblewrap:
    if platform.system() != "Linux" or platform.machine() not in ARCHITECTURES or sys.maxsize < 1 << 32:
        raise unavailable(f"this is not 64-bit Linux on {' or '.join(ARCHITECTURES)}")
    program = shutil.which("bwrap")
    if program is None:
        raise unavailable("bwrap is not on PATH")
    answer = subprocess.run([program, "--version"], capture_output=True, text=True, errors="replace").stdout
    version = re.match(r"bubblewrap (\d+)\.(\d+)[.\d]*", answer)
    if version is None or (int(version[1]), int(version[2])) < OLDEST:
        raise unavailable(f"{program} is too old, or is not bubblewrap")
    return Bubblewrap(program, version[0])


def options(mounts: Sequence[Mounts], environment: Mapping[str, str], limits: Limits, blanks: Path) -> Iterator[str]:
    """`blanks` is a new folder, for the empty things that masks are made of."""
    (blanks / "folder").mkdir(parents=True)
    (blanks / "file").touch(0)
    yield from _ISOLATION
    for name, value in environment.items():
        yield from ("--setenv", name, value)
    yield from ("--proc", "/proc", "--dev", "/dev")
    # Every file may waste most of a page, so output that is within its limits never fills the folder.
    output_size = limits.output_bytes + (limits.output_files + 1) * mmap.PAGESIZE
    for folder, size in (("/tmp", limits.memory_bytes), ("/dev/shm", limits.memory_bytes), (OUTPUT, output_size)):
        yield from ("--size", str(size), "--tmpfs", folder)
    for part in mounts:
        for inside, source in part.binds.items():
            yield from ("--ro-bind", source, inside)
        for inside, target in part.links.items():
            yield from ("--symlink", target, inside)
        for inside, is_folder in part.masks.items():
            yield from ("--ro-bind", str(blanks / ("folder" if is_folder else "file")), inside)
    # bubblewrap's root and /dev are file systems in memory with no limit of ours.
    for folder in ("/proc", "/dev", "/"):
        yield from ("--remount-ro", folder)
