"""Free-text answers, each compared with the best of its references.

A truth is one reference or a list of them. A prediction is one answer, or a list of tries whose scores are averaged.
"""

import json
import math
import re
import string
import unicodedata
from collections import Counter
from typing import Any

SETTINGS: dict[str, Any] = {
    "extract": "",  # a regular expression: the answer is its last match, or that match's first group that took part
    "truth_extract": "",  # the same for a reference
    "ignore": "",  # a regular expression whose matches are then removed from both
    "normalize": "spaces",  # spaces; case, which also ignores case; or squad, also punctuation and English articles
    "split_unspaced": True,  # for token_f1, each character of an answer in Chinese, Japanese, Thai and such is a token
    "k": [],  # each K of pass_at_K and pass_all_K
    # The fields of a JSON record, if they do not have a usual name. `a.b` is the field b inside a.
    "id_field": "",
    "truth_field": "",
    "prediction_field": "",
}
if SETTINGS["normalize"] not in ("spaces", "case", "squad"):
    raise ValueError("normalize must be spaces, case or squad")
KS = list(dict.fromkeys(SETTINGS["k"]))
if not all(type(k) is int and k > 0 for k in KS):
    raise ValueError("k must be a list of whole numbers above 0")

PASSES = [f"pass_{kind}_{k}" for kind in ("at", "all") for k in KS]
METRICS = dict.fromkeys(["exact_match", "token_f1", *PASSES], "higher") | {"unextracted": "lower"}

EXTRACT, TRUTH_EXTRACT, IGNORE = (re.compile(SETTINGS[name]) for name in ("extract", "truth_extract", "ignore"))
PUNCTUATION = str.maketrans("", "", string.punctuation)
ARTICLE = re.compile(r"\b(?:a|an|the)\b")
UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff])"
)
USUAL_FIELDS = {
    "id": ["id", "task_id", "question_id", "doc_id"],
    "truth": ["answers", "answer", "references", "reference", "target", "ground_truth", "label"],
    "prediction": ["predictions", "prediction", "completion", "response", "output", "answers", "answer"],
}


def read(data: bytes, role: str) -> dict[Any, Any]:
    """JSON records, a JSON object of answers by id, or one answer a line. Records that share an id make a list."""
    text, kind = data.decode("utf-8-sig"), "truth" if role == "truth" else "prediction"
    lines = text.removesuffix("\n").split("\n") if text else []
    if not re.match(r'\s*(\[\s*)?\{\s*"', text):
        return {number: line.removesuffix("\r") for number, line in enumerate(lines, 1)}
    records, end = json.JSONDecoder().raw_decode(text.lstrip())
    if text.lstrip()[end:].strip():
        records = [parsed(line, number) for number, line in enumerate(lines, 1) if line.strip()]
    elif isinstance(records, dict):
        inner = [each for each in records.values() if each and isinstance(each, list) and isinstance(each[0], dict)]
        if not inner and field(kind, records).split(".")[0] not in records:
            return records
        records = inner[0] if inner else [records]
    id_field, answer_field = field("id", records[0]), field(kind, records[0])
    if not answer_field:
        raise ValueError(
            f"no field has a usual name; choose among {', '.join(records[0])} with --set {kind}_field=NAME"
        )
    answers: dict[Any, list[Any]] = {}
    for number, record in enumerate(records, 1):
        key = str(value_at(record, id_field, number)) if id_field else number
        answers.setdefault(key, []).extend(listed(value_at(record, answer_field, number)))
    return answers


def check(prediction: Any) -> str | None:
    nested = any(isinstance(answer, list | dict) for answer in listed(prediction))
    return "an answer must be text or a number, and several tries a list of those" if nested else None


def item(truth: Any, prediction: Any) -> list[float]:
    found = [extracted(reference, TRUTH_EXTRACT) for reference in listed(truth) or [""]]
    references = [reference for reference in found if reference is not None]
    if len(references) < len(found):
        raise ValueError("a reference is missing, or truth_extract does not match it")
    references = [reference for reference in references if reference] or [""]

    tries = listed(prediction)
    count = max(len(tries), 1, *KS)  # a try that is missing is wrong
    answers = [answer for each in tries if (answer := extracted(each, EXTRACT)) is not None]
    right = sum(answer in references for answer in answers)
    overlap = sum(1 if answer in references else max(f1(answer, each) for each in references) for answer in answers)
    any_right = [1 - math.comb(count - right, k) / math.comb(count, k) for k in KS]
    all_right = [math.comb(right, k) / math.comb(count, k) for k in KS]
    return [right / count, overlap / count, *any_right, *all_right, count - len(answers), 1]


def metrics(sums: list[float]) -> dict[str, float]:
    return {name: total / sums[-1] for name, total in zip(METRICS, sums, strict=False)} | {"unextracted": sums[-2]}


def extracted(value: Any, pattern: re.Pattern[str]) -> str | None:
    """The answer in the form in which it is compared, or None if there is none."""
    if value is None:
        return None
    if reason := check([value]):
        raise ValueError(reason)
    text = value if isinstance(value, str) else json.dumps(value).removesuffix(".0")
    if pattern.pattern:
        if not (found := list(pattern.finditer(text))):
            return None
        text = next((group for group in found[-1].groups() if group is not None), found[-1][0])
    if IGNORE.pattern:
        text = IGNORE.sub("", text)
    if SETTINGS["normalize"] == "squad":
        return " ".join(ARTICLE.sub(" ", text.lower().translate(PUNCTUATION)).split())
    return " ".join(unicodedata.normalize("NFC", text.casefold() if SETTINGS["normalize"] == "case" else text).split())


def f1(answer: str, reference: str) -> float:
    if SETTINGS["split_unspaced"] and UNSPACED.search(reference):
        answer, reference = " ".join(UNSPACED.split(answer)), " ".join(UNSPACED.split(reference))
    given, wanted = answer.split(), reference.split()
    if set(wanted).isdisjoint(given):
        return 0
    return 2 * (Counter(given) & Counter(wanted)).total() / (len(given) + len(wanted))


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def parsed(line: str, number: int) -> Any:
    try:
        return json.loads(line)
    except ValueError:
        raise ValueError(f"line {number} is not JSON") from None


def field(kind: str, record: dict[str, Any]) -> str:
    return str(SETTINGS[f"{kind}_field"] or next((name for name in USUAL_FIELDS[kind] if name in record), ""))


def value_at(record: Any, path: str, number: int) -> Any:
    for name in [path] if isinstance(record, dict) and path in record else path.split("."):
        if not isinstance(record, dict) or name not in record:
            raise ValueError(f"record {number} has no field {path}")
        record = record[name]
    return record
