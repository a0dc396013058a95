import pytest

from evalledger.ledger.sandbox.limits import Failure, Limits
from evalledger.schemas.errors import BadInput

MIB = 1 << 20
SMALL = {"seconds": 20, "memory_bytes": 100 * MIB, "output_bytes": MIB, "output_files": 20, "processes": 10}

FAILING = {
    "exception": ("answer(1); raise ValueError", Failure.CRASH),
    "signal": ("answer(1); os.kill(os.getpid(), 9)", Failure.CRASH),
    "one process's memory": ("held = b'x' * (150 << 20); time.sleep(30)", Failure.MEMORY),
    "four processes' memory": ("os.fork(); os.fork(); held = b'x' * (35 << 20); time.sleep(30)", Failure.MEMORY),
    "memory of a process with no main thread": (
        "import ctypes, threading\n"
        "def hold(): time.sleep(0.2); held = b'x' * (150 << 20); time.sleep(30)\n"
        "threading.Thread(target=hold).start(); ctypes.CDLL(None).pthread_exit(None)",
        Failure.MEMORY,
    ),
    "scratch folders together": (
        "for place in ('/tmp', '/dev/shm'):\n"
        "    with open(place + '/f', 'wb') as f: f.writelines(bytes(1 << 20) for _ in range(60))\n"
        "answer(1)",
        Failure.MEMORY,
    ),
    "processes": ("[os.fork() for _ in range(4)]; time.sleep(30)", Failure.PROCESSES),
    "threads": (
        "import threading; [threading.Thread(target=time.sleep, args=[30]).start() for _ in range(12)]",
        Failure.PROCESSES,
    ),
    "one byte too many": ("(output / 'f').write_bytes(bytes((1 << 20) + 1))", Failure.OUTPUT_SIZE),
    "a full folder": ("(output / 'f').write_bytes(bytes(8 << 20))", Failure.OUTPUT_SIZE),
    "a sparse file": ("open(output / 'f', 'wb').truncate(1 << 40)", Failure.OUTPUT_SIZE),
    "hard links": (
        "(output / 'f').write_bytes(bytes(600_000)); os.link(output / 'f', output / 'g')",
        Failure.OUTPUT_SIZE,
    ),
    "many files": ("[(output / str(n)).touch() for n in range(21)]", Failure.OUTPUT_FILES),
    "nothing": ("(output / 'empty').mkdir()", Failure.NO_OUTPUT),
    "a link to a file": ("answer(1); (output / 'p.csv').symlink_to(inputs / 'x.txt')", Failure.IRREGULAR_OUTPUT),
    "a link to a folder": ("answer(1); (output / 'p').symlink_to(inputs)", Failure.IRREGULAR_OUTPUT),
    "a FIFO": ("os.mkfifo(output / 'p.csv')", Failure.IRREGULAR_OUTPUT),
    "an unreadable file": ("(output / 'p.csv').touch(0)", Failure.IRREGULAR_OUTPUT),
    "a control character": ("(output / 'a\\nb').touch()", Failure.IRREGULAR_OUTPUT),
    "a name that is not text": ("open(bytes(output) + b'/\\xff', 'w')", Failure.IRREGULAR_OUTPUT),
    "one name spelt twice": ("(output / '\\xe9').touch(); (output / 'e\\u0301').touch()", Failure.IRREGULAR_OUTPUT),
    "a very long path": ("os.makedirs(output / (('d' * 200 + '/') * 8))", Failure.IRREGULAR_OUTPUT),
}


@pytest.mark.parametrize(("lines", "failure"), FAILING.values(), ids=FAILING)
def test_each_failure_is_named_and_leaves_no_output(bench, lines, failure):
    outcome = bench.run(lines, **SMALL)
    assert (outcome.failure, outcome.output, bench.files) == (failure, None, {}), outcome.log


def test_a_time_out(bench):
    outcome = bench.run("answer(1); os.close(1); os.close(2); time.sleep(60)", seconds=1)
    assert (outcome.failure, outcome.exit_status) == (Failure.TIME, None)
    assert outcome.milliseconds >= 1000


def test_output_exactly_at_its_limits_is_kept(bench):
    lines = """
        (output / "d").mkdir()
        for n in range(18):
            (output / "d" / str(n)).write_text("x")
        (output / "rest").write_bytes(bytes((1 << 20) - 18))
    """
    outcome = bench.run(lines, **SMALL)
    assert (outcome.failure, outcome.exit_status) == (None, 0)
    assert (len(bench.files), sum(map(len, bench.files.values())), bench.files["d/7"]) == (19, MIB, b"x")


def test_memory_shared_by_forked_workers_counts_once(bench):
    lines = "held = b'x' * (50 << 20); answer(1); os.fork(); os.fork(); time.sleep(0.3)"
    assert bench.run(lines, **SMALL).failure is None


def test_only_the_end_of_the_log_is_kept(bench):
    outcome = bench.run("print('x' * 20_000_000); sys.exit('last words')", log_bytes=100)
    assert (outcome.failure, outcome.exit_status) == (Failure.CRASH, 1)
    assert outcome.log == "x" * 88 + "\nlast words\n"


def test_senseless_limits_are_all_reported():
    with pytest.raises(BadInput) as error:
        Limits(seconds=0, memory_bytes=1 << 60)
    assert len(error.value.problems) == 2
