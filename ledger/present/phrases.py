"""Wording and number formats shared by the terminal and the pages."""

import math

from evalledger.schemas.errors import listed
lazy from evalledger.schemas.report import Interval
lazy from evalledger.schemas.v2.rules import Metric
lazy from evalledger.verify.audit.verdict import Verdict
lazy from evalledger.verify.results.standings import Row
lazy from evalledger.verify.tasks.sections import Cell, Score

_BENCHMARKS_TOLD = 10
REASONS = {
    "failed": "the run gave no predictions",
    "unopened": "committed by hash and not opened",
    "opened-late": "opened after a final score or the reveal",
    "replaced": "replaced by a later submission",
    "superseded": "a later submission counts for its team",
    "withdrawn": "withdrawn",
    "disqualified": "disqualified",
    "late": "committed after the close",
    "not-blind": "committed after the truth was known",
    "unscored": "not scored",
    "failures": "has missing or failed predictions",
    "model-card": "no model card that passes preflight, or stale provenance",
    "undefined": "the metric is undefined",
    "no-model-card": "the benchmark requires a model card",
    "scorer-failed": "the scorer fails on these predictions",
    "scorer-stopped": "the scorer was stopped on these predictions",
    "stale-provenance": "the region results do not repeat the card's hashes",
}


def number(value: float | None) -> str:
    """Four decimals, or four significant digits where those would not do."""
    if value is None:
        return "-"
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.4f}" if value == 0 or -3 <= math.log10(abs(value)) < 7 else f"{value:.3e}"


def cell(value: Cell) -> str:
    return value if isinstance(value, str) else number(value)


def score_remark(score: Score) -> str:
    return "failed" if score.failed else "" if score.n is None else f"n = {score.n:,}"


def interval(bounds: Interval | None) -> str:
    return "-" if bounds is None else f"[{number(bounds[0])}, {number(bounds[1])}]"


def reason(code: str) -> str:
    return REASONS.get(code) or code.replace("preflight:", "fails the preflight check ")


def why_unranked(row: Row, scored: object = True) -> str:
    """Where nothing is `scored`, having no score is not worth a remark."""
    if not scored and row.reasons == ["unscored"]:
        return ""
    return "; ".join(reason(code) + (f": {row.remarks[code]}" if code in row.remarks else "") for code in row.reasons)


def label(name: str, entry: int, replaced: object) -> str:
    """A submission's name, as NAME@ENTRY if the name was used again."""
    return f"{name}@{entry}" if replaced else name


def name(row: Row) -> str:
    return label(row.name, row.entry, "replaced" in row.reasons)


def signer(key: str) -> str:
    """A key's name and id, without the key itself. A team's name stays as it is."""
    return "+".join(key.split("+")[:2])


def order(row: Row) -> str:
    return f"adaptive ({row.scores_seen} seen)" if row.order == "adaptive" else row.order


def rank_range(row: Row) -> str:
    if row.rank_range is None:
        return ""
    best, worst = row.rank_range
    return str(best) if best == worst else f"{best}-{worst}"


def moment(time: str) -> str:
    return f"{time[:10]} {time[11:19]} UTC"


ORDERS = {
    "blind": "committed before the log showed any score or any disclosure of the truth",
    "adaptive": "committed after scores had been published, which may have guided it",
    "open": "made against public truth, so no blindness is claimed",
    "late": REASONS["late"],
    "not-blind": REASONS["not-blind"],
}
EVIDENCE = {
    "anchored": "an outside party, trusted by whoever made this page, dates it before the deadline and any disclosure",
    "self-asserted": "its time rests on the operator's own clock",
}
TRUSTED_BY = {
    "key": "the key you gave",
    "key-rotated": "reached by signed rotations from the key you gave",
    "policy": "your trust file",
    "policy-rotated": "reached by signed rotations from a key in your trust file",
    "pin": "your own pin",
    None: "not trusted",
}


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def extended(verdict: Verdict) -> str:
    """The checkpoints and receipts from earlier that the log was found to extend."""
    entries = sorted({each.entry for each in verdict.extends if each.entry is not None})
    sizes = sorted({each.size for each in verdict.extends if each.entry is None})
    parts = []
    if entries:
        noun = "entries" if entries[1:] else "entry"
        parts.append(f"{counted(len(entries), 'receipt')} (for {noun} {listed(entries)})")
    if sizes:
        parts.append(f"{counted(len(sizes), 'checkpoint')} (of size {listed(sizes)})")
    return " and ".join(parts)


def words(key: str) -> str:
    return key.replace("_", " ").capitalize()


def direction(metric: Metric) -> str:
    return f"{metric.name}, {'higher' if metric.higher_is_better else 'lower'} is better"


def conclusion(verdict: Verdict) -> str:
    if verdict.status == "fail":
        return f"{counted(len(verdict.findings), 'finding')}. Do not rely on these results."
    if verdict.status == "incomplete":
        return f"nothing failed, but not everything could be checked.{_circumstances(verdict)}"
    if verdict.receipt is not None:
        header, body = verdict.receipt["header"], verdict.receipt["body"]
        return f"entry {header['index']} ({' '.join(filter(None, [header['kind'], body.get('name')]))}) is in the log."
    return f"every entry holds, and {_scores_checked(verdict)}.{_circumstances(verdict)}"


def _scores_checked(verdict: Verdict) -> str:
    full, aggregate = (sum(each.count(how) for each in verdict.benchmarks) for how in ("full", "aggregate"))
    recomputed = f"{counted(full, 'score')} {'was' if full == 1 else 'were'} recomputed"
    aggregated = f"{counted(aggregate, 'was', 'were')} only aggregated from the operator's figures"
    return f"{recomputed}; {aggregated}" if aggregate else recomputed


def _circumstances(verdict: Verdict) -> str:
    """The caveats of a verdict: what was taken on trust, and the notes on the standings."""
    noted = {each.state.rules.id: notes for each in verdict.benchmarks if (notes := each.notes)}
    if len(verdict.benchmarks) > 1:
        told = [f"In {name}: {'; '.join(notes)}." for name, notes in list(noted.items())[:_BENCHMARKS_TOLD]]
        if len(noted) > _BENCHMARKS_TOLD:
            told.append(f"{len(noted) - _BENCHMARKS_TOLD:,} more benchmarks have notes, which --json gives.")
    else:
        told = [sentence(notes) for notes in noted.values()]
    if any(each.rests_on_own_clock for each in verdict.benchmarks):
        told.append("Times rest on the operator's own clock.")
    return "".join(f" {each}" for each in told)


def sentence(phrases: list[str]) -> str:
    text = "; ".join(phrases)
    return f"{text[:1].upper()}{text[1:]}."
