"""Predictions for ids that the truth lacks."""

import pytest

from evalledger.ledger import evaluate, verify
from evalledger.schemas.errors import BadInput
from support.scorer_files import EXACT, written


def scored(rows, scorer="SPARSE = True\n" + EXACT):
    files = written("t.csv", "id,answer\n007,a\n008,b\nq,c\nr,d\n"), written("p.csv", "id,prediction\n" + rows)
    return evaluate(files[0], {"p": files[1]}, rules={"scorer": written("s.py", scorer)})


def test_unjudged_queries_are_dropped(cli):
    qrels = written("qrels", "1 0 a 1\n2 0 b 1\n3 0 c 1\n4 0 d 1\n")
    run = written("run", "9 Q0 b 1 1 r\n2 Q0 b 1 1 r\n8 Q0 c 1 1 r\n1 Q0 b 1 1 r\n")
    done = cli("evaluate", qrels, run, "--scorer", "retrieval", "--out", "r.zip")
    assert "Dropped 2 prediction(s)" in done.err
    assert verify("r.zip").rows[0].estimate == 0.25


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("x,a\ny,b\n", "unknown id 'x'"),
        ("x,a\nq,c\nq,d\n", "'q'"),
        ("x,a\nq,c\n,d\n", "id is empty"),
        ("7,a\n8,b\nq,c\n", "zero"),
    ],
)
def test_other_faults_of_ids_are_still_refused(rows, message):
    with pytest.raises(BadInput, match=message):
        scored(rows)


def test_only_a_sparse_scorer_drops_them():
    rows = "x,a\n007,a\n008,b\nq,c\nr,no\n"
    with pytest.raises(BadInput, match="unknown id 'x'"):
        scored(rows, EXACT)
    assert scored(rows).rows[0].estimate == 0.75
