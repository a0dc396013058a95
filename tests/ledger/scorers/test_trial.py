"""A truth that its scorer cannot take is refused before it is fixed for good."""

import pytest

from evalledger.ledger import Ledger
from evalledger.ledger.inputs.records.trial import try_scorer
from evalledger.schemas.errors import BadInput
from evalledger.verify.tasks.scorer.program import Program
from support.shipped import InProcess, shipped

CHINESE = {"a": ["the first one", "the first"], "b": ["今天天气很好", "今天的天气不错"]}
HEAD = 'METRICS = {"m": "higher"}\nread = lambda data, role: {}\nmetrics = lambda sums: {"m": sums[0]}\n'


def tried(program, truths):
    return try_scorer(program, list("abc"), truths, None)


def own(body):
    return Program(f"{HEAD}def item(truth, prediction):\n    return {body}\n", InProcess())


def test_publishing_and_sealing_refuse_references_that_cannot_be_tokenised():
    manifest, message = {"id": "mt", "scorer": "translation"}, r"the item 'b'.*tokenize=zh"
    with Ledger.init(".ledger") as ledger:
        with pytest.raises(BadInput, match=message):
            ledger.publish(manifest, items=CHINESE)
        ledger.publish(manifest, items=[{"id": key} for key in CHINESE])
        with pytest.raises(BadInput, match=message):
            ledger.commit_truth("mt", CHINESE)


def test_lists_of_references_are_tried_to_the_end():
    assert tried(shipped("translation", tokenize="zh"), list(CHINESE.values())) == []
    with pytest.raises(BadInput, match="tokenize=zh"):
        tried(shipped("translation"), [CHINESE["b"]])


def test_a_scorer_with_a_reader_is_not_excused():
    with pytest.raises(BadInput, match=r"'b'.*in the truth, 'PER'"):
        tried(shipped("spans"), ["O B-PER", "O PER"])
    with pytest.raises(BadInput, match=r"'a'.*could not convert"):
        tried(own("float(truth) - float(prediction)"), ["one", "2"])
    with pytest.raises(BadInput, match=r"'b'.*could not convert"):
        tried(own("float(prediction) - float(truth)"), ["1", "two"])


@pytest.mark.parametrize("truths", [["x", "y"], [["x"], ["y"]]])
def test_predictions_of_another_form_refuse_nothing(truths):
    (note,) = tried(own('prediction["best"] in truth'), truths)
    assert "not tried to its end" in note
