import random

import pytest
from seqeval.metrics import f1_score, precision_score, recall_score
from seqeval.scheme import IOB2, IOBES

from evalledger.verify.tasks.scorer.program import ScorerError
from support.shipped import file_scores, scores, shipped

TOKENS = ["word", "#", "東京", "Москва", "\u00a0", "\u2028", "\x85"]


def conll(rng, sentences):
    ending, gap = rng.choice(["\n", "\r\n"]), rng.choice([" ", "\t", " NN "])
    blocks = ["".join(f"{rng.choice(TOKENS)}{gap}{tag}{ending}" for tag in tags) for tags in sentences]
    return (rng.choice(["", "-DOCSTART- O\n\n", "# id = 1\n"]) + (ending * rng.choice([1, 2])).join(blocks)).encode()


@pytest.mark.filterwarnings("ignore::FutureWarning:seqeval")
@pytest.mark.parametrize(
    ("scheme", "marks", "options"),
    [
        ("conlleval", "BI", {}),
        ("conlleval", "BIES", {}),
        ("iob2", "BI", {"mode": "strict", "scheme": IOB2}),
        ("iobes", "BIES", {"mode": "strict", "scheme": IOBES}),
    ],
)
def test_it_agrees_with_seqeval(scheme, marks, options):
    program = shipped("spans", scheme=scheme)
    tags = ["O", "O", *(f"{mark}-{kind}" for mark in marks for kind in ("creative-work", "地名"))]
    for seed in range(40):
        rng = random.Random(seed)
        truth = [rng.choices(tags, k=rng.randint(1, 12)) for _ in range(rng.choice([1, 10]))]
        guess = [[rng.choice([tag, tag, tag, rng.choice(tags)]) if seed else "O" for tag in each] for each in truth]
        peers = {"f1": f1_score, "precision": precision_score, "recall": recall_score}
        expected = {name: peer(truth, guess, zero_division=0, **options) for name, peer in peers.items()}
        assert file_scores(program, conll(rng, truth), conll(rng, guess)) == pytest.approx(expected), seed


def test_one_file_may_hold_both_columns():
    data = b"Ann B-PER B-PER\nin O O\nOslo B-LOC O\n"
    assert file_scores(shipped("spans", truth_column=-2), data, data) == {"f1": 2 / 3, "precision": 1, "recall": 0.5}


def test_bilou_is_read_as_iobes():
    assert scores(shipped("spans"), [["B-X", "E-X", "S-X"]], ["B-X L-X U-X"])["f1"] == 1


def test_faults_are_named():
    program = shipped("spans")
    with pytest.raises(ScorerError, match="line 2 has 'PER'"):
        program.read(b"a O\nb PER\n", "predictions")
    with pytest.raises(ScorerError, match="'PER' is not a tag"):
        scores(program, ["O"], ["PER"])
    with pytest.raises(ScorerError, match="2 tokens, and the prediction 1 tags"):
        scores(program, ["O O"], ["O"])
