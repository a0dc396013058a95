"""A client against a server that loses replies, lies, drops entries or forks."""

import json
import os
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from evalledger.commitments.checkpoints import parse_checkpoint
from evalledger.commitments.notes import sign_note
from evalledger.ledger import BadInput, EvalLedgerError, Ledger, Refused, verify
from evalledger.ledger.client.checkpoint_follower import Equivocation
from evalledger.ledger.present.pages.static import write_site
from evalledger.ledger.store.proofs import signed_checkpoint_at
from support.challenge import Clock
from support.loopback import loopback
from support.server import HTTP, Team, organiser, post, predictions, publish, relay, serving

pytestmark = pytest.mark.usefixtures("impatient")

BUNDLE = "/benchmarks/birds/bundle.zip"


def twin_of(ledger):
    """A copy that its dishonest operator goes on signing, on another machine."""
    ledger.store.database.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    shutil.copytree(ledger.folder, "twin", ignore=shutil.ignore_patterns("ledger.db-*"))
    twin = Ledger("twin", home=Path("twin-home").absolute())
    with twin.store.writer.transaction(as_latest=True):
        return twin


def replacing(**replies):
    return lambda path, body, forward: replies.get(path) or forward()


def codes(verdict):
    return verdict.status, {finding.code for finding in verdict.findings}


@pytest.mark.parametrize("arrived", [True, False])
@pytest.mark.parametrize("hash_only", [True, False])
def test_running_again_after_a_lost_reply_sends_the_same_request(ledger, url, ann, arrived, hash_only):
    sent = []

    def lose(path, body, forward):
        if not body:
            return forward()
        sent.append(json.loads(body.partition(b"\n")[0]))
        assert list(ann.home.glob(f"remote/submissions/*/openings/{sent[0]['commitment']}.json"))
        if arrived:
            forward()
        return 502, b"Bad Gateway"

    with relay(url, lose) as flaky, pytest.raises(Refused) as lost:
        ann.commit(flaky, hash_only=hash_only)
    assert "again" in lost.value.remedy
    if arrived:
        ledger.close("birds")
    done = ann.commit(url, hash_only=hash_only)
    assert (done.commitment, done.order) == (sent[0]["commitment"], "blind")
    assert ann.commit(url, hash_only=hash_only).entry == done.entry
    assert list(ledger.store.state("birds").submissions) == [done.entry]


@pytest.mark.parametrize("arrived", [True, False])
def test_a_request_of_unknown_fate_keeps_its_salt_when_other_files_follow(ledger, url, ann, arrived):
    def lose(path, body, forward):
        reply = forward() if arrived or not body else None
        return (502, b"") if body else reply

    with relay(url, lose) as flaky, pytest.raises(Refused):
        ann.commit(flaky, 1, name="first", hash_only=True)
    assert ann.commit(url, 2, name="second", hash_only=True).sequence == 1 + arrived
    ledger.close("birds")
    with ann.at(url) as remote:
        assert [each.name for each in remote.open("birds")] == ["first", "second"][not arrived :]


def test_a_dropped_entry_and_a_fork_are_noticed_and_evidence_is_kept(cli, ledger, url, ann, bob):
    with twin_of(ledger) as twin, serving(twin) as other:
        done = ann.commit(url)
        cli("monitor", url, "--key", ledger.key, "--once")
        with pytest.raises(Equivocation) as dropped:
            ann.commit(other, 6)
        assert (dropped.value.code, twin.store.state("birds").submissions) == ("rolled-back", {})
        for sequence in (1, 2):  # the fork is as long as the log, then longer
            post(other, *bob.signed(sequence))
            for action in (lambda remote: remote.status(), lambda remote: remote.leaderboard("birds")):
                with ann.at(other) as remote, pytest.raises(Equivocation, match="forked") as forked:
                    action(remote)
        kept, served = (parse_checkpoint(path.read_bytes()) for path in sorted(forked.value.evidence.iterdir()))
        assert (kept.verify(ledger.store.keys[0]), served.verify(ledger.store.keys[0])) == (
            ledger.store.database.checkpoint(),
            twin.store.database.checkpoint(),
        )
        assert "[fork]" in cli("monitor", other, "--key", ledger.key, expect=1).err
        assert len(list(Path(os.environ["LEDGER_HOME"]).glob("remote/evidence/*/*.checkpoint"))) == 2
        assert "fork" in codes(verify(other, key=ledger.key, since=[done.receipt]))[1]
        (ann.home / "remote" / "seen.db").unlink()  # the receipt alone is enough
        with pytest.raises(Equivocation):
            ann.commit(other, 6)


def test_nothing_unproven_is_believed(ledger, url, ann, bob):
    rival, size = post(url, *bob.signed()).content, ledger.store.database.size()

    def swapping(old, new):
        return lambda path, body, forward: (lambda status, content: (status, content.replace(old, new)))(*forward())

    publish(ledger, "other")
    lies = {
        "not its header's": swapping(b"dog", b"dig"),
        "list of items": swapping(b"item07", b"item77"),
        "another benchmark": lambda path, body, forward: forward(path.replace("birds", "other")),
        "not what was sent": lambda path, body, forward: (200, rival) if body else forward(),
        "cannot be read": lambda path, body, forward: (200, b"<html>"),
    }
    for complaint, lie in lies.items():
        with relay(url, lie) as liar, pytest.raises(EvalLedgerError, match=complaint):
            ann.commit(liar)
    with organiser("impostor") as impostor, serving(impostor) as elsewhere, pytest.raises(Refused, match="not signed"):
        ann.commit(elsewhere)
    assert not list(ann.home.rglob("*.tlog-proof"))
    assert ledger.store.database.size() == size + 2


def test_a_retired_key_vouches_for_nothing_new(ledger, url, ann):
    retired = ledger.store.keyring.signer(ledger.store.keys[0])
    ledger.rotate_key()
    ann.commit(url)
    ledger.close("birds")
    forged = sign_note(ledger.store.database.checkpoint().text(), [retired]).encode()
    with relay(url, replacing(**{"/checkpoint": (200, forged)})) as liar:
        with ann.at(liar) as remote, pytest.raises(Refused, match="not signed"):
            remote.status()
        assert codes(verify(liar, key=ann.key)) == ("fail", {"checkpoint-signature"})


def test_the_leaderboard_comes_from_the_audited_bundle(ledger, url, ann):
    ann.commit(url, 4)
    stale = HTTP.get(url + BUNDLE).content
    ledger.reveal("birds")
    doctored = HTTP.get(url + BUNDLE).content.replace(b'"estimate":0.9', b'"estimate":1.0')
    for bundle, complaint in ((stale, "stale copy"), (doctored, "fails its audit")):
        with relay(url, replacing(**{BUNDLE: (200, bundle)})) as liar, ann.at(liar) as remote:
            with pytest.raises(Refused, match=complaint):
                remote.leaderboard("birds")
            with pytest.raises(Refused, match=complaint):
                remote.export("birds", "birds.zip")
    assert not Path("birds.zip").exists()


def test_the_audit_of_a_url_passes_only_the_whole_of_one_history(ledger, url, ann, bob):
    publish(ledger, "other")
    stale = HTTP.get(url + BUNDLE).content
    with twin_of(ledger) as twin, serving(twin) as other:
        for place, team in ((url, ann), (other, bob), (url, bob)):
            post(place, *team.signed())
        post(other, *ann.signed())
        forked = HTTP.get(other + BUNDLE).content
    size, listing = ledger.store.database.size(), (200, b'{"benchmarks": [{"id": "birds"}]}')
    earlier, tile = signed_checkpoint_at(ledger.store, size - 2), HTTP.get(f"{url}/tile/0/000.p/{size}").content
    assert codes(verify(url, key=ledger.key)) == ("pass", set())
    assert codes(verify(url)) == ("incomplete", {"key-untrusted"})
    for replies, expected in [
        ({"/benchmarks.json": listing}, ("fail", {"benchmark-hidden"})),
        ({BUNDLE: (404, b"")}, ("fail", {"bundle-missing"})),
        ({BUNDLE: (500, b"")}, ("incomplete", {"not-served"})),
        ({BUNDLE: (200, stale)}, ("incomplete", {"bundle-stale"})),
        ({BUNDLE: (200, forked)}, ("fail", {"fork"})),
        ({BUNDLE: (200, HTTP.get(f"{url}/benchmarks/other/bundle.zip").content)}, ("fail", {"bundle-misplaced"})),
        ({f"/tile/0/000.p/{size}": (200, tile[::-1])}, ("fail", {"log-damaged"})),
        ({"/checkpoint": (200, earlier), BUNDLE: (200, forked)}, ("incomplete", {"log-stale"})),
    ]:
        with relay(url, replacing(**replies)) as liar:
            assert codes(verify(liar, key=ledger.key)) == expected
    hiding = replacing(**{"/benchmarks.json": listing})
    with relay(url, hiding) as liar, ann.at(liar) as remote, pytest.raises(EvalLedgerError, match="does not list"):
        remote.status()

    # Each bundle extends the first checkpoint, yet they are on two branches.
    def two_faced(path, body, forward):
        return (
            (200, firsts.pop()) if path == "/checkpoint" and firsts else (200, forked) if path == BUNDLE else forward()
        )

    firsts = [earlier]
    with relay(url, two_faced) as liar:
        assert codes(verify(liar, key=ledger.key)) == ("fail", {"fork"})


def test_a_log_that_grows_and_changes_key_during_its_audit_passes(ledger, url, ann):
    def busy(path, body, forward):
        if path == BUNDLE:
            post(url, *ann.signed())
            ledger.rotate_key()
        return forward()

    with relay(url, busy) as address:
        assert codes(verify(address, key=ann.key)) == ("pass", set())


def test_a_static_site_serves_the_readers_commands(cli, ledger, url, ann):
    def files(path, _body):
        file = Path("site", path.partition("?")[0].removeprefix("/results/"))
        return (200, {}, file.read_bytes()) if file.is_file() else (404, {}, b"")

    ann.commit(url, 4)
    write_site(ledger, "site")
    with loopback(files) as host:
        site, key = f"{host}/results/", ("--key", ann.key)
        cli("monitor", site, *key, "--once")
        ledger.rotate_key()
        ledger.reveal("birds")
        write_site(ledger, "site")
        seen = cli("monitor", site, *key, "--once", "--json").json
        assert (seen["new"], seen["key"]) == ({"rotate": 1, "reveal": 1}, ledger.key)
        assert cli("verify", site, *key, "--json").json["rows"][0]["estimate"] == 0.9
        cli("export", "birds", "--out", "birds.zip", "--remote", site, *key)
        with ann.at(site) as remote, pytest.raises(BadInput, match="static copy"):
            remote.check("birds", predictions())


@pytest.mark.parametrize(("hidden", "status"), [(True, "fail"), (False, "pass")])
def test_a_benchmark_that_only_the_bundles_betray_must_be_listed_too(ledger, url, hidden, status):
    listing = HTTP.get(f"{url}/benchmarks.json").content

    def busy(path, body, forward):
        if path == BUNDLE:
            publish(ledger, "other")
        return (200, listing) if hidden and path == "/benchmarks.json" else forward()

    with relay(url, busy) as address:
        verdict = verify(address, key=ledger.key)
    assert (verdict.status, verdict.other_benchmarks) == (status, 1)


def test_the_monitor_follows_waits_out_an_outage_and_stops_at_a_dropped_entry(cli, ledger, url, ann, monkeypatch):
    old, replies = ledger.store.database.signed_checkpoint(), {}
    steps = [
        lambda: post(url, *ann.signed()),
        lambda: replies.update({"/checkpoint": (500, b"down")}),
        lambda: replies.update({"/checkpoint": (200, old)}),
    ]
    monkeypatch.setattr("evalledger.ledger.cli.monitor.time", SimpleNamespace(sleep=lambda _: steps.pop(0)()))
    with relay(url, lambda path, body, forward: replies.get(path) or forward()) as address:
        outcome = cli("monitor", address, "--key", ledger.key, expect=1)
    assert outcome.out.splitlines()[1].endswith("New: 1 predictions.")
    assert re.findall(r"\[([a-z-]+)\]", outcome.err) == ["bad-reply", "rolled-back"]


def test_the_servers_clock_says_when_a_new_day_begins():
    clock = Clock()
    with organiser(init={"clock": clock}, max_per_day=1) as ledger, serving(ledger) as url:
        ann = Team(ledger, "ann")
        ann.commit(url, name="first")
        with pytest.raises(Refused, match="allows in a day"):
            ann.commit(url, 6, name="second")
        clock.advance(days=1)
        ann.commit(url, 6, name="second")
        assert list(ledger.store.state("birds").current) == ["first", "second"]
