import itertools
import random

import jiwer
import pytest

from evalledger.verify.tasks.scorer.program import ScorerError
from support.shipped import file_scores, scores, shipped

WORDS = "a a b the The it's no. кошка Кошка قطة बिल्ली 고양이 😀 { / }".split()  # noqa: SIM905


def utterance(rng, words):
    return rng.choice([" ", " ", "  "]).join(rng.choices(words, k=rng.choice([0, 1, 3, 10, 80])))


@pytest.mark.parametrize(("words", "settings"), [(WORDS, {}), ([*WORDS, "猫坐", "ねこ"], {"split_unspaced": False})])
def test_it_agrees_with_jiwer(words, settings):
    program = shipped("transcripts", **settings)
    for seed in range(60):
        rng = random.Random(seed)
        count = rng.choice([1, 1, 5])
        references, hypotheses = ([utterance(rng, words) for _ in range(count)] for _ in range(2))
        expected = {"wer": jiwer.wer(references, hypotheses), "cer": jiwer.cer(references, hypotheses)}
        assert scores(program, references, hypotheses) == pytest.approx(expected), seed


def test_each_chinese_or_japanese_character_is_a_word():
    assert scores(shipped("transcripts"), ["我用iPhone打电话"], ["我用 iPhone 打电画"])["wer"] == 1 / 6
    assert scores(shipped("transcripts"), ["ねこがいる"], ["ねこはいる"])["wer"] == 1 / 5


def test_alternations_take_the_reading_with_the_fewest_edits():
    program = shipped("transcripts")
    for seed in range(40):
        rng = random.Random(seed)
        slots = [rng.sample(["a", "b", "a b", "c c", "@"], rng.choice([1, 2, 3])) for _ in range(4)]
        reference = "a " + " ".join("{ " + " / ".join(slot) + " }" for slot in slots)
        hypothesis = " ".join(rng.choices("abc", k=rng.randrange(8)))
        readings = (" ".join(["a", *choice]).replace("@", "") for choice in itertools.product(*slots))
        counts = (jiwer.process_words(reading, hypothesis) for reading in readings)
        fewest = min(each.substitutions + each.deletions + each.insertions for each in counts)
        assert program.items([{"trn": reference}], [hypothesis])[0, 0] == fewest, seed


@pytest.mark.parametrize(
    ("settings", "truth", "prediction", "wer"),
    [
        ({}, b"A b (U1)\n;; note\nc d (u2)\n", b"c d (U2)\r\na b (u1)\r\n", 0),
        ({"case": "keep"}, b"A b (u1)\n", b"a b (u1)\n", 0.5),
        ({}, b"A b\n\nc (laughs)\n", b"a b\nx\nc (laughs)", 0.5),
        ({"case": "ignore", "punctuation": "remove"}, "«Oui», dit-il.\n".encode(), b"oui ditil\n", 0),
        ({"format": "kaldi"}, b"u1 a b c\nu2 d\n", b"u2\nu1 a b c\n", 0.25),
    ],
)
def test_layouts_and_settings(settings, truth, prediction, wer):
    assert file_scores(shipped("transcripts", **settings), truth, prediction)["wer"] == wer


@pytest.mark.parametrize(("data", "message"), [(b"a (u)\nb (U)\n", "line 2 repeats"), (b"a (u)\nb\n", "line 2 does")])
def test_a_bad_line_is_named(data, message):
    with pytest.raises(ScorerError, match=message):
        shipped("transcripts", format="trn").read(data, "predictions")


def test_json_is_not_scored_as_speech():
    with pytest.raises(ScorerError, match="this is JSON"):
        shipped("transcripts").read(b'{"id": 1, "text": "a"}\n', "truth")


def test_kaldis_ids_are_not_scored_as_words():
    truth, prediction = b"u1 hello world\nu2 good day\n", b"u2 good day\nu1 hello word\n"
    with pytest.raises(ScorerError, match="format=kaldi"):
        shipped("transcripts").read(truth, "truth")
    assert file_scores(shipped("transcripts", format="lines"), truth, prediction)["wer"] == 1
