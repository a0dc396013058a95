import pytest

from evalledger.ledger.scorers.wasm import GuestRunner
from evalledger.verify.tasks.scorer.program import Fault, Program, ScorerError, dependencies

SOURCE = """\
SETTINGS = {"k": 1, "case": "keep", "weight": 0.5}
METRICS = {f"hits_at_{SETTINGS['k']}": "higher"}
COLUMNS = ["answer"]
def read(data, role):
    return dict(enumerate(data.decode().splitlines()))
def check(prediction):
    if not prediction.strip():
        return "the answer is empty"
def item(truth, prediction):
    return [truth == prediction, 1]
def metrics(sums):
    return {name: sums[0] / sums[1] for name in METRICS}
"""


def test_settings_apply_before_the_rest_of_the_file():
    contract = Program(SOURCE, GuestRunner(), {"k": "5", "case": "7", "weight": 2}).contract
    assert contract.settings == {"k": 5, "case": "7", "weight": 2.0}
    assert contract.metrics == {"hits_at_5": "higher"}
    assert contract.columns == ("answer",)
    assert contract.functions == {"read", "check", "item", "metrics"}


@pytest.mark.parametrize(
    ("source", "settings", "kind", "line"),
    [
        (SOURCE, {"j": 1}, Fault.SETTING, 1),
        (SOURCE, {"k": "many"}, Fault.SETTING, 1),
        (SOURCE + "def (", {}, Fault.RAISED, 13),
        (SOURCE + "import socketserver", {}, Fault.MODULE, 13),
        (SOURCE + "del metrics", {}, Fault.SHAPE, None),
        (SOURCE + "score = item", {}, Fault.SHAPE, None),
        (SOURCE + "COLUMNS = 'answer'", {}, Fault.SHAPE, None),
        (SOURCE.replace("higher", "up"), {}, Fault.SHAPE, None),
    ],
    ids=range(8),
)
def test_a_broken_file_does_not_load(source, settings, kind, line):
    with pytest.raises(ScorerError) as caught:
        Program(source, GuestRunner(), settings)
    assert (caught.value.kind, caught.value.line, caught.value.fails_submission) == (kind, line, False)


def test_each_function_runs_in_batches():
    program = Program(SOURCE, GuestRunner())
    assert program.read("é\n語".encode(), "truth") == {"0": "é", "1": "語"}
    assert program.items(["a", "語"] * 2000, ["b", "語"] * 2000).tolist() == [[0, 1], [1, 1]] * 2000
    third, undefined = program.metrics([[1, 3], [0, 0]])
    assert third == {"hits_at_1": 1 / 3}
    assert (undefined.kind, undefined.index, undefined.line) == (Fault.RAISED, 1, 12)
    empty, number = program.check(["a"] * 3000 + [" ", 7])
    assert (empty.kind, empty.index, empty.message) == (Fault.REJECTED, 3000, "the answer is empty")
    assert (number.kind, number.index, number.line) == (Fault.RAISED, 3001, 7)
    assert all(error.is_public and error.fails_submission for error in (empty, number))


def test_a_whole_set_is_scored_at_once():
    program = Program("METRICS = {'gap': 'lower'}\ndef score(t, p): return {'gap': max(t) - max(p)}", GuestRunner())
    assert program.score([1, 5], [2, 3]) == {"gap": 2}


def test_dependencies_are_read_without_running_the_file():
    block = '# /// script\r\n# dependencies = [\r\n#   "numpy>=2",\r\n# ]\r\n#\r\n# ///\r\nraise SystemExit'
    assert dependencies(block) == ("numpy>=2",)
    assert dependencies(SOURCE) == ()
    for bad in (block.replace("# ]", "#"), f"{block}\n{block}", '# /// script\n# dependencies = "numpy"\n# ///'):
        with pytest.raises(ScorerError, match="block is not valid"):
            dependencies(bad)


def test_every_number_of_an_item_is_checked():
    source = "METRICS = {'m': 'higher'}\nmetrics = dict\nfrom fractions import Fraction\nitem = lambda t, p: eval(p)"
    program = Program(source, GuestRunner())
    found = program.items([0, 0], ["[True, 2, 1e308, 1e308]", "(1, Fraction(1, 2), 0, 0)"])
    assert found.tolist() == [[1, 2, 1e308, 1e308], [1, 0.5, 0, 0]]
    faults = {"float('nan')": Fault.NOT_FINITE, "-1e999": Fault.NOT_FINITE, "'1'": Fault.SHAPE, "9**999": Fault.RAISED}
    for number, kind in faults.items():
        with pytest.raises(ScorerError) as caught:
            program.items([0], [f"[1, {number}]"])
        assert caught.value.kind is kind
