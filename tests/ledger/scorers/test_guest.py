"""The guest is shared through the machine's cache. Only the test of two builds makes another."""

import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from evalledger.ledger.scorers.guest_build import COMPONENTIZE_PY
from evalledger.ledger.scorers.wasm import GuestLimits, GuestRunner
from evalledger.verify.tasks.scorer.program import Fault, Program, ScorerError

SMALL = GuestLimits(fuel=10**9, fuel_per_byte=0, memory_bytes=128 << 20)


def program(body, runner=None):
    """`body` starts on line 3, and runs for the prediction "bad"."""
    source = f"""def item(truth, prediction):
    if prediction == "bad":
        {body}
    return [truth == prediction, 1]
def metrics(sums):
    return {{"accuracy": sums[0] / sums[1]}}
METRICS = {{"accuracy": "higher"}}
"""
    return Program(source, runner or GuestRunner(SMALL))


def failure(body):
    with pytest.raises(ScorerError) as caught:
        program(body).items(["a"] * 1000, ["a"] * 900 + ["bad"] + ["a"] * 99)
    assert caught.value.index == 900
    return caught.value


@pytest.mark.parametrize(
    ("body", "kind", "line"),
    [
        ("int(prediction)", Fault.RAISED, 3),
        ("raise SystemExit", Fault.RAISED, 3),
        ("(f := lambda: f())()", Fault.RAISED, 3),
        ("return [float('nan'), 1]", Fault.NOT_FINITE, 1),
        ("return ['1', 1]", Fault.SHAPE, 1),
        ("return [1]", Fault.SHAPE, None),
        ("import numpy", Fault.MODULE, 3),
        ("while True: pass", Fault.LOOPED, 3),
        ("import re; re.match('(a+)+$', 'a' * 99 + 'b')", Fault.LOOPED, None),
        ("bytearray(200 << 20)", Fault.MEMORY, 3),
        ("[bytes(1 << 20) for _ in range(999)]", Fault.MEMORY, 3),
        ("import time; time.time()", Fault.OUTSIDE, 3),
        ("import os; os.urandom(1)", Fault.OUTSIDE, 3),
        ("import datetime; datetime.datetime.now()", Fault.OUTSIDE, None),
    ],
)
def test_a_failure_has_its_kind_line_and_item(body, kind, line):
    error = failure(body)
    assert (error.kind, error.line) == (kind, line)
    assert (error.text == body) == (line == 3)
    assert not error.is_public


def test_no_file_is_read_or_written(tmp_path):
    (tmp_path / "truth").write_text("secret")
    for body in (f"open('{tmp_path}/truth').read()", f"open('{tmp_path}/new', 'w')", "import os; os.stat('/')"):
        assert failure(body).kind is Fault.OUTSIDE
    assert [path.name for path in tmp_path.iterdir()] == ["truth"]


def test_deep_json_in_an_answer_fails_that_submission_even_on_a_thread():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(failure, "import json; json.loads('[' * 10**6)").result().fails_submission


def test_cycles_are_collected():
    body = "for _ in range(50_000): cycle = [bytes(10_000)]; cycle.append(cycle)"
    assert program(body, GuestRunner(GuestLimits(memory_bytes=128 << 20))).items("a", ["bad"]).tolist() == [[0, 1]]


def test_a_memoised_function_may_recurse():
    body = "import functools; f = functools.cache(lambda n: n and 1 + f(n - 1)); return f(900)"
    assert program(body).items("a", ["bad"]).tolist() == [[900]]


def test_calls_share_nothing_on_any_thread():
    scorer = program("import math; math.seen = getattr(math, 'seen', 0) + 1; print('x'); return [math.seen]")
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda _: scorer.items("ab", ["bad"] * 2).tolist(), range(8))
    assert list(results) == [[[1], [2]]] * 8


def test_fuel_grows_with_the_input_and_the_margin():
    body, limits = "sum(range(10**6))", GuestLimits(fuel=10**8, fuel_per_byte=10**4)
    with pytest.raises(ScorerError, match="limit on work"):
        program(body, GuestRunner(limits)).items(["a"], ["bad"])
    assert program(body, GuestRunner(limits)).items(["a" * 10**6], ["bad"]).tolist() == [[0, 1]]
    assert program(body, GuestRunner(limits, margin=50)).items(["a"], ["bad"]).tolist() == [[0, 1]]


LIBRARY = r"""
import collections, copy, csv, dataclasses, datetime, decimal, difflib, fractions, hashlib, html, io, json, random, re
import statistics, string, typing, unicodedata, math

METRICS = {"none": "higher"}

@dataclasses.dataclass(frozen=True, order=True)
class Span:
    start: int

class Pair(typing.NamedTuple):
    left: str

class Node:
    def __init__(self, name):
        self.name = name

def score(truths, predictions): ...

def read(data, role):
    words = data.decode("utf-8-sig").split()
    if role == "truth":
        return {
            "date": datetime.datetime.strptime("3 May 2020", "%d %B %Y").strftime("%Y-%m-%d"),
            "common": collections.Counter(words).most_common(2),
            "name": re.findall(r"\N{DIGIT ONE}\d", unicodedata.normalize("NFKC", "\N{CIRCLED NUMBER TWELVE}")),
            "exact": [str(fractions.Fraction("0.25")), str(decimal.Decimal(1) / 7), statistics.stdev([1, 2, 4])],
            "close": difflib.get_close_matches("w1", words),
            "text": [html.unescape("&eacute;"), string.Template("$a").substitute(a=1), b"\x80".decode("cp1252")],
            "csv": [*csv.reader(io.StringIO('a,"b,c"')), csv.Sniffer().sniff("a;b\n1;2\n").delimiter],
            "records": [dataclasses.asdict(copy.deepcopy(Span(1))), Pair("a"), json.dumps([1], indent=1)],
            "digest": hashlib.sha256(data).hexdigest(),
        }
    return {
        "set": list(set(words)),
        "frozen": list(frozenset(words) - {"w3"}),
        "views": list(dict.fromkeys(words).keys() & words),
        "objects": [node.name for node in {Node(word) for word in words}],
        "types": [kind.__name__ for kind in {int, str, float, Node, Span, len}],
        "hashes": [hash("a"), hash(b"a"), hash(("a", None)), hash(datetime.date(2020, 1, 1)), id(words)],
        "random": [random.random(), random.Random().random(), random.sample(words, 3)],
        "sum": sum(math.sin(hash(word)) for word in set(words)).hex(),
    }
"""
WORDS = " ".join(f"w{number}" for number in range(50)).encode()


def test_standard_modules_work_as_they_do_natively():
    native = {"__name__": "builtins"}
    exec(LIBRARY, native)
    expected = native["json"].loads(native["json"].dumps(native["read"](WORDS, "truth")))
    assert Program(LIBRARY, GuestRunner()).read(WORDS, "truth") == expected


def test_two_builds_give_the_same_bits_and_two_processes_share_one_build(tmp_path):
    script = """
import contextlib, pathlib, sys
from evalledger.ledger.scorers.guest_build import load_guest
from evalledger.ledger.system.progress import display
display.set(lambda label, total: contextlib.nullcontext(print(label)))
sys.addaudithook(lambda event, _: event == "subprocess.Popen" and print("componentize"))
load_guest(pathlib.Path(sys.argv[1]))
"""
    command = [sys.executable, "-c", script, tmp_path]
    with ThreadPoolExecutor(2) as pool:
        printed = "".join(pool.map(lambda _: subprocess.check_output(command, text=True), range(2)))
    assert printed.count("componentize") == 1
    assert "Building the scorer runtime" in printed
    first, second = (
        Program(LIBRARY, GuestRunner(cache=cache)).read(WORDS, "predictions") for cache in (None, tmp_path)
    )
    assert first == second
    assert first["hashes"][0] == -468864544  # and so the same as on the machine where this was written down


def test_the_pin_is_the_release_that_the_guest_names():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    assert f"componentize-py=={COMPONENTIZE_PY}" in project["dependencies"]


def test_choosing_a_runner_is_what_loads_wasmtime():
    script = "import sys, evalledger.ledger.scorers.runners; sys.exit('wasmtime' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
