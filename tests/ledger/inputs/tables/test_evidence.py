"""Predictions in the forms that competitions receive, read by the published ids and classes."""

import csv
import gzip
import io
import json
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from support.shared import shared
from support.table_reading import predicted, truth_of

ANSWERS = {"a1": 1, "b2": 0, "#3": 1, "d4": 1}
LABELS = {"label": [1, 1, 0, 1]}


def rows(separator, answers=ANSWERS, end="\n"):
    return "".join(f"{item}{separator}{answer}{end}" for item, answer in answers.items())


def zipped(**members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def sheet(*lines):
    book = openpyxl.Workbook()
    for line in lines:
        book.active.append(line)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def forms(answers):
    tabs, spaces = rows("\t", answers), rows(" ", answers)
    first, *rest = tabs.splitlines(keepends=True)
    return {
        "tabs": tabs,
        "commas": rows(",", answers),
        "semicolons and crlf": rows(";", answers, "\r\n"),
        "spaces": spaces,
        "spaces lined up": rows("    ", answers, " \n"),
        "two tabs": rows("\t\t", answers),
        "space and tab": rows(" \t", answers),
        "utf-16": tabs.encode("utf-16"),
        "a title": "Run 3\n\n" + tabs,
        "# header": "#id\tcorrectLabelW0orW1\n" + tabs,
        "# header with spaces": "# id label\n" + spaces,
        "# header with tabs over spaces": "#id\tcorrectLabelW0orW1\n" + spaces,
        "header with spaces over tabs": "id guess\n" + tabs,
        "comments above": "# the id and the predicted label of each item\n# run 3, final\n" + rows(",", answers),
        "comments among the rows": first + '# second\thalf, "as\tagreed\n' + "".join(rest) + "#end",
        "comments over spaces": "# predicted label for each id\n" + spaces + "# the end of it\n",
        "one row with spaces": first + "".join(rest[:-1]) + rest[-1].replace("\t", "  "),
        "any names": "ticket,Renewed\n" + rows(",", answers),
        "answers first": "".join(f"{answer},{item}\n" for item, answer in answers.items()),
        "pandas series": pd.Series(answers).to_csv(),
        "pandas pairs": pd.DataFrame(answers.items()).to_csv(index=False),
        "json object": json.dumps(answers),
        "json object in a wrapper": json.dumps({"model": "a", "predictions": answers}, indent=1),
        "json objects by id": json.dumps({item: {"label": answer} for item, answer in answers.items()}),
        "gzip": gzip.compress(tabs.encode()),
        "zip": zipped(**{"run/answer.txt": tabs, "run/README.md": "Hi", "__MACOSX/run/._answer.txt": "x"}),
        "sheet": sheet(*answers.items()),
        "zipped sheet": zipped(**{"a.xlsx": sheet(*answers.items())}),
    }


FORMS = forms(ANSWERS)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_labels(file, form):
    assert predicted(file(FORMS[form]), ANSWERS, "01") == LABELS


def test_real_entries_in_the_forms_that_their_scorer_took(file):
    """SemEval-2018 Task 12 took an id and a label with any white space between, and comments."""
    folder = shared("data/semeval2018-task12")
    truth = truth_of(folder / "truth.csv", "classification")
    entries = list(csv.DictReader((folder / "expected.csv").read_text().splitlines()))
    assert len(entries) == 23
    for entry, form in zip(entries, FORMS, strict=False):
        lines = (folder / "submissions" / f"{entry['submission']}.csv").read_text().split()[1:]
        answers = dict(line.split(",") for line in lines)
        labels = predicted(file(forms(answers)[form]), truth, "01")["label"]
        assert sum(str(a) == b for a, b in zip(labels, truth.values(), strict=True)) == int(entry["correct"])


def test_a_folder_or_a_zip_holds_one_table(file, refused):
    Path("run").mkdir()
    file(rows("\t"), "run/a.txt")
    assert predicted("run", ANSWERS, "01") == predicted(ANSWERS, ANSWERS, "01") == LABELS
    file(rows("\t"), "run/b.txt")
    assert "holds 2 files" in str(refused(predicted, "run", ANSWERS, "01"))
    assert "p.zip/a.csv:1:" in str(refused(predicted, file(zipped(**{"a.csv": "a,cow\nb,cat"}), "p.zip")))


@pytest.mark.parametrize("header", ["", "row,guess\n", "# row, guess\n"])
def test_numbered_ids_are_told_from_numbered_labels(file, header):
    assert predicted(file(header + "2,1\n0,1\n1,0\n3,0\n"), "0123", "01")["label"] == [1, 0, 1, 0]


def test_labels_that_are_also_names_of_columns(file):
    assert predicted(file("a,n\nb,y\nc,y\n"), "abc", "ny") == {"label": [0, 1, 1]}
    assert truth_of(file("a,false\nb,true\nc,false\n"), "classification") == {"a": "false", "b": "true", "c": "false"}
    assert list(truth_of(file("true\nfalse\ntrue\n"), "classification", by_position=True)) == [*"012"]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("id,target\na,0.75\nb,0\n", {}),
        ("id;Renewed\na;0,75\nb;0\n", {}),
        ("a\t0.75\nb\t0\n", {}),
        ("a,0.25,0.75\nb,1,0\n", {}),
        ('{"a": [0.25, 0.75], "b": [1, 0]}', {}),
        ('{"a": {"1": 0.75, "0": 0.25}, "b": {"0": 1, "1": 0}}', {}),
        ("row_id,prediction,confidence.0,confidence.1\na,1,0.25,0.75\nb,0,1,0\n", {}),
        ("id,p_0\na,0.25\nb,1\n", {}),
        ("id,0\na,0.25\nb,1\n", {"probability_of": "0"}),
        ("id,0\na,0.75\nb,0\n", {"probability_of": "1"}),
    ],
)
def test_probabilities_of_two_classes(file, text, options):
    found = predicted(file(text), classes="01", rules={"positive_class": "1"}, **options)
    assert found == {"probabilities": [[0.25, 0.75], [1, 0]]}


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc"])
def test_a_column_that_pandas_named_0_is_never_inverted(file, refused, metric):
    rules = {"positive_class": "1", "metric": metric}
    found = predicted(file("id,0\na,1\nb,0\n"), classes="01", rules=rules)
    assert found == ({"label": [1, 0]} if metric == "accuracy" else {"probabilities": [[0, 1], [1, 0]]})
    assert "--probability-of" in str(refused(predicted, file("id,0\na,0.9\nb,0.2\n"), classes="01", rules=rules))


def test_raw_scores_serve_only_a_metric_of_ranks(file, refused):
    rules = {"positive_class": "dog", "metric": "roc_auc"}
    assert predicted(file("id,score\na,2.5\nb,-1\n"), rules=rules) == {"scores": [2.5, -1]}
    assert predicted(file("id,cat\na,2.5\nb,-1\n"), rules=rules) == {"scores": [-2.5, 1]}
    assert "logits" in str(refused(predicted, file("id,score\na,2.5\nb,-1\n"), rules=rules | {"metric": "log_loss"}))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("id,cat,dog,emu\na,0.8,0.18,0.02\nb,0.5,0.5,0\n", "probabilities for 'emu'"),
        ("id,cat,dog,y\na,0.8,0.18,0.02\nb,0.5,0.5,0\n", "probabilities for 'y'"),
        ("id,cat,emu\na,0.8,0.2\nb,0.4,0.6\n", "probabilities for 'emu'"),
        ("id,cat,dog,p_cat,p_dog\na,1,0,0.5,0.5\nb,0,1,0.5,0.5\n", "two sets"),
        ("id,first,second\na,cat,dog\nb,cat,dog\n", "--prediction-column"),
        ("id,guess\na,cat\nb,emu\n", "--classes"),
        ("a,cat\nb,cat\nb,dog\n", "duplicate"),
        ("x9,cat\na,cat\nb,dog\n", "unknown id 'x9'"),
        ("% run\n@relation run\n@data\na,cat\n", "ARFF"),
        pytest.param(sheet(["id", "prediction"], ["a", "#DIV/0!"], ["b", "cat"]), "#DIV/0!", id="error cell"),
    ],
)
def test_what_cannot_be_read_one_way_is_refused(file, refused, content, words):
    assert words in str(refused(predicted, file(content), allow_missing=True))


def test_a_comment_mark_inside_a_quoted_cell_is_text(file):
    text = 'id,note,prediction\na,"one\n# two",cat\n# three\nb,,dog\n'
    assert predicted(file(text)) == {"label": [0, 1]}
