"""Print leaderboards and audit verdicts."""

from typing import Any

from evalledger.ledger.present import phrases
from evalledger.ledger.present.phrases import counted
from evalledger.ledger.present.terminal.output import print_table, say, say_left_out, say_verdict
from evalledger.schemas.entries import OPERATOR
lazy from evalledger.ledger.actions.status import BenchmarkStatus
lazy from evalledger.schemas.entries import Disclosure, Extension, Reveal
lazy from evalledger.verify.audit.findings import Finding
lazy from evalledger.verify.audit.verdict import AuditedBenchmark, Verdict
lazy from evalledger.verify.results.standings import Leaderboard, Standings

MAX_ROWS = 500
_MAX_BOARDS = 10

_COLORS = {"pass": "green", "fail": "red", "incomplete": "yellow"}


def waiting_lines(status: BenchmarkStatus) -> list[str]:
    """A warning to wait, if hash-only submissions are still unopened."""
    awaited = f"{status.benchmark} awaits the opening of {counted(status.unopened, 'hash-only submission')}."
    return [f"{awaited} Leave time for that before you score or reveal."] if status.unopened else []


def show_leaderboard(board: Leaderboard, *, audited: bool = False, limit: int | None = None) -> None:
    metric = board.metric
    direction = phrases.direction(metric) if metric else "no score"
    say(f"{board.benchmark}{f' ({board.title})' if board.title else ''}: {board.phase}; {direction}", bold=True)
    for standings in reversed(board.standings):
        if len(board.standings) > 1:
            why = f"corrected: {standings.correction}" if standings.correction else "as first sealed"
            say(f"\nUnder truth version {standings.truth_version} ({why})")
        _show_standings(standings, metric.name if metric else None, audited, limit)


def _show_standings(standings: Standings, metric: str | None, audited: bool, limit: int | None) -> None:
    rows = standings.rows[:limit]
    if not rows:
        say("No submissions yet.")
        return
    columns: dict[str, Any] = {"rank": lambda row: row.rank or "-"} if metric else {"entry": lambda row: row.entry}
    columns["name"] = phrases.name
    if any(row.author != OPERATOR for row in rows):
        columns["author"] = lambda row: phrases.signer(row.author)
    if metric:
        columns[metric] = lambda row: phrases.number(row.estimate)
        columns["95% interval"] = lambda row: phrases.interval(row.ci95)
        columns["n"] = lambda row: phrases.number(row.n)
        columns["band"] = lambda row: row.band or "-"
        columns["could rank"] = phrases.rank_range
    else:
        columns["committed"] = lambda row: phrases.moment(row.time)
    columns |= {"order": phrases.order, "evidence": lambda row: row.evidence}
    if audited and metric:
        columns["recomputed"] = lambda row: row.recomputed
    if any(phrases.why_unranked(row, metric) for row in rows):
        columns["unranked because" if metric else "remark"] = lambda row: phrases.why_unranked(row, metric)
    cells = [[cell(row) for cell in columns.values()] for row in rows]
    print_table(list(columns), cells, right=("rank", "entry", metric or "", "n", "band"))
    say_left_out(len(standings.rows) - len(rows))
    if not standings.final and any(row.estimate is not None for row in rows):
        say("These are interim scores, rounded to four significant digits.")
    if standings.notes:
        say(phrases.sentence(standings.notes), color="yellow")
    if standings.bands_by == "paired" and len(standings.rows) > 1:
        say("Bands come from a paired test, which can tell apart submissions whose own intervals overlap.")


def show_verdict(verdict: Verdict, *, caveats: bool = True) -> None:
    if len(verdict.benchmarks) > _MAX_BOARDS:
        _list_benchmarks(verdict.benchmarks)
    else:
        for benchmark in verdict.benchmarks:
            show_leaderboard(benchmark.leaderboard, audited=True, limit=MAX_ROWS)
            _show_events(benchmark)
            say()
    for dating in verdict.anchors[-MAX_ROWS:]:
        when = f" by {phrases.moment(dating.latest)}" if dating.latest else ""
        trust = "trusted" if dating.trusted else "observable only" if dating.method == "git" else "not trusted"
        say(f"Anchor at entry {dating.entry} ({dating.method}, {trust}): {dating.size:,} entries{when}, {dating.by}")
    if caveats and verdict.status != "fail":
        say("Not shown:")
        for remark in verdict.not_shown:
            say(f"  {remark}")
        say()
    for finding in verdict.findings:
        _show_finding(finding)
    say_verdict(verdict.status, phrases.conclusion(verdict), _COLORS[verdict.status])
    if verdict.checkpoint and verdict.status != "fail":
        origin, size, root = verdict.checkpoint
        say(f"  checkpoint  {origin}, {counted(size, 'entry', 'entries')}, root {root.hex()[:16]}")
        if verdict.key:
            say(f"  signed by   {verdict.key} ({phrases.TRUSTED_BY[verdict.trusted_by]})")
        if verdict.extends:
            say(f"  extends     {phrases.extended(verdict)}")
        if verdict.receipt is None:
            say(f"  the ledger holds {counted(verdict.other_benchmarks, 'other benchmark')}")


def _list_benchmarks(benchmarks: list[AuditedBenchmark]) -> None:
    rows = [(b.state.rules.id, b.state.phase(b.time), len(b.state.submissions), b.recomputed) for b in benchmarks]
    print_table(["benchmark", "phase", "submissions", "recomputed"], rows, right=("submissions", "recomputed"))
    say("--json and --html give the standings of each.\n")


def _show_events(benchmark: AuditedBenchmark) -> None:
    for event in benchmark.state.events:
        match event.body:
            case Extension(closes_at=closes_at, reason=reason):
                say(f"Entry {event.index} extends the deadline to {phrases.moment(closes_at)}: {reason}")
            case Disclosure(reason=reason, recipient=recipient):
                say(f"Entry {event.index} discloses the truth{f' to {recipient}' if recipient else ''}: {reason}")
            case Reveal(custody=custody) if custody:
                say(f"Attestation of custody by {custody.by}, which is their word and not proof: {custody.statement}")


def _show_finding(finding: Finding) -> None:
    place = ", ".join(filter(None, [None if finding.entry is None else f"entry {finding.entry}", finding.file]))
    say(f"[{finding.code}] {place}{': ' if place else ''}{finding.message}", color=_COLORS[finding.severity])
    for label, value in (("expected", finding.expected), ("found", finding.found)):
        if value is not None:
            say(f"    {label} {str(value)[:600]}")
