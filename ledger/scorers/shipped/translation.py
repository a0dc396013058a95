"""BLEU and chrF of a corpus, as sacreBLEU defines them, on a scale of 100.

A file has one segment a line. With `references` above 1, each line of the truth holds that many, separated by tabs.
"""

import math
import re
import string
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

SETTINGS: dict[str, Any] = {
    "tokenize": "13a",  # for BLEU: 13a, zh (Chinese), char (Japanese, Thai) or none (already tokenised)
    "check_script": True,  # refuse a reference that this tokeniser cannot split into words
    "lowercase": False,
    "references": 1,
    "chrf_word_order": 0,  # 2 gives chrF++
}
METRICS = {"bleu": "higher", "chrf": "higher"}

if SETTINGS["tokenize"] not in ("13a", "zh", "char", "none"):
    raise ValueError("tokenize must be 13a, zh, char or none")
if SETTINGS["references"] < 1 or not 0 <= SETTINGS["chrf_word_order"] <= 6:
    raise ValueError("references must be at least 1, and chrf_word_order from 0 to 6")

SYMBOL = re.compile("([" + re.escape("".join(mark for mark in string.punctuation if mark not in "',-.")) + "])")
STOP_AFTER_TEXT = re.compile(r"([^0-9])([.,])")
STOP_BEFORE_TEXT = re.compile(r"([.,])([^0-9])")
DASH_AFTER_DIGIT = re.compile(r"-(?<=[0-9]-)")
BITS = [1 << place for place in range(1000)]
ESCAPES = {"<skipped>": "", "-\n": "", "&quot;": '"', "&amp;": "&", "&lt;": "<", "&gt;": ">"}
# What sacreBLEU's zh sets apart in practice, which includes general punctuation and no character beyond U+FFFF.
CHINESE = (
    "([\u2001-\u2a6d\u2e80-\u2fdf\u2ff0-\u303f\u3100-\u312f\u31a0-\u31ef\u3200-\u4db5\u4e00-\u9fbb"
    "\uf900-\ufa2d\ufa30-\ufa6a\ufa70-\ufad9\ufe10-\ufe1f\ufe30-\ufe4f\uff00-\uffef])"
)
# Thai, Lao, Burmese, Khmer and kana, and then the Chinese characters.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff"
HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
UNSPLIT = {"13a": f"[{UNSPACED}{HAN}]", "zh": f"[{UNSPACED}]"}.get(SETTINGS["tokenize"])


def item(truth: str | list[str], hypothesis: str) -> list[int]:
    if not isinstance(hypothesis, str):
        raise ValueError("a translation must be text")
    references = references_of(truth)
    if SETTINGS["lowercase"]:
        references, hypothesis = [text.lower() for text in references], hypothesis.lower()
    check_script(references[0])

    words, choices = tokens(hypothesis), [tokens(text) for text in references]
    length = len(words)
    closest = min([(abs(len(choice) - length), len(choice)) for choice in choices])[1]
    counts = [closest, *matches(words, choices, 4), *[length - n if length > n else 0 for n in range(4)]]

    candidates = [chrf_counts(hypothesis, text) for text in references]
    return counts + (max(candidates, key=chrf) if len(candidates) > 1 else candidates[0])


def metrics(sums: list[float]) -> dict[str, float]:
    return {"bleu": bleu(sums[0], sums[1:5], sums[5:9]), "chrf": chrf(sums[9:])}


def references_of(truth: str | list[str]) -> list[str]:
    if isinstance(truth, list):
        return truth
    references = truth.split("\t") if SETTINGS["references"] > 1 else [truth]
    if len(references) != SETTINGS["references"]:
        raise ValueError(f"the line must have {SETTINGS['references']} references, separated by tabs")
    return references


def bleu(reference_length: float, matched: list[float], totals: list[float]) -> float:
    if not any(matched) or not all(totals):
        return 0.0
    logarithm, credit = 0.0, 1.0
    for count, total in zip(matched, totals, strict=True):
        if not count:  # NIST's smoothing: the first order with no match counts a half, the next a quarter
            count = credit = credit / 2
        logarithm += math.log(count / total) / 4
    return 100 * math.exp(logarithm + min(0, 1 - reference_length / totals[0]))


def chrf(counts: Sequence[float]) -> float:
    """The F-score, with a beta of 2, of the mean precision and the mean recall over the orders that occur."""
    precision = recall = orders = 0.0
    for given, wanted, matched in zip(counts[::3], counts[1::3], counts[2::3], strict=True):
        if given and wanted:
            precision, recall, orders = precision + matched / given, recall + matched / wanted, orders + 1
    if not precision:
        return 0.0
    precision, recall = precision / orders, recall / orders
    return 100 * (5 * precision * recall / (4 * precision + recall))


def chrf_counts(hypothesis: str, reference: str) -> list[int]:
    """For each order: the n-grams of the hypothesis, those of the reference, and those that match."""
    counts = overlap("".join(hypothesis.split()), "".join(reference.split()), 6)
    if orders := SETTINGS["chrf_word_order"]:
        counts += overlap(chrf_words(hypothesis), chrf_words(reference), orders)
    return counts


def overlap(hypothesis: Sequence[str], reference: Sequence[str], orders: int) -> list[int]:
    counts, given, wanted = [], len(hypothesis), len(reference)
    for n, matched in enumerate(matches(hypothesis, [reference], orders)):
        counts += [given - n if given > n else 0, wanted - n, matched] if wanted > n else [0, 0, 0]
    return counts


def matches(hypothesis: Sequence[str], references: Sequence[Sequence[str]], orders: int) -> list[int]:
    """For each n up to `orders`, the hypothesis's n-grams, each counted at most as often as one reference has it."""
    if len(references) == 1 and len(references[0]) < len(BITS):
        return quick_matches(hypothesis, references[0], orders)
    counts = []
    for n in range(1, orders + 1):
        given, *others = (
            Counter(zip(*(text[start:] for start in range(n)), strict=False)) for text in (hypothesis, *references)
        )
        for other in others[1:]:
            others[0] |= other
        counts.append((given & others[0]).total())
    return counts


def quick_matches(hypothesis: Sequence[str], reference: Sequence[str], orders: int) -> list[int]:
    """`matches` for one short reference, several times as fast, with all the orders side by side in one integer.

    Each order has a lane of bits: one for each place in the reference, and a spare one to borrow from.
    """
    lane, width = BITS[len(reference)] - 1, len(reference) + 1
    lanes = first_bits(width, orders)
    masks: dict[str, int] = defaultdict(int)
    for symbol, bit in zip(reference, BITS, strict=False):
        masks[symbol] = masks[symbol] | bit if symbol in masks else bit
    for symbol in masks.keys() & hypothesis:
        masks[symbol] *= lanes
    ends, unused, spares, step = 0, lane * lanes, (lane + 1) * lanes, width + 1
    for mask in map(masks.__getitem__, hypothesis):
        # Where the n-gram that ends here ends in the reference. It uses up the first such place that is left.
        ends = (ends << step | lane) & mask
        left = ends & unused
        unused ^= left & (spares - left)
    return [len(reference) - (unused >> width * n & lane).bit_count() for n in range(orders)]


@cache
def first_bits(width: int, orders: int) -> int:
    return sum(1 << width * n for n in range(orders))


def tokens(text: str) -> list[str]:
    text = text.rstrip()
    match SETTINGS["tokenize"]:
        case "none":
            return text.split()
        case "char":
            return list("".join(text.split()))
        case "zh":
            return pieces(" ".join(re.split(CHINESE, text.lstrip())))
    if "&" in text or "<" in text or "\n" in text:
        for escape, plain in ESCAPES.items():
            text = text.replace(escape, plain)
    words = []
    for word in text.split():
        if word.isalnum():
            words.append(word)
        elif word[-1] in ".," and word[:-1].isalnum():
            words += word[:-1], word[-1]
        else:
            words += pieces(f" {word} ")
    return words


def pieces(text: str) -> list[str]:
    """The rules of mteval-v13a: punctuation stands apart, except apostrophes, hyphens and the marks inside a number."""
    text = STOP_AFTER_TEXT.sub(r"\1 \2 ", " ".join(SYMBOL.split(text)))
    return DASH_AFTER_DIGIT.sub(" - ", STOP_BEFORE_TEXT.sub(r" \1 \2", text)).split()


def chrf_words(text: str) -> list[str]:
    """Words, each with one mark set apart: the one at its end, or else the one at its start."""
    words = []
    for word in text.split():
        cut = -1 if word[-1] in string.punctuation else 1 if word[0] in string.punctuation else 0
        words += [part for part in (word[:cut], word[cut:]) if part]
    return words


def check_script(reference: str) -> None:
    if UNSPLIT and SETTINGS["check_script"] and not reference.isascii():
        unsplit = len(re.findall(UNSPLIT, reference))
        if unsplit > 3 and 2 * unsplit > sum(map(str.isalpha, reference)):
            raise ValueError(
                f"the tokeniser {SETTINGS['tokenize']} cannot find the words of this reference. Use --set tokenize=zh "
                "for Chinese, --set tokenize=char for Japanese or Thai, or --set check_script=false for a stray line"
            )
