import numpy as np
import pytest

from evalledger.ledger.sandbox.bubblewrap import find_bubblewrap
from evalledger.ledger.sandbox.limits import Limits
from evalledger.ledger.scorers.native import NativeRunner, resolve
from evalledger.ledger.scorers.runners import audit_runner
from evalledger.schemas.errors import Refused
from evalledger.verify.tasks.scorer.program import Fault, Program, ScorerError

SOURCE = """\
# /// script
# dependencies = ["numpy>=2"]
# ///
import numpy as np
METRICS = {"mae": "lower"}
def item(truth, prediction):
    print("noise")
    if isinstance(prediction, str):
        exec(prediction)
    return np.array([abs(truth - prediction), 1])
def metrics(sums):
    return {"mae": np.float64(sums[0]) / sums[1]}
"""


@pytest.fixture(scope="module")
def program():
    try:
        find_bubblewrap()
    except Refused as refusal:
        pytest.skip(str(refusal))
    return Program(SOURCE, NativeRunner(["numpy>=2"], Limits(seconds=60, memory_bytes=200 << 20)))


def test_a_scorer_uses_installed_packages(program):
    assert program.items([1, 2], [1.5, 4]).tolist() == [[0.5, 1], [2, 1]]
    assert program.runner.packages == {"numpy": np.__version__}


def test_the_users_files_are_not_there(program, tmp_path):
    (tmp_path / "truth").write_text("secret")
    with pytest.raises(ScorerError, match="FileNotFoundError") as caught:
        program.items([1], [f"open('{tmp_path}/truth')"])
    assert caught.value.line == 9


def test_a_stopped_run_names_its_item(program):
    with pytest.raises(ScorerError) as caught:
        program.items([1, 1, 1], [1, "import time; held = b'x' * (300 << 20); time.sleep(30)", 1])
    assert (caught.value.kind, caught.value.index) == (Fault.MEMORY, 1)


def test_requirements_resolve_in_depth_or_are_refused():
    assert set(resolve(["Jinja2", "absent; python_version < '3'"])) == {"jinja2", "markupsafe"}
    for requirement, words in (("numpy<1", "is installed"), ("absent", "not installed")):
        with pytest.raises(Refused, match=words):
            resolve([requirement])


def test_an_audit_runs_native_code_only_if_asked():
    with pytest.raises(Refused, match="natively"):
        audit_runner(SOURCE)
