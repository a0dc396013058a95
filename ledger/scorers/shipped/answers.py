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
    # For JSON with its records inside an object, or with one record for each try. Other files need none of these.
    "prediction_field": "",
    "truth_field": "answer",
    "id_field": "",
}
if SETTINGS["normalize"] not in ("spaces", "case", "squad"):
    raise ValueError("normalize must be spaces, case or squad")
KS = list(dict.fromkeys(SETTINGS["k"]))
if not all(type(k) is int and k > 0 for k in KS):
    raise ValueError("k must be a list of whole numbers above 0")

PASSES = [f"pass_{kind}_{k}" for kind in ("at", "all") for k in KS]
METRICS = dict.fromkeys(["exact_match", "token_f1", *PASSES], "higher") | {"unextracted": "lower"}
TABLES = True

EXTRACT, TRUTH_EXTRACT, IGNORE = (re.compile(SETTINGS[name]) for name in ("extract", "truth_extract", "ignore"))
PUNCTUATION = str.maketrans("", "", string.punctuation)
ARTICLE = re.compile(r"\b(?:a|an|the)\b")
UNSPACED = (
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3001-\u30ff"  # Thai, Lao, Burmese, Khmer, kana
    "\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff])"
)


def read_records(data: bytes, role: str) -> dict[str, Any]:
    """The records of JSON Lines, a JSON list, or the list in a JSON object. Those that share an id make a list."""
    text = data.decode("utf-8-sig")
    try:
        records = json.loads(text)
    except ValueError:
        records = [parsed(line, number) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
    name, id_name = SETTINGS["truth_field" if role == "truth" else "prediction_field"], SETTINGS["id_field"]
    if isinstance(records, dict) and name not in records:
        records = next((each for each in records.values() if isinstance(each, list)), records)
    answers: dict[str, list[Any]] = {}
    for number, record in enumerate(listed(records), 1):
        for wanted in filter(None, (name, id_name)):
            if not isinstance(record, dict) or wanted not in record:
                raise ValueError(f"record {number} has no field {wanted!r}")
        if not id_name and "id" in record:
            raise ValueError("the records have ids, so pair them with --set id_field=id")
        answers.setdefault(str(record[id_name] if id_name else number), []).extend(listed(record[name]))
    return answers


read = read_records if SETTINGS["prediction_field"] else None


def check(prediction: Any) -> str | None:
    nested = any(isinstance(answer, list | dict) for answer in listed(prediction))
    return "an answer must be text or a number, and several tries a list of those" if nested else None


def item(truth: Any, prediction: Any) -> list[float]:
    found = [extracted(reference, TRUTH_EXTRACT) for reference in listed(truth) or [""]]
    references = [reference for reference in found if reference is not None]
    if len(references) < len(found):
        raise ValueError("a reference is missing, or truth_extract does not match it")
    references = [reference for reference in references if reference] or [""]

    tries = [None if each == "" and references != [""] else each for each in listed(prediction)]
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
    if SETTINGS["split_unspaced"] and not reference.isascii() and re.search(UNSPACED, reference):
        answer, reference = " ".join(re.split(UNSPACED, answer)), " ".join(re.split(UNSPACED, reference))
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
