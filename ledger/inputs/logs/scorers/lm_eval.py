"""The multiple-choice and exact-match rules of lm-evaluation-harness.

A truth has `targets`, and the position of its subtask's `rule`. For multiple choice it also has the `choices`, its
targets are positions among them, and a prediction is a log-likelihood for each, as text. Otherwise a prediction is
the list of the model's responses, before any filter.
"""

import math
import re
import string
from collections import Counter
from typing import Any

# Each rule says, for each metric, what its `measure` is and, for exact_match, its `filters` and options.
SETTINGS: dict[str, Any] = {"rules": [{"acc": {"measure": "acc"}}]}
NAMES = sorted(SETTINGS["rules"][0])
METRICS = dict.fromkeys(NAMES, "higher")

LENGTHS = {"acc": lambda choice: 1, "acc_norm": len, "acc_bytes": lambda choice: len(choice.encode())}


def item(truth: dict[str, Any], prediction: list[str]) -> list[float]:
    rule = SETTINGS["rules"][truth["rule"]]
    return [*(is_right(rule[name], truth, prediction) for name in NAMES), 1]


def metrics(sums: list[float]) -> dict[str, float]:
    return {name: total / sums[-1] for name, total in zip(NAMES, sums, strict=False)}


def is_right(how: dict[str, Any], truth: dict[str, Any], prediction: list[str]) -> bool:
    if how["measure"] != "exact_match":
        lengths = [LENGTHS[how["measure"]](choice) for choice in truth["choices"]]  # type: ignore[no-untyped-call]
        return likeliest(prediction, lengths) in truth["targets"]
    responses = prediction
    for step in how["filters"]:
        responses = filtered(step, responses)
    return plain(responses[0], how) in [plain(target, how) for target in truth["targets"]]


def likeliest(likelihoods: list[str], lengths: list[int]) -> int:
    """As NumPy would have it: a division by 0 is infinite, NaN beats any number, and the first of equals wins."""
    values = [
        float(text) / length if length else float(text) * math.inf
        for text, length in zip(likelihoods, lengths, strict=True)
    ]
    return max(range(len(values)), key=lambda at: (1, 0.0) if math.isnan(values[at]) else (0, values[at]))


def filtered(step: dict[str, Any], responses: list[str]) -> list[str]:
    match step["function"]:
        case "regex":
            return [extracted(step, response) for response in responses]
        case "remove_whitespace":
            return [response.strip() for response in responses]
        case "lowercase":
            return [response.lower() for response in responses]
        case "uppercase":
            return [response.upper() for response in responses]
        case "take_first":
            return responses[:1]
        case "take_first_k":
            return responses[: step["k"]]
        case "majority_vote":
            return [Counter(responses).most_common(1)[0][0]]
    raise ValueError(f"there is no filter {step['function']!r}")


def extracted(step: dict[str, Any], response: str) -> str:
    """The match that `group_select` picks, or its first group that is not empty."""
    fallback: str = step.get("fallback", "[invalid]")
    matches = re.findall(step.get("regex_pattern", r"#### (\-?[0-9\.\,]+)"), response)
    if not matches:
        return fallback
    picked = matches[step.get("group_select", 0)]
    text: str = picked if isinstance(picked, str) else next(filter(None, picked), fallback)
    return text.strip()


def plain(text: str, how: dict[str, Any]) -> str:
    for pattern in how.get("regexes_to_ignore") or ():
        text = re.sub(pattern, "", text)
    if how.get("ignore_case"):
        text = text.lower()
    dropped = string.punctuation * bool(how.get("ignore_punctuation")) + string.digits * bool(how.get("ignore_numbers"))
    return text.translate(dict.fromkeys(map(ord, dropped))) if dropped else text
