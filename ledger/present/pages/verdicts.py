"""An audit's verdict as one page. Nothing on it comes from anywhere but the verdict."""

from evalledger.ledger.present.pages.html import render
from evalledger.ledger.present.pages.timeline import TimedAnchor
from evalledger.ledger.present.pages.view import View
from evalledger.verify.audit.verdict import Verdict

MAX_REPORTS = 200
"""Of each benchmark, from the top of its standings."""


def verdict_page(verdict: Verdict) -> bytes:
    """Audit with `keep_reports=True` for the page to hold each submission's report."""
    anchors = [TimedAnchor(dating, dating.latest) for dating in verdict.anchors]
    audited = [] if verdict.status == "fail" else verdict.benchmarks
    views = [(View(each.state, each.leaderboard, anchors), each.reports) for each in audited]
    return render("verdict.html", verdict=verdict, views=views, max_reports=MAX_REPORTS).content
