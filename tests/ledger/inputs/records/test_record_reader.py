"""What a scorer is given, from each kind of source."""

import gzip
import json
from pathlib import Path

import pandas as pd
import pytest

from evalledger.ledger.inputs.drafts import draft
from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.readers import settled_predictions, settled_truth
from evalledger.schemas.errors import BadInput
from support.scorer_files import TRUTH, written

ANY = 'METRICS = {"m": "higher"}\nitem = lambda truth, prediction: 1\nmetrics = lambda sums: {"m": sums[0]}\n'
READS = ANY + "read = lambda data, role: dict(pair.split('=') for pair in data.decode().split())\n"


def drafted(items, scorer=ANY, options=None, **manifest):
    manifest = {"id": "b", "scorer": written("s.py", scorer), **manifest}
    return draft(manifest, project=Path(), items=items, table=options)


def truth_of(source, scorer=ANY, **options):
    found = drafted(source, scorer, TableOptions(**options))
    with settled_truth(source, found.rules, found.items) as settled:
        return dict(zip(found.items.ids, json.loads(settled.files["answers.json"]), strict=True))


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("t.csv", 'id,answer\nb,007\na,1.50\nc,\nd,NA\ne," x\n# y "\n',
         {"a": "1.50", "b": "007", "c": "", "d": "NA", "e": " x\n# y "}),
        ("t.jsonl", '{"id":1,"q":"?","answers":["x","y"]}\n{"id":2,"q":"!","answers":3}\n', {"1": ["x", "y"], "2": 3}),
        ("t.json", '{"a":{"x":1},"b":{"x":2}}', {"a": {"x": 1}, "b": {"x": 2}}),
        ("t.json", '{"a":["x"],"b":["y","z"]}', {"a": ["x"], "b": ["y", "z"]}),
        ("t.json", '{"a":{"answer":"x","note":"n"},"b":{"answer":"y"}}', {"a": "x", "b": "y"}),
        ("t.de", "id,a\r\n\r\nx\u2028y \n", {"0": "id,a", "1": "", "2": "x\u2028y "}),
    ],
)  # fmt: skip
def test_answers_are_kept_as_written(name, text, expected):
    assert truth_of(written(name, text)) == expected


def test_python_values_are_read_like_files():
    expected = {"a": ["x"], "b": ["y", "z"]}
    columns = {"id": list(expected), "answer": list(expected.values())}
    rows = [{"id": key, "answer": value} for key, value in expected.items()]
    assert [truth_of(source) for source in (expected, columns, rows, pd.DataFrame(columns))] == [expected] * 4


def test_only_the_columns_asked_for_are_kept():
    rows = [{"id": "a", "x": 1, "doc": {"y": 2, "z": 3}, "private": "no"}]
    assert truth_of(rows, ANY + 'COLUMNS = ["x", "doc.y"]') == {"a": {"x": 1, "doc.y": 2}}


def test_read_is_given_every_file_unpacked_unless_it_leaves_tables():
    Path("t.csv.gz").write_bytes(gzip.compress(b"a=1 b=2"))
    assert truth_of("t.csv.gz", READS) == {"a": "1", "b": "2"}
    assert truth_of(written("t.csv", "id,answer\na,1\nb,2\n"), READS + "TABLES = True") == {"a": "1", "b": "2"}


def test_free_text_is_never_guessed_to_be_the_ids():
    with pytest.raises(BadInput, match="whether the column 'working' holds the ids"):
        drafted(written("t.csv", "working,level\nfirst secret,1\nsecond secret,1\n"))


def test_a_question_is_not_remembered_as_the_answer():
    found = drafted([{"id": "a", "question": "?"}])
    with settled_truth([{"id": "a", "question": "?", "answer": "x"}], found.rules, found.items) as settled:
        assert settled.files["answers.json"] == b'["x"]'


def test_a_copy_of_the_truth_among_predictions_is_not_taken_for_them():
    found = drafted({"a": "x"})
    source = [{"id": "a", "answer": "x", "generated": "y"}]
    with pytest.raises(BadInput, match="--prediction-column"), settled_predictions(source, found.rules, found.items):
        pass


def test_lines_must_all_be_there():
    found = drafted(written("t.txt", "a\nb\nc\n"))
    with (
        pytest.raises(BadInput, match="2 rows for 3"),
        settled_predictions(written("p.txt", "a\nb\n"), found.rules, found.items),
    ):
        pass


def test_ids_that_spell_the_answers_are_refused():
    with pytest.raises(BadInput, match="ids give"):
        drafted({f"{key} {text}": text for key, text in TRUTH.items()})


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("1 / 0", r"the item 'q00': line 2 of the scorer .*ZeroDivisionError"),
        ("float('nan')", "not a finite number"),
        ("len(open('s.py').read())", "asked for a file"),
    ],
)
def test_publishing_tries_the_scorer(body, complaint):
    with pytest.raises(BadInput, match=complaint):
        drafted(TRUTH, ANY.replace("prediction: 1", f"prediction: {body}"))
