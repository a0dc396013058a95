"""What participants and the organiser are told to do next, and what a server says when it cannot go on."""

import os
import shlex
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from evalledger.ledger import verify
from evalledger.ledger.present.pages.site import Site
from evalledger.ledger.server.rejections import unavailable
from evalledger.ledger.server.service import Service
from evalledger.schemas.errors import BadInput, Refused
from support.challenge import Clock
from support.s3 import bucket, objects_in, s3_endpoint  # noqa: F401
from support.server import GENEROUS, HTTP, Team, organiser, post, predictions, refusal, serving, table


@pytest.mark.skipif(os.name == "nt", reason="Windows does not let an open database be moved")
@pytest.mark.parametrize("restored", [False, True])
def test_a_server_whose_folder_is_replaced_records_nothing(ledger, ann, url, restored):
    Path(".ledger").rename("moved")
    if restored:
        Path(".ledger").mkdir()
        shutil.copytree("moved/private", ".ledger/private")
        ledger.store.database.connection.execute("VACUUM INTO '.ledger/ledger.db'")
    size = ledger.store.database.size()
    replies = [post(url, *ann.signed()), post(url, *ann.signed(files={"a": b""}))]
    replies += [HTTP.get(f"{url}/{path}") for path in ("healthz", "checkpoint", "", "benchmarks/birds/bundle.zip")]
    assert set(map(refusal, replies)) == {(503, "ledger-replaced")}
    assert ledger.store.database.size() == size


def test_an_upload_reaches_a_vault_in_an_object_store(bucket, monkeypatch):  # noqa: F811
    with organiser(init={"vault_store": bucket}) as ledger:
        ann = Team(ledger, "ann")
        with serving(ledger) as url:
            before = len(objects_in(bucket))
            ann.commit(url, wrong=4)
        assert len(objects_in(bucket)) > before
        assert not [path for path in Path(".ledger/private/artifacts").rglob("*") if path.is_file()]
        ledger.close("birds")
        ledger.score("birds")
        ledger.reveal("birds")
        assert [row.estimate for row in verify(ledger.folder, key=ledger.key).rows] == [0.9]
    for secret, error in (("", BadInput), ("wrong", Refused)):
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret)
        with type(ledger)(home=ledger.store.home) as again, pytest.raises(error, match=bucket):
            Service(again.store, GENEROUS)


def test_the_server_s_log_has_whole_sentences(caplog):
    unavailable(BadInput("Set a variable."))
    unavailable(Refused("any", "it failed", "Mend it."))
    assert caplog.messages == ["error: Set a variable.", "error: it failed. Mend it."]


@pytest.mark.parametrize("by_deadline", [False, True])
def test_hash_only_entrants_hear_when_to_open_and_when_it_is_too_late(cli, monkeypatch, by_deadline):
    clock = Clock(datetime.now(UTC) - timedelta(hours=2))
    rules = {"closes_at": (clock.now + timedelta(hours=1)).isoformat()} if by_deadline else {}
    with (
        organiser(init={"clock": clock}, feedback="scores", opening_hours=1, **rules) as ledger,
        serving(ledger) as url,
    ):
        ann, bob = Team(ledger, "ann"), Team(ledger, "bob")
        ann.commit(url, name="plain")
        ledger.score("birds")
        assert url in ann.commit(url, hash_only=True).notes[-1]
        bob.commit(url, hash_only=True)
        if by_deadline:
            clock.advance(hours=1)
        else:
            assert ledger.status().benchmarks[0].unopened == 0
            monkeypatch.setenv("LEDGER_HOME", str(ledger.store.home))
            assert "awaits the opening of 2 hash-only submissions" in cli("close", "birds").out
        assert "awaits the opening of 2 hash-only submissions" in cli("status").out

        server = "--remote", url, "--key", ledger.key
        monkeypatch.setenv("LEDGER_HOME", str(ann.home))
        step = shlex.split(cli("status", *server, "--json").json["benchmarks"][0]["next"])
        assert step == ["ledger", "open", "birds", *server]
        assert cli(*step[1:]).err == ""
        assert "ledger leaderboard" in cli("status", *server).out
        assert ledger.status().benchmarks[0].unopened == 1
        with pytest.raises(Refused, match="bob committed by hash alone"):
            ledger.score("birds", yes=True)
        clock.advance(hours=4)
        ledger.score("birds", yes=True)
        assert cli(*step[1:]).err == ""  # a repeat of an opening that was in time

        monkeypatch.setenv("LEDGER_HOME", str(bob.home))
        status = cli("status", *server)
        assert ("ledger open" in status.out, "not ranked: bob" in status.err) == (False, True)
        late = cli(*step[1:], "--json").json
        assert late["notes"] == ["bob was opened after a final score or the reveal, so it is not ranked."]
        assert [row.name for row in ledger.leaderboard("birds").rows if "opened-late" in row.reasons] == ["bob"]
        story = Site(ledger.store).get("benchmarks/birds/").content.decode().partition("bob opened too late to rank")[2]
        assert f"entry {late['opened'][0]['entry']}<" in story.partition("</li>")[0]


def test_check_says_why_a_commit_would_be_refused(cli, monkeypatch):
    with organiser(max_submissions=1) as ledger, serving(ledger) as url:
        check = "check", "birds", predictions(), "--remote", url, "--key", ledger.key
        assert "ledger keygen" in cli(*check).err
        ann = Team(ledger, "ann", enrolled=False)
        monkeypatch.setenv("LEDGER_HOME", str(ann.home))
        refused = cli(*check, expect=1)
        assert ("not enrolled" in refused.err, "OK" in refused.out, "Next" in refused.out) == (True, False, False)
        ledger.enrol("birds", "ann", ann.author)
        assert f"--name NAME --remote {url}" in cli(*check).out
        ann.commit(url)
        assert "has made the 1 submission" in cli(*check, expect=1).err
        ledger.close("birds")
        assert "birds is closed" in cli(*check, expect=1).err
        assert "Next: ledger status birds" in cli(*check[:3]).out


def test_a_participant_is_not_told_to_seal_the_truth(ledger, url):
    ledger.publish({"id": "early", "task": "classification"}, items=table("early.csv", "label"))
    ann = Team(ledger, "ann", "early")
    with pytest.raises(Refused) as refused:
        ann.commit(url)
    remedy = post(url, *ann.signed(), route="early/submissions").json()["error"]["remedy"]
    assert remedy == refused.value.remedy
    assert "once the organiser has sealed it" in remedy


def test_a_forgotten_remote_is_pointed_out(cli):
    assert "--remote URL --key VKEY" in cli("leaderboard", "birds", expect=2).err
    assert "--remote" not in cli("close", "birds", expect=2).err
