"""The scorers `match`, `includes` and `choice` of Inspect, and its reducers over epochs.

A truth has `targets` and the number of `choices`. A prediction is the model's output in each epoch, or None where the
sample has no score, which counts as wrong.
"""

import math
import re
import string
import unicodedata
from collections import Counter
from decimal import Decimal
from typing import Any

# For each metric: its `scorer`, that scorer's `options`, and the `reducer` of its epochs.
SETTINGS: dict[str, Any] = {"rules": {"match": {"scorer": "match", "options": {}, "reducer": "mean"}}}
RULES = SETTINGS["rules"]
METRICS = dict.fromkeys(RULES, "higher")

REDUCERS = "mean|median|mode|max|min|(pass_at|pass_k|at_least)_[1-9][0-9]{0,5}"
WRAPPING = "!?:;()[]{}'\"`\uff01\uff1f\uff1a\uff1b\uff08\uff09\uff3b\uff3d\uff5b\uff5d\uff07\uff02\uff40。「」『』【】"
LABELS = r"[A-Za-z\d ,]"


def item(truth: dict[str, Any], prediction: list[str | None]) -> list[float]:
    graded: dict[str, list[float]] = {}
    row = []
    for rule in RULES.values():
        key = f"{rule['scorer']} {rule['options']}"
        if key not in graded:
            grade = SCORERS[rule["scorer"]]
            graded[key] = [float(text is not None and grade(truth, text, **rule["options"])) for text in prediction]
        row.append(reduced(rule["reducer"], graded[key]))
    return [*row, 1]


def metrics(sums: list[float]) -> dict[str, float]:
    return {name: total / sums[-1] for name, total in zip(RULES, sums, strict=False)}


def reduced(reducer: str, values: list[float]) -> float:
    """One value for the epochs of a sample."""
    n = len(values)
    match reducer:
        case "mean":
            return math.fsum(values) / n
        case "median":
            return (sorted(values)[(n - 1) // 2] + sorted(values)[n // 2]) / 2
        case "mode":
            return Counter(values).most_common(1)[0][0]
        case "max" | "min":
            return max(values) if reducer == "max" else min(values)
    kind, _, digits = reducer.rpartition("_")
    k, right = int(digits), sum(value >= 1 for value in values)
    if kind == "at_least":
        return float(right >= k)
    if kind == "pass_k":
        return math.comb(right, k) / math.comb(n, k)
    return 1 - math.comb(n - right, k) / math.comb(n, k)


def includes(truth: dict[str, Any], output: str, ignore_case: bool = True) -> bool:
    fold = str.casefold if ignore_case else str
    return any(fold(target) in fold(output) for target in truth["targets"])


def match(
    truth: dict[str, Any], output: str, location: str = "end", ignore_case: bool = True, numeric: bool = False
) -> bool:
    fold = str.casefold if ignore_case else str
    return any(matches(fold(output.strip()), fold(each.strip()), location, numeric) for each in truth["targets"])


def matches(output: str, target: str, location: str, numeric: bool) -> bool:
    if numeric:
        target = without_marks(target)
        if (wanted := number(target.strip(WRAPPING))) is not None:
            return any(same_number(found, wanted) for found in numbers_at(location, without_marks(output)))
    output, target = (text.strip(string.whitespace + string.punctuation) for text in (output, target))
    if location == "exact":
        return output == target
    if not (numeric and target):
        return {"begin": output.startswith, "end": output.endswith, "any": output.__contains__}[location](target)
    # Text such as `5 cm` must not match the tail of `25 cm`.
    before = r"(?<!\d)(?<!\d[.,])" * target[0].isdigit() + r"\A" * (location == "begin")
    after = r"(?![.,]?\d)" * target[-1].isdigit() + r"\Z" * (location == "end")
    return re.search(before + re.escape(target) + after, output) is not None


def without_marks(text: str) -> str:
    """Drops currency signs, thousands separators, Markdown emphasis, and any full stop that no digit follows."""
    return re.sub(r"\.(?!\d)", "", re.sub(r"\\?[$,£€*_]", "", text))


def numbers_at(location: str, text: str) -> list[Decimal]:
    words = [text] if location == "exact" else text.split()
    found = []
    for word in reversed(words) if location == "end" else words:
        if (value := number(word if location == "exact" else word.strip(WRAPPING))) is not None:
            found.append(value)
            if location != "any":
                break
    return found


def number(word: str) -> Decimal | None:
    word = word.replace("\N{MINUS SIGN}", "-")
    try:
        return Decimal(word) if math.isfinite(float(word)) else None
    except ValueError, ArithmeticError:
        value = unicodedata.numeric(word, None) if len(word) == 1 else None
        return None if value is None else Decimal(value)


def same_number(one: Decimal, other: Decimal) -> bool:
    """Whole numbers must be equal, and others agree to five significant digits."""
    if one == one.to_integral_value() and other == other.to_integral_value():
        return one == other
    return f"{float(one):.5g}" == f"{float(other):.5g}"


def choice(truth: dict[str, Any], output: str, multiple_correct: bool = False) -> bool:
    offered = {chr(ord("A") + at) if at < 26 else str(at - 25) for at in range(truth["choices"])}
    words = " ".join(truth["targets"]).upper().replace(",", " ").split()
    wanted = [label for word in words for label in ([word] if word.isnumeric() else word)]
    return sorted(chosen(output, offered, multiple_correct)) == sorted(wanted)


def chosen(output: str, offered: set[str], several: bool) -> set[str]:
    """The labels after the last `ANSWER:`. One that fills its line is preferred."""
    output = re.sub(rf"(\$|\*\*)\s*+([A-Za-z\d]{LABELS}*+)\s*+\1", lambda found: found[2].rstrip(), output)
    output = re.sub(r"(^|[:,])(\s*+)\(([A-Za-z\d])\)(?=\s*(?:[,.\n]|\Z))", r"\1\2\3", output)
    whole_lines = list(re.finditer(rf"(?im)^ANSWER\s*+:\s*({LABELS}++)\s*(?:$|\.)", output))
    answers = whole_lines or list(re.finditer(rf"(?i)ANSWER\s*+:\s*({LABELS}+)(?!\w)", output))
    if not answers:
        return set()
    text = answers[-1][1].strip().upper()
    more = re.match(r"(?m)((?: *[/&;+|] *[A-Za-z\d]\b)++)[.!?,)`*_ ]*$", output[answers[-1].end(1) :])
    if more and (others := re.findall(r"\w", more[1].upper()))[0] in offered:
        if not several and set(others) != {text}:
            return set()
        text = ",".join(dict.fromkeys([text, *others]))
    if not several:
        labels = [label for label in text.split(",") if label]
        return set(labels) & offered if len(labels) == 1 else set()
    text = text.replace(" AND ", ",").replace(" ", "")
    return next((labels for labels in (set(text.split(",")) - {""}, set(text)) if labels <= offered), set())


SCORERS: dict[str, Any] = {"match": match, "includes": includes, "choice": choice}
