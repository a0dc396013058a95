"""Templates, rows and spreadsheet-safe CSV."""

import csv
import io
from pathlib import Path

import polars as pl
from hypothesis import example, given
from hypothesis import strategies as st

from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables import rows_frame, sample_csv, settle_predictions, settle_truth, spreadsheet_csv
from evalledger.verify.tasks.items import Items
from support.table_reading import predicted
from support.table_rules import table_rules

AWKWARD = st.text("'=+-@\",; |#{[`aA01.e\u0301é\u00a0\ufeff", min_size=1, max_size=5)
NAMES = AWKWARD | st.sampled_from(["id", "prediction", "label", "name", "NA", "Total", "p_a", "p(a)", '="a"'])


def filled(template, cells):
    header, *rows = csv.reader(io.StringIO(template.decode()))
    with open("filled.csv", "w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([header, *([row[0], *cells(number)] for number, row in enumerate(rows))])
    return Path("filled.csv")


@given(st.lists(NAMES, min_size=1, max_size=6, unique=True), st.lists(NAMES, min_size=2, max_size=2, unique=True))
@example(["=a", "'=a", "''=a", "a", " a", "-1"], ["=b", "id"])
def test_a_filled_template_reads_back(ids, classes):
    items = Items.of(sorted(ids))
    path = filled(sample_csv(table_rules(), items), lambda number: [number])
    assert predicted(path, ids, None) == {"value": list(range(len(ids)))}
    path = filled(sample_csv(table_rules(classes), items, probabilities=True), lambda n: [n / 8, 1 - n / 8])
    assert predicted(path, ids, classes) == {"probabilities": [[n / 8, 1 - n / 8] for n in range(len(ids))]}


def test_the_template_has_the_columns_that_the_rules_need():
    assert sample_csv(table_rules(["x", "z"]), Items.of("a")) == b"id,prediction\na,\n"
    assert sample_csv(table_rules(["x", "z"], "brier"), Items.of("a")) == b"id,x,z\na,,\n"


def test_settled_arrays_turn_back_into_rows():
    rules, items, options = table_rules(["cat", "dog"]), Items.of("abc"), TableOptions()
    truth = {"id": [*"ab"], "label": ["dog", "cat"], "region": ["n", "s"], "split": ["private", "public"]}
    truth = settle_truth(truth, rules, items, options, correction=True).files
    given = settle_predictions({"id": [*"ac"], "dog": [0.75, 0.5]}, rules, items, options, allow_missing=True).files
    assert spreadsheet_csv(rows_frame(rules, items, given, truth)).decode().splitlines() == [
        "id,label,region,split,excluded,prediction,cat,dog,missing",
        "a,dog,n,private,false,dog,0.25,0.75,false",
        "b,cat,s,public,false,,,,true",
        "c,,,,true,cat,0.5,0.5,false",
    ]
    assert rows_frame(rules, items, given, None).columns == ["id", "prediction", "cat", "dog", "missing"]


def test_formulas_stay_text():
    frame = pl.DataFrame({"=h": ["=1+1", " @x", "-2+3", "\tx", "-1.5", "a=b", None], "n": [-1] * 7})
    rows = list(csv.reader(io.StringIO(spreadsheet_csv(frame).decode())))
    assert [row[0] for row in rows] == ["'=h", "'=1+1", "' @x", "'-2+3", "'\tx", "-1.5", "a=b", ""]
    assert rows[1][1] == "-1"
