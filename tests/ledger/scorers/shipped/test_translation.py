# ruff: noqa: SIM905
import random

import pytest
from sacrebleu.metrics import BLEU, CHRF

from evalledger.verify.tasks.scorer.program import ScorerError
from support.shipped import scores, shipped

PIECES = [
    *"the cat The sat a a on mat 3 3.5 1,000 4- x-y it's (hi) &amp; &amp;lt; &quot; <skipped> İ ß".split(),
    *"кошка сидела قطة बिल्ली 猫 坐在 垫子 ねこ が แมว 고양이 𠀋 😀 “ — €".split(),
    *".,.,-!?/\\[]_`~$\u3002\uff0c\t\u00a0\u3000\u2028\n",
]


def segment(rng, like=()):
    if rng.random() < 0.1:
        return []
    kept = [piece for piece in like if rng.random() < 0.85]
    return kept + [rng.choice(PIECES) + rng.choice(["", " ", " "]) for _ in range(rng.randrange(3 if like else 25))]


@pytest.mark.parametrize("tokenize", ["13a", "zh", "char", "none"])
def test_it_agrees_with_sacrebleu(tokenize):
    for seed in range(60):
        rng = random.Random(seed)
        lowercase, word_order, count = rng.random() < 0.3, rng.choice([0, 2]), rng.choice([1, 1, 3])
        sources = [segment(rng) for _ in range(rng.choice([1, 1, 2, 8]))]
        if seed == 0:
            sources[0] = rng.choices(PIECES, k=1500)
        hypotheses, *streams = (["".join(segment(rng, each)) for each in sources] for _ in range(count + 1))
        settings = {"tokenize": tokenize, "lowercase": lowercase}
        program = shipped("translation", **settings, chrf_word_order=word_order, check_script=False)
        expected = {
            "bleu": BLEU(**settings).corpus_score(hypotheses, streams).score,
            "chrf": CHRF(lowercase=lowercase, word_order=word_order).corpus_score(hypotheses, streams).score,
        }
        assert scores(program, list(zip(*streams, strict=True)), hypotheses) == pytest.approx(expected, abs=1e-10), seed


def test_zh_sets_apart_the_same_characters_as_sacrebleu():
    characters = [chr(code) for code in [*range(0x1F00, 0x3500), *range(0x4D00, 0x4E10), *range(0x9F00, 0xA010)]]
    characters += map(chr, [*range(0xF800, 0x10010), 0x20000, 0x2F800])
    lines = ["x".join(characters[start : start + 40]) for start in range(0, len(characters), 40)]
    lengths = shipped("translation", tokenize="zh", check_script=False).items(lines, lines)[:, 5]
    assert lengths.tolist() == [len(BLEU(tokenize="zh").tokenizer(line).split()) for line in lines]


@pytest.mark.parametrize(
    ("text", "refused", "right"),
    [("猫坐在垫子上。", ["13a"], "zh"), ("ねこがマットの上にすわった。", ["13a", "zh"], "char")],
)
def test_text_without_spaces_is_refused_by_a_tokeniser_that_cannot_split_it(text, refused, right):
    for tokenize in refused:
        with pytest.raises(ScorerError, match=f"--set tokenize={right}"):
            scores(shipped("translation", tokenize=tokenize), [text], [text])
    assert scores(shipped("translation", tokenize=right), [text], [text]) == {"bleu": 100, "chrf": 100}


def test_a_quotation_in_an_english_line_or_a_chinese_hypothesis_is_not_refused():
    assert scores(shipped("translation"), ["The sign said 禁止吸烟 in red."], ["禁止吸烟"])["bleu"] == 0


def test_several_references_share_a_line():
    program = shipped("translation", references=2)
    assert scores(program, ["x y\ta b c d"], ["a b c d"]) == {"bleu": 100, "chrf": 100}
    with pytest.raises(ScorerError, match="must have 2 references"):
        scores(program, ["a"], ["a"])
