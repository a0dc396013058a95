"""Running a command in a fork of this process with strace attached, and reading the trace. Linux only."""

import argparse
import ctypes
import importlib
import io
import mmap
import os
import pickle
import random
import re
import subprocess
import sys
import traceback
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import NamedTuple

from evalledger.ledger.cli.app import main

WRITES, SYNCS = ("write", "pwrite64", "ftruncate"), ("fsync", "fdatasync")
NAMINGS = ("rename", "renameat", "renameat2", "link", "linkat")
MKDIRS, UNLINKS = ("mkdir", "mkdirat"), ("unlink", "unlinkat")
_TRACED = ",".join(f"?{name}" for name in (*WRITES, *SYNCS, *NAMINGS, *MKDIRS, *UNLINKS))
# A full disk stays full, for that kind of call. The other error comes once.
FAULTS = {"kill": "signal=KILL:when={}", "EIO": "error=EIO:when={}", "ENOSPC": "error=ENOSPC:when={}+"}
_PR_SET_PTRACER = 0x59616D61


class Call(NamedTuple):
    name: str
    number: int  # among the calls of this name, from 1
    paths: list[Path]
    succeeded: bool


class Point(NamedTuple):
    scenario: str
    call: str
    number: int
    fault: str


def run(*words):
    """The exit status and the output of `ledger`, in this process."""
    said = io.StringIO()
    with redirect_stdout(said), redirect_stderr(said):
        try:
            main([str(word) for word in words])
        except SystemExit as stop:
            return stop.code or 0, said.getvalue()
        except BaseException:
            return None, traceback.format_exc()


def enter(folder):
    os.chdir(folder)
    os.environ["LEDGER_HOME"] = str(folder / "home")


def forked(work, folder, *, trace=None, inject=None):
    """What `work()` returns in a child that works in `folder`, or None if it is killed.

    The answer comes back through memory, which no injected fault can touch.
    """
    answer, (wait, go) = mmap.mmap(-1, 1 << 20), os.pipe()
    if not (child := os.fork()):
        try:
            ctypes.CDLL(None).prctl(_PR_SET_PTRACER, os.getppid(), 0, 0, 0)  # strace is a sibling, not the parent
            enter(folder)
            os.close(go)
            os.read(wait, 1)
            answer.write(pickle.dumps(work()))
        except BaseException:
            traceback.print_exc(file=sys.__stderr__)
        finally:
            os._exit(0)
    os.close(wait)
    tracer = trace and _attach(child, trace, inject)
    os.close(go)
    status = os.waitpid(child, 0)[1]
    if tracer:
        tracer.communicate()
    return None if os.WIFSIGNALED(status) else pickle.loads(answer)


def warming(work, folder, trace=None):
    """As `forked`. What the child imported is then imported here, so that later forks start warm."""
    answer, modules = forked(lambda: (work(), list(sys.modules)), folder, trace=trace)
    for module in modules:
        if module not in sys.modules:
            with suppress(ImportError):
                importlib.import_module(module)
    return answer


def disturbed(work, folder, point):
    """What `forked` returns with this fault, and whether the fault came to pass."""
    trace, inject = folder.with_suffix(".trace"), f"{point.call}:{FAULTS[point.fault].format(point.number)}"
    outcome = forked(work, folder, trace=trace, inject=inject)
    injected = outcome is None if point.fault == "kill" else outcome is not None and "(INJECTED)" in trace.read_text()
    return outcome, injected


def points_among(calls, scenario):
    return [
        Point(scenario, call.name, call.number, fault)
        for call in calls
        for fault in FAULTS
        if (fault, call.name in UNLINKS) != ("ENOSPC", True)
    ]


def sampling_parser(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sample", type=int, help="try only this many points")
    parser.add_argument("--seed", type=int, default=0)
    return parser


def points_to_try(points, faults, options):
    """Announces them, after the `faults` in the order of syncs."""
    if options.sample is not None:
        points = random.Random(options.seed).sample(points, min(options.sample, len(points)))
    print(*faults, f"{len(faults)} faults in the order of syncs; trying {len(points)} points", sep="\n", flush=True)
    return points


def conclude(survived, points, faults):
    print(f"survived {survived} of {len(points)} crash points")
    sys.exit(bool(faults) or survived < len(points))


def calls_in(trace, folder):
    """The calls on files under `folder`."""
    numbers, calls = Counter(), []
    for name, arguments, result in re.findall(r"^(\w+)\((.*)\) += (\S+)", trace.read_text(), re.MULTILINE):
        numbers[name] += 1
        if name in WRITES + SYNCS:
            paths = [Path(re.match(r"\d+<([^>]*)>", arguments)[1])]
        else:
            named = re.findall(r'(?:<([^>]*)>, )?"([^"]*)"', arguments)
            paths = [folder / base / path for base, path in named]
        if paths[-1].is_relative_to(folder):
            calls.append(Call(name, numbers[name], paths, result != "-1"))
    return calls


def sync_faults(calls):
    """What a power cut could undo out of turn. The order is: files, their folder, the entry, the pin, the exit."""
    unsynced, faults = set(), []

    def require_synced(before, chosen):
        faults.extend(f"{path} is not synced before {before}" for path in sorted(unsynced) if chosen(path))

    for name, _, (*source, path), _ in (call for call in calls if call.succeeded):
        if name in SYNCS:
            unsynced.discard(path)
        elif name in UNLINKS:
            unsynced.discard(path)
            if path.name == "ledger.db-wal":
                require_synced("its WAL goes", lambda each: each.name == "ledger.db")
        elif name in NAMINGS:
            require_synced(f"it is named {path.name}", lambda each, old=source[0]: each.is_relative_to(old))
            if path.parent.name == "openings":
                require_synced("its opening", lambda each, shelf=path.parents[1]: each == shelf / "artifacts")
            if path.name == "ledger.db":
                require_synced("the database appears", lambda _: True)
            unsynced.add(path.parent)
        elif name in MKDIRS:
            if not path.name.startswith(".partial-"):
                unsynced.add(path.parent)
        elif not path.name.endswith("-shm") and not path.name.startswith("#"):  # never meant to last
            if path.name == "ledger.db-wal":
                require_synced("the entry", lambda each: ".db" not in each.name)
            if path.parent.name == "pins":
                require_synced("the pin", lambda each: each.name.startswith("ledger.db"))
            unsynced.add(path)
    require_synced("the command ends", lambda _: True)
    return list(dict.fromkeys(faults))


def _attach(pid, trace, inject):
    command = ["strace", "-y", "-s0", "-o", trace, f"-etrace={_TRACED}", *([f"-einject={inject}"] if inject else [])]
    tracer = subprocess.Popen([*command, f"-p{pid}"], stderr=subprocess.PIPE, text=True)
    if "attached" not in (line := tracer.stderr.readline()):
        os.kill(pid, 9)
        raise RuntimeError(f"strace cannot attach: {line}")
    return tracer
