"""Precision, recall and F1 of labelled spans, such as named entities. Both ends and the type must be right.

A file has CoNLL columns: one token a line, and an empty line after each sentence. A sentence is an item.
"""

import re
from typing import Any

SETTINGS: dict[str, Any] = {
    "scheme": "conlleval",  # any tags that can be read as a span; iob2 and iobes count only well-formed spans
    "truth_column": -1,  # where the tag is: 0 is the first column, and -1 the last
    "prediction_column": -1,
}
METRICS = {"f1": "higher", "precision": "higher", "recall": "higher"}
TABLES = True

SCHEMES = {"conlleval": ".+", "iob2": "BI*", "iobes": "S|BI*E"}
if SETTINGS["scheme"] not in SCHEMES:
    raise ValueError(f"scheme must be one of: {' '.join(SCHEMES)}")

WELL_FORMED = re.compile(SCHEMES[SETTINGS["scheme"]])
TAG = re.compile(r"O|[BIESLUM](-.+)?")
COMMENT = re.compile(rb"# [\w. ]+ = ")
SYNONYMS = {"L": "E", "U": "S", "M": "I"}  # BILOU and BMES


def read(data: bytes, role: str) -> dict[int, str]:
    column = SETTINGS["truth_column" if role == "truth" else "prediction_column"]
    sentences: list[list[str]] = [[]]
    # As bytes, since a token may be a character that Unicode calls a space or a line break.
    for number, line in enumerate(data.removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
        fields = line.split()
        if not fields or fields[0] == b"-DOCSTART-":
            sentences.append([])
        elif sentences[-1] or not COMMENT.match(line):
            tag = fields[column].decode() if -len(fields) <= column < len(fields) else ""
            if not TAG.fullmatch(tag):
                raise ValueError(f"line {number} has {tag!r} in column {column}, not a tag such as O, B-PER or I-PER")
            sentences[-1].append(tag)
    return dict(enumerate(map(" ".join, filter(None, sentences)), 1))


def check(prediction: Any) -> str | None:
    if not isinstance(prediction, str | list | None):
        return "a sentence's tags must be text or a list"
    wrong = [tag for tag in tags(prediction) if not (isinstance(tag, str) and TAG.fullmatch(tag))]
    return f"{wrong[0]!r} is not a tag such as O, B-PER or I-PER" if wrong else None


def item(truth: str | list[str], prediction: str | list[str] | None) -> list[int]:
    if reason := check(truth):
        raise ValueError(f"in the truth, {reason}")
    if prediction and len(tags(prediction)) != len(tags(truth)):
        raise ValueError(f"the sentence has {len(tags(truth))} tokens, and the prediction {len(tags(prediction))} tags")
    wanted, found = spans(tags(truth)), spans(tags(prediction))
    return [len(wanted & found), len(found), len(wanted)]


def metrics(sums: list[float]) -> dict[str, float]:
    right, found, wanted = sums
    return {"f1": 2 * right / (found + wanted or 1), "precision": right / (found or 1), "recall": right / (wanted or 1)}


def tags(value: str | list[str] | None) -> list[str]:
    return value.split() if isinstance(value, str) else value or []


def spans(sentence: list[str]) -> set[tuple[str, int, int]]:
    """Each span's type, start and length."""
    found, kind, marks = set(), "", ""
    for position, tag in enumerate([*sentence, "O"]):
        mark = SYNONYMS.get(tag[0], tag[0])
        if marks and (mark in "OBS" or marks[-1] in "ES" or tag[2:] != kind):
            if WELL_FORMED.fullmatch(marks):
                found.add((kind, position - len(marks), len(marks)))
            marks = ""
        if mark != "O":
            kind, marks = tag[2:], marks + mark
    return found
