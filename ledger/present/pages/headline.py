"""The sentence that names the leader and says whether the lead is significant."""

from dataclasses import dataclass

from evalledger.ledger.present.pages.rulebook import is_bootstrapped
from evalledger.ledger.present.phrases import counted
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.results.standings import Row, Standings

FEW_ITEMS = 30


@dataclass(frozen=True, kw_only=True)
class Lead:
    leaders: list[Row]
    finding: str
    because: str


def lead_of(standings: Standings, rules: Rules) -> Lead | None:
    ranked = [row for row in standings.rows if row.rank is not None]
    if not ranked:
        return None
    leaders = [row for row in ranked if row.rank == 1]
    finding, because = _judge(ranked, leaders, paired=standings.bands_by == "paired")
    if is_bootstrapped(rules) and (n := ranked[0].n) is not None and n < FEW_ITEMS:
        because += f" With an n of only {n}, the intervals are rough, and tend to be too narrow."
    return Lead(leaders=leaders, finding=finding, because=because)


def _judge(ranked: list[Row], leaders: list[Row], *, paired: bool) -> tuple[str, str]:
    first, others = ranked[0], ranked[1:]
    if not others:
        return "No contest.", "It is the only ranked submission."
    if len(leaders) > 1:
        return "A tie.", f"{len(leaders):,} submissions have the same score."
    if first.n == 1 or (not paired and any(row.ci95 is None for row in ranked[:2])):
        return "The lead cannot be judged.", "There is no interval to say how much of it is chance."
    in_band = sum(row.band == first.band for row in others)
    if not in_band:
        test = "A paired test separates it from all others." if paired else "Its 95% interval overlaps no other."
        return "The lead is clear.", test
    if paired:
        rivals = counted(in_band, "other submission")
        return "The lead is not clear.", f"A paired test leaves it in one band with {rivals}."
    rivals = counted(sum(_overlap(first, row) for row in others) or in_band, "other submission")
    because = f"Its 95% interval overlaps that of {rivals}, so other test data might reorder them."
    return "The lead is not clear.", because


def span_of(row: Row) -> tuple[float, float]:
    return row.ci95 or (row.estimate or 0.0, row.estimate or 0.0)


def _overlap(one: Row, other: Row) -> bool:
    return span_of(one)[0] <= span_of(other)[1] and span_of(other)[0] <= span_of(one)[1]
