"""One table, in the forms that people, Windows and spreadsheets save it."""

import gzip
import hashlib
import io
import json
import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from evalledger.ledger.inputs.options import TableOptions
from evalledger.ledger.inputs.tables import load_table, read_items
from evalledger.ledger.inputs.tables.leaks import find_leaks
from evalledger.verify.tasks.registry import task_named
from support.table_reading import truth_of

TRUTH = {"007": 3673.0, "NA": -0.5, "#10": 1234.5, "café 1": 2.0}
CSV = "id,value\n007,3673\nNA,-0.5\n#10,1234.5\ncafé 1,2\n"
COLUMNS = {"id": list(TRUTH), "value": list(TRUTH.values())}
ROWS = [{"id": item, "value": value} for item, value in TRUTH.items()]
JSONL = "".join(json.dumps(row) + "\n" for row in ROWS)
SEMICOLONS = CSV.replace(",", ";").replace(".", ",")
R_TABLE = '"id" "value"\n"1" "007" 3673\n"2" "NA" -0.5\n"3" "#10" 1234.5\n"4" "café 1" 2\n'


def each_line(change):
    return "".join(change(line) + "\n" for line in CSV.splitlines())


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def parquet(columns):
    pl.DataFrame(columns).write_parquet(stream := io.BytesIO())
    return stream.getvalue()


SHEET = [["id", "value"], *TRUTH.items()]
FORMS = {
    "plain": CSV,
    "no final line feed": CSV.rstrip(),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "doubled cr": CSV.replace("\n", "\r\r\n"),
    "dos end mark": CSV + "\x1a",
    "utf-8 with bom": CSV.encode("utf-8-sig"),
    "cp1252": CSV.encode("cp1252"),
    "utf-16": CSV.replace(",", "\t").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CSV).encode("utf-16-be"),
    "utf-32": CSV.encode("utf-32"),
    "decomposed accents": unicodedata.normalize("NFD", CSV),
    "no-break space": CSV.replace(" ", "\u00a0"),
    "gzip": gzip.compress(CSV.encode()),
    "pipes": CSV.replace(",", "|"),
    "spaces": CSV.replace("café 1", '"café 1"').replace(",", " "),
    "columns lined up with spaces": CSV.replace("café 1", '"café 1"').replace(",", "    "),
    "write.table": R_TABLE,
    "write.table with decimal commas": R_TABLE.replace(".", ",").replace("3673", "3673,0"),
    "write.table with tabs": R_TABLE.replace('" ', '"\t'),
    "write.table with ids as row names": '"value"\n"007" 3673\n"NA" -0.5\n"#10" 1234.5\n"café 1" 2\n',
    "semicolons with decimal points": CSV.replace(",", ";"),
    "semicolons with decimal commas": SEMICOLONS,
    "points between thousands": SEMICOLONS.replace("3673", "3.673").replace("1234", "1.234"),
    "commas between thousands": CSV.replace("3673", '"3,673"').replace("1234.5", '"1,234.5"'),
    "spaces between thousands": SEMICOLONS.replace("3673", "3\u202f673"),
    "quoted decimal commas": CSV.replace("-0.5", '"-0,5"').replace("1234.5", '"1234,5"'),
    "sep line": "sep=;\n" + SEMICOLONS,
    "fortran number": CSV.replace("3673", " 0.3673E+04"),
    "fortran double": CSV.replace("3673", "0.3673D+04"),
    "minus sign": CSV.replace("-", "\u2212"),
    "full-width digits": CSV.replace(",2", ",\uff12\uff0e\uff10"),
    "title rows": "Results, final\n\n" + CSV,
    "metadata rows": "Name,run 3\nDate,2024-01-02\nModel,a\nSeed,1\n" + CSV,
    "comments above": '# made by "fit.py"\n# on Monday\n' + CSV,
    "code fence": f"```csv\n{CSV}```\n",
    "blank rows": "\n" + CSV.replace("\n", "\n\n,\n  \n"),
    "header repeated": CSV.replace("#10", "id,value\n#10"),
    "header in another case": CSV.replace("id,value", " ID , Value "),
    "other usual names": CSV.replace("id,value", "Image ID,y_true"),
    "name ending in id": CSV.replace("id,", "PassengerId,"),
    "index reset beside the ids": pd.DataFrame(COLUMNS).reset_index().to_csv(index=False).replace(",id", ",scan_id"),
    "all quoted": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
    "spaces around quotes": each_line(lambda line: '"' + line.replace(",", '" , "') + '"'),
    "spaces around cells": each_line(lambda line: line.replace(",", " , ") + " "),
    "trailing separator": each_line(lambda line: line + ","),
    "trailing separator below the header": CSV.replace("\n", ",\n").replace("value,", "value"),
    "empty first column": each_line(lambda line: "," + line),
    "notes left off": CSV.replace("value", "value,note").replace(",2", ',2,"two\nlines"'),
    "inch marks": each_line(lambda line: line + ',5" disk'),
    "tsv with loose quotes": 'id\ttext\tvalue\n007\t"Oh\t3673\nNA\tno"\t-0.5\n"#10"\t"a" b\t1234.5\ncafé 1\t\t2\n',
    "ids wrapped for excel": CSV.replace("007", '="007"'),
    "pandas index": pd.DataFrame(COLUMNS).to_csv(),
    "pandas index read and saved": pd.DataFrame({"Unnamed: 0": range(4)} | COLUMNS).to_csv(),
    "ids as an unnamed index": pd.Series(TRUTH, name="value").to_csv(),
    "json lines": JSONL,
    "json lines with cr": JSONL.replace("\n", "\r"),
    "json lines in a fence": f"```json\n{JSONL}```",
    "json rows": json.dumps(ROWS, indent=1),
    "json rows in a wrapper": json.dumps({"model": "a", "rows": ROWS}),
    "json with nan elsewhere": json.dumps([row | {"age": float("nan"), "note": "NaN: a"} for row in ROWS]),
    "json columns": json.dumps(COLUMNS),
    "json from pandas": pd.DataFrame(COLUMNS).to_json(),
    "parquet": parquet(COLUMNS),
    "parquet with images": parquet(COLUMNS | {"image": [{"bytes": b"\xff"}] * 4}),
    "xlsx": workbook(data=SHEET),
    "xlsx with a title, off the corner": workbook(data=[["Results"], [], *([None, *row] for row in SHEET)]),
    "xlsx on a later sheet": workbook(about=[["Read me"], ["Made on Monday"]], data=SHEET),
    "xlsx with numbers as text": workbook(data=[SHEET[0], ("007", "3673"), ("NA", "-0,5"), *SHEET[3:]]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_truth(file, form):
    assert truth_of(file(FORMS[form], "table [1].dat")) == TRUTH


@pytest.mark.parametrize(
    "source",
    [
        COLUMNS,
        {name: np.array(cells) for name, cells in COLUMNS.items()},
        pl.DataFrame(COLUMNS).cast({"id": pl.Categorical, "value": pl.Float32}),
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).set_index("id"),
        pd.DataFrame(COLUMNS).convert_dtypes(),
        np.array(list(TRUTH.items()), dtype=[("id", "U8"), ("value", ">f4")]),
    ],
)
def test_tables_in_memory(source):
    assert truth_of(source) == TRUTH


def test_the_digest_is_of_the_bytes_given(file):
    source = load_table(file(FORMS["gzip"]), TableOptions()).source
    assert (source.sha256, source.size) == (hashlib.sha256(FORMS["gzip"]).hexdigest(), len(FORMS["gzip"]))


@pytest.mark.parametrize("item", ["Ã©±¤¤§", "猫", "Мидо", "x^2", "# coding: cp1252 é"])
def test_utf8_is_never_taken_for_anything_else(file, item):
    assert truth_of(file(f"id,value\n{item},1\n")) == {item: 1}


def test_ids_that_look_like_numbers_stay_as_written(file):
    assert truth_of(file("id,value\n1.10,1\n1.1,2\n\n1e3,3\n")) == {"1.10": 1, "1.1": 2, "1e3": 3}
    assert truth_of(file(workbook(data=[["id", "value"], [7, 1], [10**14, 2]]))) == {"7": 1, str(10**14): 2}
    assert truth_of(file('{"id": 12345678901234567890123, "value": 1}')) == {"12345678901234567890123": 1}


@pytest.mark.parametrize(("cell", "with_dot", "with_comma"), [("1,234", 1234, 1.234), ("1.234", 1.234, 1234)])
def test_a_doubtful_number_needs_the_option(file, refused, cell, with_dot, with_comma):
    path = file(f"id;value\na;7\nb;{cell}\n")
    [problem] = refused(truth_of, path).problems
    assert problem.line == 3
    assert "--decimal" in problem.remedy
    assert (truth_of(path, decimal=".")["b"], truth_of(path, decimal=",")["b"]) == (with_dot, with_comma)


def test_a_workbooks_own_numbers_are_not_read_as_text(file):
    assert truth_of(file(workbook(data=[["id", "value"], ["a", 1.234], ["b", "2,5"]]))) == {"a": 1.234, "b": 2.5}


def test_two_sheets_with_tables_need_the_option(file, refused):
    path = file(workbook(old=[["id", "value"], ["a", 1]], New=SHEET))
    assert "--sheet" in str(refused(truth_of, path))
    assert "'old', 'New'" in str(refused(truth_of, path, sheet="third"))
    assert truth_of(path, sheet="new") == TRUTH


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("id\nb\na\n", ["a", "b"]),
        ("b2\na1\n", ["a1", "b2"]),
        ("scan\nb2\na1\n", ["a1", "b2"]),
        ("pear\nname\nfig\n", ["fig", "name", "pear"]),
        ("id\na b;c\nd\n", ["a b;c", "d"]),
        ("Image ID\na b\nc d\n", ["a b", "c d"]),
        ("Patient ID\na b\nc d\n", ["a b", "c d"]),
        ('"a b"\n"c d"\n', ["a b", "c d"]),
        ('id\n"1 a"\n"2 b"\n', ["1 a", "2 b"]),
        ("a1\nb 2\nc3\n", ["a1", "b 2", "c3"]),
        ("x^1\nx^2\n", ["x^1", "x^2"]),
    ],
)
def test_one_column_of_ids(file, text, ids):
    found = read_items(file(text), TableOptions(), task=task_named("none"))
    assert (found.items.ids, found.holds_truth) == (ids, False)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("SM02 4.09\nSM04 3.98\n", "separated by spaces"),
        ("molecule logP\nSM02 4.09\nSM04 3.98\n", "separated by spaces"),
        ("Results\n\nSM02 4.09\nSM04 3.98\nSM07\n", "separated by spaces"),
        ("id     label\nimg 1  cat\nimg 2  dog\n", "separated by spaces"),
        ("ID number\nA 1\nB 2\n", "separated by spaces"),
        ("id value\n1 a1 1.5\n2 b2 2.5\n", "row numbers"),
        ("value\n2 150.5\n5 250.5\n", "row numbers"),
        ("id\n1 a1\n2 b2\n", "row numbers"),
    ],
)
def test_spaces_in_doubt_never_put_answers_into_the_ids(file, refused, text, words):
    assert words in str(refused(read_items, file(text), TableOptions(), task="regression"))


def test_spaces_that_are_not_in_doubt(file):
    assert truth_of(file("value id\n1.5 a\n2.5 b\n")) == {"a": 1.5, "b": 2.5}
    assert truth_of(file("molecule logP\nSM02 4.09\n"), id_column="molecule", label_column="logP") == {"SM02": 4.09}
    assert truth_of(file("value\n2 150.5\n1 250.5\n"), by_position=True) == {"0": 2150.5, "1": 1250.5}
    for text in ('"cat" "dog"\n"a1" 0.9 0.1\n', '"cat";"dog"\n"a1";0,9;0,1\n', "id cat dog\na1 0.9 0.1\n"):
        assert read_items(file(text), TableOptions(), task=task_named("none")).items.ids == ["a1"]


@pytest.mark.parametrize(
    ("ids", "leaks"),
    [
        ("a1:cat a2:dog a3:cat", True),
        ("cat/1.jpg dog/2.jpg Cat/3.jpg", True),
        ("cat/1.jpg dog/2.jpg 3.jpg", False),
        ("cat_or_dog_1 cat_or_dog_2 cat_or_dog_3", False),
        ("cat1 cat2 cat3", False),
    ],
)
def test_ids_that_name_their_classes_are_noticed_without_any_labels(file, ids, leaks):
    path = file("\n".join(["id", *ids.split()]))
    found = read_items(path, TableOptions(), task=task_named("classification"), classes=["cat", "dog"])
    assert list(find_leaks(found.truth(None))) == ["ids"] * leaks


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        ("id,value\na,1\nb,2,5\n", 3, "has 3 cells"),
        ("id\tvalue\n1\ta\t2\n", 2, "row.names=FALSE"),
        ('"id","value"\n"a",1,5\n', 2, "has 3 cells"),
        ("id value\na 1\nb c 2\nd 3\n", 3, "has 3 cells"),
        ('id,value\na,1\n"b,2\nc,3\n', 3, "quote"),
        ('id,value\na,1.5\nb,"2.5', 3, "quote"),
        ('id,value,note\na,1,"x\nb,2,y""', 2, "quote"),
        ("id,value\n\n\na,0.5\nb,x\n", 5, "'x'"),
        ('Title\n\nid,note,value\na,"1\n2",1\n\nb,,inf\n', 7, "not a finite number"),
        ("id,value\r\na,1\r\n\r\nb,\r\n", 4, "empty"),
        ("id,value\na,12%\n", 2, "percentage"),
        ("id,value\na,(3.5)\n", 2, "'(3.5)'"),
        ("id,value\na,1e101\n", 2, "limit"),
        ("id,value\na,10²\n", 2, "not a finite number"),
        ("id,value\na1,1\na2,2\nTotal,3\n", 4, "summary"),
        ("id,value\n1.2E+17,1\n", 2, "spreadsheet"),
        ("id,value\n\x1b[1ma,1\n", 2, r"'\x1b[1ma' holds a control character"),
        ("id,value\na,1\nb,1\na,2\n", 4, "first on line 2"),
        ("id,value,Value\na,1,2\n", 1, "cannot tell"),
        (",value\n0,1.5\n1,2.5\n", 1, "--by-position"),
        ("PassengerId,Name,value\n5,Ann,1\n", 1, "--id-column"),
        ("size,count\n5,1\n7,2\n", 1, "no id column"),
        ("id,value\n", 1, "no rows"),
        ("", None, "no table"),
        (b"\x89PNG\0\0", None, "not a table"),
        ('{"id":"a","value":1}\n\n{"id":"b","value":NaN}\n', 3, "empty"),
        ('{"id":"a","value":1}\n{"id":"b","value":1,"value":2}\n', 2, "repeated"),
        ('[{"id":"a","value":1},\n{"id"}]', 2, "not valid JSON"),
        ('[{"id":"a","value":Infinity}]', None, "row 1: 'inf'"),
        pytest.param("[" * 100_000, None, "nested", id="deep json"),
        pytest.param("," * 30_000, None, "columns", id="wide"),
        pytest.param(workbook(data=[["Title"], *SHEET, ["b", "?"]]), 7, "'?'", id="xlsx row"),
        pytest.param(FORMS["xlsx"][:300], None, "workbook", id="cut xlsx"),
        pytest.param(FORMS["xlsx"][:50] + FORMS["xlsx"][54:], None, "workbook", id="gap in xlsx"),
        pytest.param(FORMS["parquet"][:-20], None, "Parquet", id="cut parquet"),
        pytest.param(FORMS["gzip"][:-9], None, "gzip", id="cut gzip"),
        pytest.param(gzip.compress(b"a" * (1 << 20)) * 70, None, "unpacks", id="gzip bomb"),
    ],
)
def test_a_fault_is_named_with_its_line(file, refused, content, line, words):
    [problem] = refused(truth_of, file(content)).problems
    assert (problem.file, problem.line) == ("table.csv", line)
    assert words in str(problem)


def test_a_comment_in_a_json_file_is_a_json_fault(file, refused):
    assert "not valid JSON" in str(refused(truth_of, file("// exported\n" + JSONL, "rows.jsonl")))


def test_a_cell_in_the_far_corner_of_a_sheet_is_refused(refused):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "id"
    book.save("far.xlsx")
    assert "over the limit" in str(refused(truth_of, "far.xlsx"))


def test_what_is_no_table_at_all(refused):
    assert "cannot be read" in str(refused(truth_of, "absent.csv"))
    assert "no files" in str(refused(truth_of, "."))
    assert "not a table" in str(refused(truth_of, 7))
    assert "differ in length" in str(refused(truth_of, {"id": ["a"], "value": [1, 2]}))
    assert "not a sequence" in str(refused(truth_of, {"id": "ab", "value": [1, 2]}))
    assert "Unicode" in str(refused(truth_of, {"id": ["\ud800"], "value": [1]}))
