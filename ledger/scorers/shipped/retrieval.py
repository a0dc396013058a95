"""Measures of a ranking, as trec_eval defines them, averaged over every query of the truth.

The truth is TREC qrels (`query 0 document grade`), and a prediction a TREC run (`query Q0 document rank score name`).
In a table, a cell lists the relevant documents, or the retrieved ones with the best first.
"""

import math
import struct
from typing import Any

SETTINGS: dict[str, Any] = {
    "cutoffs": [10, 100],  # each K; the first one ranks
    "relevant_from": 1,  # the lowest grade that counts as relevant; nDCG uses the grades themselves
    "map_divisor": "relevant",  # of map_at_K: all relevant documents, or "reachable" for at most K, as Kaggle has it
}
CUTOFFS = list(dict.fromkeys(SETTINGS["cutoffs"]))
if not all(type(k) is int and k > 0 for k in [*CUTOFFS, SETTINGS["relevant_from"]]):
    raise ValueError("cutoffs and relevant_from must be whole numbers above 0")
if SETTINGS["map_divisor"] not in ("relevant", "reachable"):
    raise ValueError("map_divisor must be relevant or reachable")

NAMES = [f"{name}_at_{k}" for k in CUTOFFS for name in ("ndcg", "map", "precision", "recall")]
METRICS = dict.fromkeys([*NAMES, "ndcg", "map", "mrr", "r_precision"], "higher")
TABLES = SPARSE = True


def read(data: bytes, role: str) -> dict[str, Any]:
    layout = "query 0 document grade" if role == "truth" else "query Q0 document rank score name"
    queries: dict[str, dict[str, float]] = {}
    for number, line in enumerate(data.decode("utf-8-sig").split("\n"), 1):
        if not (fields := line.split()):
            continue
        try:
            if role == "truth":
                query, _, document, grade = fields
                value: float = int(grade)
            else:
                query, _, document, _, score, *_ = fields
                value = single(float(score))
        except ValueError, OverflowError:
            raise ValueError(f"line {number} is not `{layout}`") from None
        documents = queries.setdefault(query, {})
        if document in documents:
            raise ValueError(f"line {number} repeats the document {document} for the query {query}")
        documents[document] = value
    return queries if role == "truth" else {query: ranking(scores) for query, scores in queries.items()}


def check(prediction: Any) -> str | None:
    documents = ranking(prediction)
    return "a document is listed twice" if len(set(documents)) < len(documents) else None


def item(truth: Any, prediction: Any) -> list[float]:
    grades = truth if isinstance(truth, dict) else dict.fromkeys(ranking(truth), SETTINGS["relevant_from"])
    gains = [grades.get(document, 0) for document in dict.fromkeys(ranking(prediction))]
    ideal = sorted(grades.values(), reverse=True)
    relevant = sum(grade >= SETTINGS["relevant_from"] for grade in ideal) or 1
    hits = [rank for rank, gain in enumerate(gains, 1) if gain >= SETTINGS["relevant_from"]]
    precisions = [count / rank for count, rank in enumerate(hits, 1)]

    values = []
    for k in CUTOFFS:
        found = sum(rank <= k for rank in hits)
        divisor = min(relevant, k) if SETTINGS["map_divisor"] == "reachable" else relevant
        values += [dcg(gains[:k]) / (dcg(ideal[:k]) or 1), sum(precisions[:found]) / divisor]
        values += [found / k, found / relevant]
    values += [dcg(gains) / (dcg(ideal) or 1), sum(precisions) / relevant, 1 / hits[0] if hits else 0]
    return [*values, sum(rank <= relevant for rank in hits) / relevant, 1]


def metrics(sums: list[float]) -> dict[str, float]:
    return {name: total / sums[-1] for name, total in zip(METRICS, sums, strict=False)}


def dcg(gains: list[float]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, 1) if gain > 0)


def ranking(value: Any) -> list[str]:
    """Documents, best first. Given their scores, ties go to the later id, as in trec_eval."""
    if isinstance(value, dict):
        return sorted(value, key=lambda document: (single(value[document]), document), reverse=True)
    if isinstance(value, list):
        return [str(document) for document in value]
    return [] if value is None else str(value).split()


def single(score: float) -> float:
    """trec_eval 9 holds a score in single precision, which decides what is a tie."""
    if math.isnan(score):
        raise ValueError("a score is NaN")
    return float(struct.unpack("f", struct.pack("f", score))[0])
