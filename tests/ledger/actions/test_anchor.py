"""Anchors and receipts as a user meets them: `anchor`, `prove` and `verify`, against servers on loopback."""

import shutil
import subprocess
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from pyrage import x25519

from evalledger.commitments.checkpoints import parse_checkpoint
from evalledger.commitments.receipts import split_proof
from evalledger.commitments.timestamps import timestamp_request
from evalledger.ledger import AnchorTargets, Ledger, verify
from evalledger.ledger.actions.anchor import witnesses_in
from evalledger.ledger.witness.cosigner import Cosigner
from support.challenge import Challenge, table
from support.dishonest import POOR, Operator
from support.loopback import loopback
from support.tsa import Authority, openssl

A, B, C = (Cosigner(f"{name}.example", name.encode() * 32) for name in "abc")


@pytest.fixture
def deadline():
    return datetime.now(UTC).replace(microsecond=0) + timedelta(hours=1)


@pytest.fixture(autouse=True)
def key(isolated, tmp_path, deadline):
    with Challenge(tmp_path, closes_at=deadline.isoformat()) as challenge:
        challenge.seal().submit("good")
        return challenge.ledger.key


@pytest.fixture
def evidence(cli, key):
    """Ends the challenge, and gives the evidence for its submission to one who trusts these files."""

    def audit(*files):
        if not Path("b.zip").exists():
            cli("reveal", "birds", "--yes")
            cli("export", "birds", "--out", "b.zip")
        trust = [word for file in files for word in ("--trust", file)]
        # Nobody sees the close here, so a policy's quorum is unmet.
        status = 3 if any(str(file).endswith(".policy") for file in files) else 0
        (row,) = cli("verify", "b.zip", "--key", key, *trust, "--json", expect=status).json["rows"]
        assert cli("leaderboard", "birds", *trust, "--json").json["rows"][0]["evidence"] == row["evidence"]
        return row["evidence"]

    return audit


def kinds():
    with Ledger() as ledger:
        return [line.kind for line in ledger.log()][4:]


def cosignature(cosigner, request):
    text = parse_checkpoint(split_proof(request)[1]).note.text
    return str(cosigner.cosign(text, int(time.time()))).encode()


def witness(cosigner):
    return loopback(lambda _, body: (200, {}, cosignature(cosigner, body)))


def write_policy(name, needed, urls=("", "", "")):
    lines = [f"witness {label} {each.verifier} {url}" for label, each, url in zip("abc", (A, B, C), urls, strict=True)]
    Path(name).write_text("\n".join([*lines, f"group labs {needed} a b c", "quorum labs\n"]))
    return name


@pytest.mark.parametrize("chain", [False, True])
@pytest.mark.parametrize("kind", ["rsa", "ec"])
def test_a_token_from_openssl_anchors_for_those_who_trust_its_root(cli, evidence, kind, chain):
    authority = Authority("tsa", key=kind, chain=chain)
    with authority.serve() as url:
        cli("anchor", "--tsa", url)
    assert evidence(authority.root_file) == "anchored"
    assert evidence() == evidence(Authority("other").root_file) == "self-asserted"


def test_a_wrong_key_usage_or_a_time_after_the_deadline_never_anchors(cli, evidence, deadline):
    authorities = [Authority(usage, usage=usage) for usage in ("wrong", "absent", "shared", "not-critical")]
    authorities += [Authority(f"late{late}", time=deadline + timedelta(seconds=late)) for late in (-1, 3600)]
    for authority in authorities:
        with authority.serve() as url:
            cli("anchor", "--tsa", url)
    assert kinds() == ["anchor"] * 6
    assert evidence(*(authority.root_file for authority in authorities)) == "self-asserted"


def test_a_token_for_other_data_is_not_recorded(cli):
    reply = Authority("tsa").reply(timestamp_request(b"other data", 1))
    with loopback(lambda *_: (200, {"Content-Type": "application/timestamp-reply"}, reply)) as url:
        assert "other data" in cli("anchor", "--tsa", url, expect=1).err
    cli("anchor", "--request", "q.tsq")
    Path("r.tsr").write_bytes(reply)
    assert "other data" in cli("anchor", "--reply", "r.tsr", expect=2).err
    assert kinds() == []


def test_a_quorum_of_witnesses_from_a_policy(cli, evidence):
    with witness(A) as first, witness(B) as second:
        cli("anchor", "--witness", write_policy("two.policy", 2, (first, second, "")))
    assert evidence("two.policy") == "anchored"
    assert evidence(write_policy("all.policy", 3)) == "self-asserted"


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_git_is_observable_and_never_anchored(cli, evidence):
    for command in ("init -q repo", "-C repo config user.name Test", "-C repo config user.email test@example.org"):
        subprocess.run(["git", *command.split()], check=True)
    cli("anchor", "--git", "repo")
    assert evidence(Authority("tsa").root_file, write_policy("any.policy", 1)) == "self-asserted"
    assert "observable only" in cli("verify", "b.zip").out


def test_requests_and_replies_travel_as_files(cli, evidence):
    authority = Authority("tsa")
    cli("anchor", "--request", "tsa/q.tsq")
    cli("anchor", "--witness-request", "witness.txt")
    openssl("ts", "-reply", "-config", "tsa.cnf", "-queryfile", "q.tsq", "-out", "r.tsr", folder="tsa")
    Path("cosigned.txt").write_bytes(cosignature(A, Path("witness.txt").read_bytes()))
    cli("close", "birds")
    cli("anchor", "--reply", "tsa/r.tsr")
    cli("anchor", "--reply", "cosigned.txt", "--witness-key", B.verifier, expect=2)
    cli("anchor", "--reply", "cosigned.txt", "--witness-key", A.verifier)
    assert evidence(authority.root_file) == evidence(write_policy("any.policy", 1)) == "anchored"


def test_automatic_anchoring_and_an_outage_that_loses_nothing(cli, key):
    authority, up = Authority("tsa"), [True]

    def answer(_, body):
        return (200, {"Content-Type": "application/timestamp-reply"}, authority.reply(body)) if up else (503, {}, b"")

    with loopback(answer) as url:
        cli("anchor", "--tsa", url, "--auto")
        cli("commit", "predictions", "birds", table(Path("p.csv"), POOR), "--name", "poor")
        up.clear()
        assert "close is recorded" in cli("close", "birds", expect=1).err
        assert "Nothing was revealed" in cli("reveal", "birds", "--yes", expect=1).err
        assert not list(Path(".ledger").glob("openings/*"))
        up.append(True)
        cli("reveal", "birds", "--yes")
    assert kinds() == ["anchor", "predictions", "close", "anchor", "reveal"]
    rows = cli("verify", "--trust", authority.root_file, "--json").json["rows"]
    assert [row["evidence"] for row in rows] == ["anchored", "anchored"]


def test_a_receipt_alone_and_as_since(cli, key):
    cli("export", "birds", "--out", "old.zip")
    cli("commit", "predictions", "birds", table(Path("p.csv"), POOR), "--name", "poor")
    cli("prove", 4, "--out", "poor.tlog-proof")
    assert "predictions poor" in cli("verify", "poor.tlog-proof", "--key", key).out
    cli("verify", "poor.tlog-proof", expect=3)
    Path("saved.txt").write_text(Path("poor.tlog-proof").read_text("utf-8"), "utf-16", newline="\r\n")
    cli("verify", "saved.txt", "--key", key)
    cli("verify", "--since", "saved.txt")
    assert "since-newer" in cli("verify", "old.zip", "--since", "poor.tlog-proof", expect=3).out


def test_the_verdict_says_what_the_log_was_found_to_extend(cli, key):
    Path("kept/older").mkdir(parents=True)
    cli("prove", 2, "--out", "kept/older/truth.tlog-proof")
    cli("commit", "predictions", "birds", table(Path("p.csv"), POOR), "--name", "poor")
    cli("prove", 4, "--out", "kept/poor.tlog-proof")
    Path("kept/.DS_Store").write_bytes(b"junk")
    assert cli("verify", "--json").json["extends"] == []
    extends = cli("verify", "--since", "kept", "--json").json["extends"]
    assert [(each["size"], each["entry"]) for each in extends] == [(4, 2), (5, 4)]
    assert "2 receipts (for entries 2" in cli("verify", "--since", "kept", "--html", "page.html").out
    assert "2 receipts (for entries 2" in Path("page.html").read_text("utf-8")
    assert len(verify(since=["kept"]).extends) == 2
    Path("empty").mkdir()
    assert "holds no checkpoint" in cli("verify", "--since", "empty", expect=2).err


def test_a_receipt_as_since_exposes_a_fork(cli):
    operator = Operator().until("submitted")
    Path("poor.tlog-proof").write_bytes(operator.receipt(4).encode())
    operator.lines.pop()
    operator.close()
    Path("fork.zip").write_bytes(operator.bundle())
    audit = ["verify", "fork.zip", "--key", operator.key.verifier]
    cli(*audit)
    verdict = cli(*audit, "--since", "poor.tlog-proof", "--json", expect=1).json
    assert {finding["code"] for finding in verdict["findings"]} == {"fork", "entry-left-out"}


def test_what_the_auditor_brings_is_checked_as_usage(cli, key):
    Path("junk").write_text("junk")
    Path("key.txt").write_text(f"{key}\n", "utf-8-sig", newline="\r\n")
    cli("verify", "--key", "key.txt")
    for option in ("--key", "--trust", "--since"):
        cli("verify", option, "junk", expect=2)
        cli("verify", option, "absent", expect=2)
    cli("verify", "--key", "", expect=2)
    secret = next(Path(".ledger/private/keys").iterdir())
    refusal = cli("verify", "--key", secret, expect=2).err
    assert "private key" in refusal
    assert secret.read_text().strip() not in refusal


def test_a_witness_with_two_keys_is_called_once(cli, evidence):
    calls = []

    def answer(_, body):
        calls.append(body)
        return (200, {}, cosignature(A, body) + cosignature(B, body)) if len(calls) < 3 else (403, {}, b"")

    Path("both.vkey").write_text(f"{A.verifier}\n{B.verifier}\n")
    with loopback(answer) as url:
        cli("anchor", "--witness", write_policy("two.policy", 2, (url, f"{url}/", "")))
        cli("anchor", "--witness", url, "--witness-key", "both.vkey")
        assert cli("anchor", "--witness", "two.policy", expect=1).err.count("does not trust") == 1
    assert (len(calls), kinds(), evidence("two.policy")) == (3, ["anchor"] * 2, "anchored")


def test_a_witness_s_size_as_the_reply_says_how_to_ask_again(cli):
    cli("anchor", "--witness-request", "witness.txt")
    Path("reply").write_bytes(b"3\n")
    assert "--old-size 3" in cli("anchor", "--reply", "reply", expect=2).err
    Path("reply").write_bytes(b"30\n")
    assert "witness-ahead" in cli("anchor", "--reply", "reply", "--witness-key", A.verifier, expect=1).err


def test_a_rotation_names_the_witnesses_that_need_the_new_key(cli):
    assert cli("key", "rotate").err == ""
    with witness(A) as url:
        cli("anchor", "--witness", url, "--auto")
    assert f"new key to each witness ({url.removeprefix('http://')})" in cli("key", "rotate").err


def test_a_witness_takes_a_log_s_key_from_a_file(cli, key, monkeypatch):
    monkeypatch.setattr("evalledger.ledger.cli.witness.serve_app", lambda *given: given[-1]("http://127.0.0.1"))
    Path("log.vkey").write_text(f"{key}\n")
    assert f"log {key}\n" in cli("witness", "w", "--name", "w.example", "--log", "log.vkey", "--json").json["policy"]


def exported(cli, key, *flags, expect=0):
    """Exports, and returns the kinds of entry that this added. `expect` is the audit's exit status under a policy."""
    before, out = len(kinds()), f"{len(list(Path().glob('*.zip')))}.zip"
    cli("export", "birds", "--out", out, *flags)
    cli("verify", out, "--key", key, "--trust", "labs.policy", expect=expect)
    return kinds()[before:]


def test_export_anchors_only_what_the_saved_targets_have_yet_to_see(cli, key):
    with witness(A) as first, witness(B) as second, Authority("tsa").serve() as tsa:
        cli("anchor", "--witness", write_policy("labs.policy", 2, (first, second, "")), "--tsa", tsa, "--auto")
        assert exported(cli, key) == []
        cli("close", "birds")
        cli("score", "birds", "--yes")
        cli("reveal", "birds", "--yes", "--no-anchor")
        assert exported(cli, key) == []
        cli("disqualify", "birds", "good", "--reason", "used the test set")
        assert exported(cli, key, "--no-anchor", expect=3) == []
        cli("anchor", "--witness", first, "--tsa", tsa)
        assert exported(cli, key) == ["anchor"] * 3
        assert exported(cli, key) == []
    cli("site", "--out", "site")
    for target in ("site", ".ledger"):
        cli("verify", target, "--key", key, "--trust", "labs.policy")
        assert "quorum-unmet" in cli("verify", target, "--key", key, "--trust", write_policy("all", 3), expect=3).out


def test_export_covers_a_reveal_that_was_the_close_and_writes_nothing_in_an_outage(cli, key):
    up = [True]
    with loopback(lambda _, body: (200, {}, cosignature(A, body)) if up else (503, {}, b"")) as url:
        cli("anchor", "--witness", write_policy("labs.policy", 1, (url, "", "")), "--auto")
        cli("reveal", "birds", "--yes", "--no-anchor")
        up.clear()
        assert "--no-anchor" in cli("export", "birds", "--out", "b.zip", expect=1).err
        assert not Path("b.zip").exists()
        assert exported(cli, key, "--no-anchor", expect=3) == []
        up.append(True)
        assert exported(cli, key) == ["anchor"]


def test_export_has_the_witnesses_see_a_deadline_pass(cli, key, deadline):
    def answer(_, body):
        return 200, {}, str(A.cosign(parse_checkpoint(split_proof(body)[1]).note.text, int(now.timestamp()))).encode()

    now = deadline - timedelta(minutes=1)
    with loopback(answer) as url, Ledger(clock=lambda: now) as ledger:
        policy = write_policy("labs.policy", 1, (url, "", ""))
        ledger.anchor_from_now_on(AnchorTargets(witnesses=witnesses_in(policy)))
        ledger.anchor()
        now = deadline + timedelta(minutes=1)
        assert [len(ledger.export("birds", f"{n}.zip").notes) for n in range(2)] == [1, 0]
        ledger.reveal("birds", anchor=False)
        assert ledger.export("birds", "b.zip").notes == []
    assert verify("b.zip", key=key, trust=[policy]).status == "pass"


def test_an_auditor_s_bundle_is_covered_with_its_disclosure(cli, key):
    auditor = x25519.Identity.generate()
    Path("age.key").write_text(f"{auditor}\n")
    with witness(A) as url:
        cli("anchor", "--witness", write_policy("labs.policy", 1, (url, "", "")), "--auto")
        cli("export", "birds", "--out", "b.age", "--auditor", auditor.to_public())
    assert kinds() == ["anchor", "disclose", "anchor"]
    cli("verify", "b.age", "--key", key, "--identity", "age.key", "--trust", "labs.policy")


def test_a_receipt_carries_the_cosignatures_that_a_quorum_needs(cli, key):
    cli("prove", 3, "--out", "early")
    with witness(A) as first, witness(B) as second:
        cli("anchor", "--witness", write_policy("labs.policy", 2, (first, second, "")))
        cli("anchor", "--witness", first)
    cli("prove", 3, "--out", "seen")
    assert "quorum-unmet" in cli("verify", "early", "--key", key, "--trust", "labs.policy", expect=3).out
    cli("verify", "seen", "--key", key, "--trust", "labs.policy")
    cli("verify", "seen", "--key", key, "--trust", write_policy("all.policy", 3), expect=3)
    cli("verify", "--since", "seen")
