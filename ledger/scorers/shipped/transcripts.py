"""Word and character error rates: all the edits, over the length of all the references.

A file has one utterance a line: plain, as sclite's `words (id)`, or as Kaldi's `id words`.
"""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

SETTINGS: dict[str, Any] = {
    "format": "auto",  # lines, trn or kaldi; auto is trn if every line ends in an (id), and otherwise lines
    "case": "auto",  # keep or ignore; auto ignores it if the truth is trn, as sclite does, and otherwise keeps it
    "punctuation": "keep",  # or remove
    "split_unspaced": True,  # each character of Chinese, Japanese, Thai, Lao, Khmer or Burmese is a word
}
METRICS = {"wer": "lower", "cer": "lower"}
TABLES = True

CHOICES = {"format": "auto lines trn kaldi", "case": "auto keep ignore", "punctuation": "keep remove"}
for name, choices in CHOICES.items():
    if SETTINGS[name] not in choices.split():
        raise ValueError(f"{name} must be one of: {choices}")

TRN_ID = re.compile(r"\(([^()\s]+)\)\s*$")
ALTERNATION = re.compile(r"\{([^{}]*)\}")
UNSPACED = (
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3001-\u30ff"  # Thai, Lao, Burmese, Khmer, kana
    "\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff])"
)


def read(data: bytes, role: str) -> dict[Any, Any]:
    text, layout = data.decode("utf-8-sig"), SETTINGS["format"]
    lines = dict(enumerate(text.removesuffix("\n").split("\n") if text else [], 1))
    filled = {number: line for number, line in lines.items() if line.strip() and not line.startswith(";;")}
    if layout == "auto":
        if re.match(r'\s*(\[\s*)?[{[]\s*"', text):
            raise ValueError("this is JSON; give a CSV or Parquet table, or one utterance a line")
        layout = "trn" if filled and all(map(TRN_ID.search, filled.values())) else "lines"
        if (layout, role) == ("lines", "truth") and may_be_ids([line.split()[0] for line in filled.values()]):
            raise ValueError("every line starts with what may be an id; pass --set format=kaldi or --set format=lines")
    if layout == "lines":
        return {number: line.strip() for number, line in lines.items()}
    utterances: dict[str, Any] = {}
    for number, line in filled.items():
        if layout == "kaldi":
            key, words = [*line.split(maxsplit=1), ""][:2]
        elif found := TRN_ID.search(line):
            key, words = found[1].lower(), line[: found.start()]
        else:
            raise ValueError(f"line {number} does not end in an (id)")
        if key in utterances:
            raise ValueError(f"line {number} repeats the id {key}")
        utterances[key] = {"trn": words.strip()} if (layout, role) == ("trn", "truth") else words.strip()
    return utterances


def may_be_ids(words: list[str]) -> bool:
    return 1 < len(words) == len(set(words)) and all(re.search("[0-9_]", word) for word in words)


def check(prediction: Any) -> str | None:
    return None if isinstance(prediction, str | None) else "a transcript must be text"


def item(truth: str | dict[str, str], prediction: str | None) -> list[int]:
    ignore_case = SETTINGS["case"] == "ignore" or (SETTINGS["case"] == "auto" and isinstance(truth, dict))
    hypothesis = cleaned(prediction or "", ignore_case)
    if isinstance(truth, dict):
        truth = closest(truth["trn"], words(hypothesis), ignore_case)
    reference = cleaned(truth, ignore_case)
    wanted = words(reference)
    return [edits(wanted, words(hypothesis)), len(wanted), edits(reference, hypothesis), len(reference)]


def metrics(sums: list[float]) -> dict[str, float]:
    return {"wer": sums[0] / (sums[1] or 1), "cer": sums[2] / (sums[3] or 1)}


def cleaned(text: str, ignore_case: bool) -> str:
    if SETTINGS["punctuation"] == "remove":
        text = " ".join("".join(each for each in text if unicodedata.category(each)[0] != "P").split())
    return (text.lower() if ignore_case else text).strip()


def words(text: str) -> list[str]:
    if SETTINGS["split_unspaced"] and not text.isascii():
        text = " ".join(re.split(UNSPACED, text))
    return text.split()


def edits(reference: Sequence[str], hypothesis: Sequence[str]) -> int:
    """Levenshtein distance by Myers's method: a column of the table is the bits where it rises and where it falls."""
    places: dict[str, int] = {}
    for place, symbol in enumerate(reference):
        places[symbol] = places.get(symbol, 0) | 1 << place
    rises = full = (1 << len(reference)) - 1
    falls = 0
    for symbol in hypothesis:
        same = places.get(symbol, 0) | falls
        level = ((same & rises) + rises ^ rises) | same
        gains, losses = (falls | (level | rises) ^ full) << 1 | 1, (rises & level) << 1
        rises, falls = (losses | (level | gains) ^ full) & full, gains & level & full
    return len(hypothesis) + rises.bit_count() - falls.bit_count()


def closest(reference: str, hypothesis: list[str], ignore_case: bool) -> str:
    """The reading of each `{ this / that / @ }` that takes the fewest edits, or the first such. `@` is no word."""
    parts = ALTERNATION.split(reference)
    if len(parts) == 1:
        return reference
    slots = [
        ["" if choice.strip() == "@" else choice for choice in part.split("/")] if position % 2 else [part]
        for position, part in enumerate(parts)
    ]
    # For each start of the hypothesis: the fewest edits so far, and the choices that give them.
    best: list[tuple[int, tuple[int, ...]]] = [(length, ()) for length in range(len(hypothesis) + 1)]
    for slot in slots:
        rows = []
        for number, choice in enumerate(slot):
            row = [(cost, (*path, number)) for cost, path in best]
            for word in words(cleaned(choice, ignore_case)):
                above, row = row, [(row[0][0] + 1, row[0][1])]
                for heard, corner, up in zip(hypothesis, above, above[1:], strict=False):
                    cost, path = min(up, row[-1])
                    row.append(min((cost + 1, path), (corner[0] + (heard != word), corner[1])))
            rows.append(row)
        best = [min(cells) for cells in zip(*rows, strict=True)]
    return " ".join(" ".join(slot[number] for slot, number in zip(slots, best[-1][1], strict=True)).split())
