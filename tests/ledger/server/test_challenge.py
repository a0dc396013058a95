"""Whole challenges, from enrolment to the audit."""

import csv
import json
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyrage
import pytest

from evalledger.ledger import Ledger, Refused, verify
from evalledger.schemas.errors import Malformed
from support.server import HTTP, Team, organiser, post, predictions, refusal, relay, serving
from support.shared import shared


def test_semeval_by_23_identities_at_once():
    data = shared("data/semeval2018-task12")
    expected = {row["system"]: row for row in csv.DictReader((data / "expected.csv").read_text().splitlines())}
    with Ledger.init(home="organiser-home") as ledger:
        ledger.publish({"id": "arct", "task": "classification", "max_submissions": 1}, items=data / "truth.csv")
        ledger.commit_truth("arct", data / "truth.csv")
        teams = {system: Team(ledger, f"team-{row['submission']}", "arct") for system, row in expected.items()}
        by_hash = list(teams)[2::3]
        with serving(ledger) as url, ThreadPoolExecutor(23) as pool:

            def submit(system):
                file = data / "submissions" / f"{expected[system]['submission']}.csv"
                with teams[system].at(url) as remote:
                    done = remote.commit_predictions("arct", file, name=teams[system].name, hash_only=system in by_hash)
                    if expected[system]["withdrawn"] == "true":
                        remote.withdraw("arct", teams[system].name, reason="withdrawn by its authors")
                return done.entry

            def hand_over(system):
                with teams[system].at(url) as remote:
                    return remote.open("arct")

            assert len(set(pool.map(submit, teams))) == 23
            ledger.close("arct")
            assert all(pool.map(hand_over, by_hash))
            ledger.score("arct")
            ledger.reveal("arct")
            with teams["GIST"].at(url) as remote:
                remote.export("arct", "arct.zip")
        receipts = list(Path().glob("team-*-home/remote/submissions/*/receipts/*.tlog-proof"))
        verdict = verify("arct.zip", key=ledger.key, since=receipts)
    assert (verdict.status, len(receipts), len(by_hash)) == ("pass", 23 + 7 + 1, 7)
    rows = {row.name: row for row in verdict.rows}
    for system, published in expected.items():
        row = rows[teams[system].name]
        assert (row.order, row.by_operator, row.recomputed) == ("blind", False, "full")
        if published["withdrawn"] == "true":
            assert (row.rank, row.reasons) == (None, ["withdrawn"])
        else:
            assert row.rank == int(published["published_rank"])
            assert round(row.estimate, 3) == float(published["published_accuracy"])


def test_every_command_against_a_server(cli, ledger, url):
    server = "--remote", url, "--key", ledger.key
    author = cli("keygen", "ann").out
    assert (author.count("\n"), author[:4]) == (1, "ann+")
    ledger.enrol("birds", "ann", author)
    assert cli("sample", "birds", *server).out.encode() == ledger.sample("birds")["predictions.csv"]
    assert cli("check", "birds", predictions(), *server, "--json").json["ok"]
    Path("short.csv").write_text("id,prediction\nitem00,cat\n")
    cli("check", "birds", "short.csv", *server, expect=2)
    commit = "commit", "predictions", "birds"
    first = cli(*commit, predictions(9), "--name", "ann", *server, "--json").json
    second = cli(*commit, predictions(4), "--name", "ann", "--hash-only", *server, "--json").json
    assert (second["replaces"], second["sequence"], second["order"]) == (first["entry"], 2, "blind")
    cli("verify", second["receipt"], "--key", ledger.key)
    assert "Receipt: " in cli(*commit, predictions(1), "--name", "spare", *server).out
    cli("withdraw", "birds", "spare", "--reason", "a slip", *server)
    assert "opened-too-early" in cli("open", "birds", *server, expect=1).err
    ledger.close("birds")
    assert "late-undeclared" in cli(*commit, predictions(2), "--name", "after", *server, expect=1).err
    assert cli(*commit, predictions(2), "--name", "after", "--late", *server, "--json").json["order"] == "late"
    assert cli("open", "birds", *server, "--json").json == cli("open", "birds", "ann", *server, "--json").json
    ledger.score("birds")
    (status,) = cli("status", *server, "--json").json["benchmarks"]
    assert (status["phase"], status["submissions"], status["scores"]) == ("closed", 4, 1)
    rows = cli("leaderboard", "birds", *server, "--json").json["rows"]
    assert [(row["name"], row["rank"], row["estimate"]) for row in rows if row["rank"]] == [("ann", 1, 0.9)]
    assert cli("verify", url, "--key", ledger.key, "--json", expect=3).json["findings"][0]["code"] == "truth-sealed"
    ledger.reveal("birds")
    cli("export", "birds", "--out", "birds.zip", *server)
    cli("verify", "birds.zip", "--key", ledger.key, "--since", first["receipt"])
    cli("verify", url, "--key", ledger.key)
    assert cli("monitor", url, "--key", ledger.key, "--once", "--json").json["entries"] == ledger.store.database.size()
    # Taking part leaves nothing behind that `verify` would take for trust.
    assert cli("verify", "birds.zip", "--json", expect=3).json["findings"][0]["code"] == "key-untrusted"


@pytest.mark.parametrize(
    "arguments",
    [
        ["status", "--remote", "http://127.0.0.1:1"],
        ["status", "--key", "organiser.vkey"],
        ["status", "--remote", "ftp://127.0.0.1", "--key", "organiser.vkey"],
        ["commit", "predictions", "birds", "wrong5.csv", "--name", "a", "--hash-only"],
        ["open", "birds"],
        ["serve", "--proxy", "*", "--port", "0"],
    ],
)
def test_flags_that_do_not_go_together(cli, ledger, arguments):
    Path("organiser.vkey").write_text(ledger.key)
    cli(*arguments, expect=2)


def test_keygen_never_overwrites(cli):
    first = cli("keygen", "ann", "--json").json
    kept = Path(first["identity"]).read_bytes()
    assert cli("keygen").out == f"{first['key']}\n"
    assert "never overwritten" in cli("keygen", "bob", expect=2).err
    assert Path(first["identity"]).read_bytes() == kept
    assert os.name == "nt" or Path(first["identity"]).stat().st_mode & 0o077 == 0
    assert cli("keygen", "bob", "--identity", "bob.key").out.startswith("bob+")
    cli("keygen", "no spaces", "--identity", "other.key", expect=2)
    assert not Path("other.key").exists()


def test_public_truth_is_scored_by_the_leaderboard_and_open_enrolment_needs_no_entry():
    with organiser(visibility="public", enrolment="open") as ledger, serving(ledger) as url:
        ann = Team(ledger, "ann", enrolled=False)
        assert "scores them at once" in ann.commit(url, wrong=4).notes[-1]
        with pytest.raises(Refused, match="by hash alone"):
            ann.commit(url, name="sly", hash_only=True)
        assert HTTP.get(f"{url}/benchmarks/birds/leaderboard.json").json()["rows"][0]["estimate"] == 0.9
        verdict = verify(url, key=ledger.key)
        assert (verdict.status, verdict.rows[0].estimate, verdict.rows[0].order) == ("pass", 0.9, "open")


def test_files_of_any_kind_stream_through():
    with Ledger.init(home="organiser-home") as ledger:
        ledger.publish({"id": "essays", "task": "none"})
        Path("truth.txt").write_text("the answer")
        ledger.commit_truth("essays", "truth.txt")
        files = {"a.bin": os.urandom(700_000), "deep/é.txt": b"line\nline\n", "empty": b"", "twin": b"line\nline\n"}
        for name, data in files.items():
            Path("work", name).parent.mkdir(exist_ok=True, parents=True)
            Path("work", name).write_bytes(data)
        with serving(ledger) as url, Team(ledger, "ann", "essays").at(url) as remote:
            remote.commit_predictions("essays", "work", name="ann")
            ledger.reveal("essays")
            remote.commit_predictions("essays", "work", name="afterwards", late=True)
            assert [row.order for row in verify(url, key=ledger.key).rows] == ["blind", "not-blind"]


def test_a_deadline_closes_it_with_no_entry_and_a_hidden_extension_opens_nothing():
    now = datetime.now(UTC)
    times = [now - timedelta(hours=3)]
    with organiser(init={"clock": lambda: times[0]}, closes_at=now - timedelta(hours=2)) as ledger:
        ann, bob = Team(ledger, "ann"), Team(ledger, "bob")
        with serving(ledger) as url:
            ann.commit(url, hash_only=True)
            ledger.extend("birds", now + timedelta(hours=1), reason="an outage")

            def hide_extension(path, body, forward):
                assert not body, "the predictions were sent"
                if not path.startswith("/api/v1/benchmarks"):
                    return forward()
                excerpt = HTTP.get(url + path).json()
                excerpt["entries"] = [each for each in excerpt["entries"] if '"extend"' not in each["header"]]
                return 200, json.dumps(excerpt).encode()

            with relay(url, hide_extension) as sly, ann.at(sly) as remote, pytest.raises(Malformed, match="holds back"):
                remote.open("birds")
            times[0] = now + timedelta(hours=2)
            assert refusal(post(url, *bob.signed(files=bob.files()))) == (409, "late-undeclared")
            assert bob.commit(url, late=True).order == "late"
            with ann.at(url) as remote:
                assert [each.name for each in remote.open("birds")] == ["ann"]


def test_the_key_is_rotated_under_a_passphrase_while_serving(monkeypatch):
    # Each real scrypt takes a second or more. The server's part is to remember the passphrase and never prompt.
    monkeypatch.setattr("pyrage.passphrase.encrypt", lambda data, word: f"age-encryption.org/{word}\n".encode() + data)
    monkeypatch.setattr("pyrage.passphrase.decrypt", _decrypt)
    monkeypatch.setattr("evalledger.ledger.net.transport._PAUSES", ())
    with organiser(init={"passphrase": "open sesame"}) as ledger, serving(ledger) as url:
        ann = Team(ledger, "ann")
        before = ann.commit(url, 1)
        ledger.rotate_key()
        ledger.rotate_key()
        after = ann.commit(url, 2)
        assert verify(url, key=ann.key, since=[before.receipt, after.receipt]).status == "pass"
        assert verify(after.receipt, key=ledger.key).status == "pass"
        ledger.rotate_key(passphrase="another")
        size = ledger.store.database.size()
        with pytest.raises(Refused, match="cannot do this just now"):
            ann.commit(url, 3)
        assert (ledger.store.database.size(), HTTP.get(f"{url}/healthz").status_code) == (size, 503)


def _decrypt(data, word):
    first, _, rest = data.partition(b"\n")
    if first != f"age-encryption.org/{word}".encode():
        raise pyrage.DecryptError
    return rest
