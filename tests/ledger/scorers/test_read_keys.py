"""The keys of a value from `read` are columns only when they are asked for."""

import json

import pytest

from evalledger.ledger import Ledger, evaluate, verify
from evalledger.schemas.errors import Refused
from support.scorer_files import written

SCORER = """\
import json
METRICS = {"m": "higher"}
read = lambda data, role: json.loads(data)
item = lambda truth, prediction: [truth["text"] == prediction, 1]
metrics = lambda sums: {"m": sums[0] / sums[1]}
"""


def test_documents_may_have_the_names_of_columns(cli):
    qrels = written("qrels", "1 0 split 1\n1 0 id 0\n2 0 subtask 1\n2 0 region 0\n")
    run = written("run", "1 Q0 split 1 1 r\n2 Q0 region 1 1 r\n")
    done = cli("evaluate", qrels, run, "--scorer", "retrieval", "--out", "r.zip")
    assert "not used" not in done.err
    assert verify("r.zip").rows[0].estimate == 0.5


def test_a_key_is_a_column_once_it_is_named(cli):
    truth = {str(n): {"text": "a", "split": "public" if n < 4 else "private"} for n in range(8)}
    files = written("t", json.dumps(truth)), written("p", json.dumps({key: "ab"[int(key) < 4] for key in truth}))
    for flags, estimate in (["--id", "all"], 0.5), (["--id", "part", "--split-column", "split"], 1):
        done = cli("evaluate", *files, "--scorer", written("s.py", SCORER), *flags, "--yes", "--json")
        assert "not used" not in done.err
        assert done.json["rows"][0]["estimate"] == estimate


def test_sealed_qrels_with_one_document_a_query_are_known_again():
    qrels = written("qrels", "".join(f"{n} 0 d{n * 37 % 101} 1\n" for n in range(40)))
    table = {str(n): f"d{n * 37 % 101}" for n in range(40)}
    with Ledger.init(".ledger") as ledger:
        ledger.publish({"id": "search", "scorer": "retrieval"}, items=qrels)
        ledger.commit_truth("search", qrels)
        with pytest.raises(Refused, match="sealed in search"):
            evaluate(table, {"a": table}, rules={"scorer": "retrieval"}, yes=True)
