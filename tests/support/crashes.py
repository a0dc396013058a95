"""Kill each of the operator's writing commands, and fail its I/O, at every write, sync, rename, link, mkdir and unlink.

All points:  PYTHONPATH=tests python -m support.crashes
Some:        PYTHONPATH=tests python -m support.crashes --sample 100 --seed 1 [SCENARIO]...
"""

import gc
import os
import shlex
import shutil
import sys
import tempfile
from collections import Counter
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from multiprocessing import get_context
from pathlib import Path

from evalledger.ledger import verify
from evalledger.ledger.actions import run_model as running
from evalledger.ledger.api import Ledger
from evalledger.ledger.present.pages import static
from evalledger.ledger.sandbox.hidden_files import Secrets
from support.crash_scenarios import SCENARIOS, write_inputs
from support.tracing import (
    calls_in,
    conclude,
    disturbed,
    enter,
    forked,
    points_among,
    points_to_try,
    run,
    sampling_parser,
    sync_faults,
    warming,
)

BATCH = 20


class SameThread(Executor):
    def __init__(self, _workers):
        pass

    def submit(self, work, *arguments):
        (done := Future()).set_result(work(*arguments))
        return done


def prepare(root, names):
    """Run each scenario once undisturbed. Returns every crash point, and the faults in the order of syncs."""
    write_inputs(root / "None")
    points, faults = [], []
    needed = set(names)
    for name in reversed(SCENARIOS):
        needed |= {SCENARIOS[name].after} if name in needed else set()
    for name, scenario in SCENARIOS.items():
        if name not in needed:
            continue
        folder, trace = shutil.copytree(root / str(scenario.after), root / name), root / f"{name}.trace"
        status, said = warming(partial(_command, scenario), folder, trace)
        assert status == 0, f"{name}: {said}"
        if name in names:
            calls = calls_in(trace, folder)
            faults += [f"{name}: {fault}" for fault in sync_faults([c for c in calls if not _is_scratch(c, folder)])]
            points += points_among(calls, name)
    return points, faults


def crash(root, points):
    """What went wrong at each point, or None. One child judges them all, which saves a fork for each."""
    with tempfile.TemporaryDirectory(dir=root) as scratch:
        crashed = [_crash(root, point, Path(scratch, str(n))) for n, point in enumerate(points)]
        return forked(lambda: [_judge(root, *each) for each in crashed], root)


def _crash(root, point, folder):
    scenario = SCENARIOS[point.scenario]
    shutil.copytree(root / str(scenario.after), folder)
    return point.scenario, folder, *disturbed(partial(_command, scenario), folder, point)


def _is_scratch(call, folder):
    return call.paths[-1].is_relative_to(folder / "tmp")


def _command(scenario):
    tempfile.tempdir = os.path.abspath("tmp")  # so that scratch files meet the faults too
    return run(*shlex.split(scenario.command))


def _judge(root, name, folder, outcome, injected):
    enter(folder)
    scenario = SCENARIOS[name]
    before, goal = (_undisturbed_log(root / str(each) / scenario.folder) for each in (scenario.after, name))
    try:
        assert injected, "the fault was not injected"
        log = _require_sound(scenario)
        sites = [_site_in(root / str(each)) for each in (scenario.after, name)]
        _require_whole_site(*sites)
        assert log[: len(before)] == before, "an acknowledged entry is lost"
        if outcome is not None:
            status, said = outcome
            assert status is not None, "traceback"
            assert status == 0 or "recorded" in said or log == before, "the error hides that entries were recorded"
            if status == 0:
                _require_done(scenario, goal)
        status, said = _command(scenario)
        assert status == 0 or "already" in said, f"the second run failed: {said}"
        _require_sound(scenario)
        _require_done(scenario, goal)
        assert _site_in(folder) == sites[1], "the site is unfinished"
        assert not list(Path().rglob(".partial-*")), "a partial file is left"
        assert len(list(Path(scenario.folder).glob("private/keys/*"))) == 1 or name != "key-rotate", (
            "an old key is left"
        )
    except Exception as error:
        return f"{error!r}; the command gave {outcome}"
    return None


def _require_sound(scenario):
    """With the vault at hand, the audit opens every commitment. With the pin, it notices a roll-back."""
    if log := _log(Path(scenario.folder)):
        verdict = verify(scenario.folder)
        assert verdict.status == "pass", verdict.findings
    if scenario.output == "backup" and os.path.exists("backup"):
        with tempfile.TemporaryDirectory(dir=".") as scratch:
            status, said = run("restore", "backup", "--identity", "auditor.key", "--ledger", Path(scratch, "ledger"))
        assert status == 0, said
    elif scenario.output and os.path.isfile(scenario.output):
        assert verify(scenario.output, identity="auditor.key").status == "pass", "the output is not whole"
    return log


def _require_whole_site(old, new):
    found = _site_in(Path())
    assert found.keys() >= old.keys(), "a file of the site is lost"
    assert all(data in (old.get(path), new[path]) for path, data in found.items()), "a file of the site is torn"
    assert found == new or found.get("checkpoint") == old.get("checkpoint"), "the checkpoint is ahead of its site"


def _site_in(folder):
    files = (path for path in (folder / "site").rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder / "site").as_posix(): path.read_bytes() for path in files}


def _require_done(scenario, goal):
    kinds, wanted = ([kind for kind, _ in log] for log in (_log(Path(scenario.folder)), goal))
    assert kinds == wanted or (scenario.repeats and kinds == wanted + wanted[-1:]), f"the log holds {kinds}"
    assert scenario.output is None or os.path.exists(scenario.output), "there is no output"
    with Ledger(scenario.folder) as ledger:
        for state in (ledger.store.state(each.rules.id) for each in ledger.store.states()):
            shown = {path.stem for path in ledger.store.public.parts()[1].iterdir()}
            # A public benchmark's files go out before their entry, so a failed attempt may leave some over.
            assert shown >= set(state.openable()) if state.is_public else not shown, "the public shelf is wrong"
        bodies = (entry.body for _, entry in ledger.store.database.entries())
        assert not any(getattr(body, "failure", None) for body in bodies), "a model is blamed for the host's fault"
        assert ledger.store.keyring.path(ledger.store.keys[-1]).exists(), "the key is lost"


def _log(folder):
    if not (folder / "ledger.db").exists():
        return []
    with tempfile.TemporaryDirectory(dir=".") as scratch:  # reading in place would tidy up before the product has to
        for file in ("ledger.db", "ledger.db-wal"):
            with suppress(FileNotFoundError):
                shutil.copy(folder / file, scratch)
        with Ledger(scratch) as ledger:
            return [(entry.body.kind, entry.leaf) for _, entry in ledger.store.database.entries()]


_undisturbed_log = cache(_log)


def main():
    possible = [name for name in SCENARIOS if name != "run" or shutil.which("bwrap")]
    parser = sampling_parser(__doc__)
    parser.add_argument("scenarios", nargs="*", default=possible, help=f"some of: {' '.join(SCENARIOS)}")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    if unknown := set(options.scenarios) - set(SCENARIOS):
        parser.error(f"no such scenario: {' '.join(sorted(unknown))}")
    os.cpu_count = lambda: 1  # strace counts calls thread by thread, so all writing stays on one
    static.ThreadPoolExecutor = SameThread
    runtime = running.survey_runtime(None, Secrets())  # it only reads, and takes seconds under strace
    running.survey_runtime = lambda *_: runtime
    sys.dont_write_bytecode = True
    os.environ.pop("LEDGER_DIR", None)
    os.environ.update(LEDGER_PASSPHRASE="correct horse", LEDGER_NEW_PASSPHRASE="correct horse")
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as scratch:
        root = Path(scratch).resolve()
        points, faults = prepare(root, options.scenarios)
        points = points_to_try(points, faults, options)
        survived = Counter()
        gc.freeze()
        with ProcessPoolExecutor(options.jobs, get_context("fork")) as pool:
            batches = [points[start : start + BATCH] for start in range(0, len(points), BATCH)]
            for point, fault in zip(points, chain.from_iterable(pool.map(partial(crash, root), batches)), strict=True):
                survived[point.scenario] += fault is None
                if fault:
                    print(*point, fault, flush=True)
    print(*(f"{name}: {count}" for name, count in survived.items()), sep=", ")
    conclude(survived.total(), points, faults)


if __name__ == "__main__":
    main()
