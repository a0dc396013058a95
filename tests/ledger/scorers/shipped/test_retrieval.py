import random

import pytest
import pytrec_eval

from evalledger.verify.tasks.scorer.program import ScorerError
from support.shipped import file_scores, scores, shipped

DOCUMENTS = [*(f"d{n}" for n in range(20)), "D1", "é", "文書", "文", "док", "😀", "\uff21"]
AT_K = {"ndcg": "ndcg_cut", "map": "map_cut", "precision": "P", "recall": "recall"}
THEIRS = {"ndcg": "ndcg", "map": "map", "mrr": "recip_rank", "r_precision": "Rprec"}
THEIRS |= {f"{ours}_at_{k}": f"{theirs}_{k}" for ours, theirs in AT_K.items() for k in (1, 5, 30)}
SCORES = [-1.0, 0.0, 0.5, 1.0, 1.0 + 1e-9, 1.0 + 1e-6, 7.25]


def lines(rng, layout, queries):
    rows = [layout.format(query, *pair) for query, values in queries.items() for pair in values.items()] + [""]
    return "\n".join(rng.sample(rows, len(rows))).encode()


@pytest.mark.parametrize("level", [1, 2])
def test_it_agrees_with_trec_eval(level):
    program = shipped("retrieval", cutoffs=[1, 5, 30], relevant_from=level)
    for seed in range(80):
        rng = random.Random(seed)
        qrels, run = (
            {query: {each: rng.choice(values) for each in rng.sample(DOCUMENTS, rng.randint(1, 20))} for query in ids}
            for values, ids in (([0, 0, 0, 1, 2, 3], ["1", "2", "問"]), (SCORES, rng.sample(["1", "2", "問", "x"], 3)))
        )
        each = pytrec_eval.RelevanceEvaluator(qrels, set(THEIRS.values()), relevance_level=level).evaluate(run)
        expected = {ours: sum(query[name] for query in each.values()) / len(qrels) for ours, name in THEIRS.items()}
        found = file_scores(program, lines(rng, "{} 0 {} {}", qrels), lines(rng, "{}\tQ0\t{}\t1\t{}\trun", run))
        assert found == pytest.approx(expected), seed


def test_a_cell_lists_documents():
    truth, prediction = ["a b c", [7]], ["a x", ["8", 7]]
    assert scores(shipped("retrieval", cutoffs=[2]), truth, prediction)["map_at_2"] == (1 / 3 + 1 / 2) / 2
    assert scores(shipped("retrieval", cutoffs=[2], map_divisor="reachable"), truth, prediction)["map_at_2"] == 0.5


def test_a_document_cannot_count_twice():
    with pytest.raises(ScorerError, match="listed twice"):
        scores(shipped("retrieval"), ["a"], ["a a"])
    with pytest.raises(ScorerError, match="line 2 repeats"):
        shipped("retrieval").read(b"1 Q0 a 1 2 r\n1 Q0 a 2 1 r\n", "predictions")


@pytest.mark.parametrize("line", [b"1 Q0 a 1 nan r", b"1 Q0 a 1 high r", b"1 0 a 1"])
def test_a_bad_line_is_named(line):
    with pytest.raises(ScorerError, match="line 2 is not `query Q0"):
        shipped("retrieval").read(b"\n" + line, "predictions")
