"""Wrong clocks and long silences. Benchmark `birds` closes on day 30, and `other` has no deadline."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from evalledger.ledger.actions.backup.restore import Inputs, restore
from evalledger.ledger.api import Ledger
from evalledger.ledger.audit.targets import verify
from evalledger.ledger.present.pages.site import Site
from evalledger.schemas.entries import Close
from evalledger.schemas.errors import Refused
from evalledger.schemas.primitives import format_time
from support.dishonest import Operator, outcome
from support.server import Team, organiser, post, predictions, publish, refusal, serving


class Calendar:
    def __init__(self, start):
        self.start, self.day = start, 0

    def __call__(self):
        return self.start + timedelta(days=self.day)


@pytest.fixture
def clock():
    return Calendar(datetime.now(UTC))


@pytest.fixture
def ledger(clock):
    with organiser(init={"clock": clock}, closes_at=format_time(clock() + timedelta(days=30))) as ledger:
        publish(ledger, "other")
        yield ledger


def submit(ledger, benchmark="birds", **options):
    return ledger.commit_predictions(benchmark, predictions(), name="model", **options)


@pytest.mark.parametrize("act", [lambda ledger: submit(ledger, "other"), Ledger.rotate_key], ids=["other", "key"])
def test_an_entry_about_something_else_closes_nothing(ledger, clock, act):
    clock.day = 60
    act(ledger)
    clock.day = 1
    assert ledger.status("birds").benchmarks[0].phase == ledger.leaderboard("birds").phase == "open"
    assert b'"phase":"open"' in Site(ledger.store).get("benchmarks/birds/leaderboard.json").content.replace(b" ", b"")
    ledger.export("birds", "birds.zip")
    verdict = verify("birds.zip", key=ledger.key)
    assert (verdict.status, verdict.benchmarks[0].leaderboard.phase) == ("pass", "open")
    with serving(ledger) as url, Team(ledger, "ann").at(url) as remote:
        assert remote.status("birds").benchmarks[0].phase == "open"
        assert remote.commit_predictions("birds", predictions(), name="ann").order == "blind"
    assert submit(ledger).time == format_time(clock())
    assert verify(ledger.folder, home=ledger.store.home).status == "pass"


def test_a_quiet_benchmarks_time_still_never_decreases(ledger, clock, monkeypatch):
    monkeypatch.setattr("evalledger.ledger.store.database._RECENT", 1)
    clock.day = 5
    last = submit(ledger).time
    clock.day = 1
    submit(ledger, "other")
    ledger.close("other")
    assert ledger.close("birds").time == last


def test_the_audit_holds_times_in_order_across_the_entries_of_others():
    operator = Operator().until("sealed")
    early = operator.lines[1].header.time
    operator.rotate().header.time = operator.lines[0].header.time
    assert outcome(operator.audit()) == "pass"
    operator.add(Close, time=early)
    assert outcome(operator.audit()) == "fail time-decreased"


def test_a_leap_across_its_own_deadline_needs_confirming(ledger, clock, monkeypatch):
    clock.day = 60
    submit(ledger, "other")  # the same wrong clock vouches for nothing
    size = ledger.store.database.size()
    for act in (
        lambda: submit(ledger, late=True),
        lambda: ledger.disclose("birds", reason="leak"),
        lambda: ledger.close("birds"),
    ):
        with pytest.raises(Refused, match="would close birds for good"):
            act()
    assert ledger.store.database.size() == size
    monkeypatch.setenv("LEDGER_CONFIRM_CLOCK", "1")
    ledger.close("birds")


@pytest.mark.parametrize(("last", "day"), [(0, 33), (25, 50)])
def test_closing_and_scoring_after_the_deadline_ask_nothing(ledger, clock, last, day):
    clock.day = last
    submit(ledger)
    clock.day = day
    ledger.close("birds")
    clock.day += 90
    assert ledger.score("birds").recorded == 1


def test_a_format_1_benchmark_is_closed_by_no_leap_unasked():
    restore(Inputs(paths=[Path(__file__).parents[2] / "golden/format-1/early.backup"]), latest=True)
    clock = Calendar(datetime(2025, 3, 2, tzinfo=UTC))  # its deadline is day 30 too
    with Ledger(clock=clock) as ledger:
        clock.day = 60
        ledger.publish({"id": "new", "task": "none"})
        with pytest.raises(Refused, match="would close birds"):
            ledger.rotate_key()
        clock.day = 1
        ledger.export("birds", "birds.zip")
        assert verify("birds.zip").benchmarks[0].leaderboard.phase == "open"
        assert ledger.close("birds").time == format_time(clock())
    assert verify().status == "pass"


@pytest.mark.parametrize("day", [60, 400])
def test_a_server_settles_its_clock_at_the_start(ledger, clock, monkeypatch, day):
    team, clock.day = Team(ledger, "ann", "other"), day
    with pytest.raises(Refused, match="the clock says"), serving(ledger):
        pass
    monkeypatch.setenv("LEDGER_CONFIRM_CLOCK", "1")
    with serving(ledger) as url:
        monkeypatch.delenv("LEDGER_CONFIRM_CLOCK")
        assert team.commit(url).order == "blind"


def test_a_running_server_tells_time_that_has_passed_from_a_leap(ledger, clock, monkeypatch):
    ann, bob = Team(ledger, "ann"), Team(ledger, "bob", "other")
    elapsed = [0]
    monkeypatch.setattr("evalledger.ledger.store.clock.monotonic", lambda: elapsed[0])
    with serving(ledger) as url:
        clock.day = 400
        assert refusal(post(url, *bob.signed(), route="other/submissions")) == (503, "unavailable")
        elapsed[0] = timedelta(days=400).total_seconds()
        assert ann.commit(url, late=True).order == "late"
        assert bob.commit(url).order == "blind"
