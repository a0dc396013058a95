"""What the server refuses changes nothing."""

import json
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from evalledger.ledger import Refused, verify
from evalledger.ledger.net.messages import opening_message
from evalledger.ledger.server.limits import Allowance, party_at
from evalledger.ledger.server.sequencer import Sequencer
from evalledger.verify.record.codec import withdrawal_message
from support.server import GENEROUS, HTTP, Team, footprint, organiser, post, predictions, publish, refusal, serving


def test_strangers_altered_requests_and_other_authors_names(ledger, url, ann, bob):
    publish(ledger, "other", enrolment="open")
    eve, (request, upload) = Team(ledger, "eve", enrolled=False), ann.signed(files=ann.files())
    before = footprint(ledger)
    assert (
        refusal(post(url, *eve.signed())) == refusal(post(url, *eve.signed(files=eve.files()))) == (403, "not-enrolled")
    )
    assert refusal(post(url, *bob.signed(name="ann", files=bob.files()))) == (403, "name-taken")
    assert refusal(post(url, *ann.signed(2))) == (409, "sequence-gap")
    changes = {"name": "anna", "author": bob.author, "sequence": 2, "commitment": "0" * 64, "hash_only": True}
    for field, value in {**changes, "signature": "0" * 128, "late": request["signature"]}.items():
        assert refusal(post(url, request | {field: value}, upload)) == (403, "author-signature")
    assert refusal(post(url, request, upload, "other/submissions")) == (403, "author-signature")
    assert refusal(post(url, request, upload, "none/submissions")) == (404, "not-found")
    for field, value in {"author": "operator", "signature": None, "failure": "x", "name": "../x"}.items():
        assert refusal(post(url, request | {field: value}, upload)) == (400, "bad-request")
    assert refusal(post(url, request | {"name": "x" * 40_000})) == (413, "too-large")
    assert footprint(ledger) == before
    assert post(url, request, upload).status_code == 200


def test_uploads_that_are_not_what_was_signed_or_would_fail_an_audit(ledger, url, ann):
    files = ann.files()
    array = next(path for path in files if path.endswith(".npy"))
    (request, upload), before = ann.signed(files=files), footprint(ledger)
    opening = upload.partition(b"\n")[0]
    for altered in (b"", opening, upload[:-1], upload + b"x", upload[:-1] + b"?", ann.signed(files=files)[1]):
        assert refusal(post(url, request, altered)) == (422, "upload-mismatch")
    unknown_class = files[array][:-4] + (7).to_bytes(4, "little")
    for change in ({array: unknown_class}, {"run.py": b""}, {"card.json": b"{}"}, {"declaration.json": b"[" * 9999}):
        assert refusal(post(url, *ann.signed(files=files | change))) == (422, "predictions-malformed")
    assert refusal(post(url, *ann.signed(files=files | {array: bytes(9999)}))) == (413, "too-large")
    assert refusal(post(url, request, upload + bytes(1 << 20))) == (413, "too-large")
    unmeasured = iter([json.dumps(request).encode() + b"\n", upload])
    assert refusal(HTTP.post(f"{url}/api/v1/benchmarks/birds/submissions", content=unmeasured))[0] == 411
    assert footprint(ledger) == before


def test_a_request_is_judged_before_its_upload_is_read(ledger, url, ann):
    eve, before = Team(ledger, "eve", enrolled=False), footprint(ledger)
    for team, size, status in ((eve, 500_000, b"403"), (ann, 1 << 40, b"413")):
        with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])), timeout=10) as connection:
            head = f"POST /api/v1/benchmarks/birds/submissions HTTP/1.1\r\nHost: x\r\nContent-Length: {size}\r\n\r\n"
            connection.sendall(f"{head}{json.dumps(team.signed(files=team.files())[0])}\n".encode())
            assert connection.recv(100).split()[1] == status
    assert footprint(ledger) == before


def test_the_client_commits_nothing_too_large_to_open(ledger, ann):
    with serving(ledger, replace(GENEROUS, max_upload_bytes=2100)) as url, pytest.raises(Refused, match="takes 2,100"):
        ann.commit(url, hash_only=True)
    assert not ledger.store.state("birds").submissions


@pytest.mark.parametrize("uploads", [False, True])
def test_a_retry_gets_the_first_receipt_and_a_used_number_nothing_else(ledger, url, ann, bob, uploads):
    files = ann.files() if uploads else None
    signed, size = ann.signed(files=files), ledger.store.database.size()
    with ThreadPoolExecutor(4) as pool:
        (first,) = {reply.content for reply in pool.map(lambda _: post(url, *signed), range(4))}
    assert ledger.store.database.size() == size + 1
    assert post(url, *bob.signed()).status_code == 200
    assert refusal(post(url, *ann.signed(files=files))) == (409, "sequence-replayed")
    ledger.close("birds")
    before = footprint(ledger)
    assert post(url, *signed).content == post(url, signed[0]).content == first
    assert refusal(post(url, *ann.signed(2, name="after", files=files))) == (409, "late-undeclared")
    assert footprint(ledger) == before


def test_max_submissions_holds_against_a_race():
    with organiser(max_submissions=1) as ledger, serving(ledger) as url, ThreadPoolExecutor(4) as pool:
        ann = Team(ledger, "ann")
        requests = [ann.signed(name=f"try{n}", files=ann.files(n)) for n in range(4)]
        replies = list(pool.map(lambda signed: post(url, *signed), requests))
        assert sorted(reply.status_code for reply in replies) == [200, 409, 409, 409]
        assert refusal(post(url, *ann.signed(2))) == (409, "too-many-submissions")
        assert len(list(ledger.store.vault.opening_path("_").parent.iterdir())) == 2  # the truth's, and the winner's


def test_only_the_author_opens_or_withdraws(ledger, url, ann, bob):
    done, publication = ann.commit(url, hash_only=True), ann.state.publication_hash
    about = {"name": "ann", "submission": done.entry}
    opens = opening_message(publication=publication, commitment=done.commitment)
    leaves = withdrawal_message(publication=publication, commitment=done.commitment, submission=done.entry, reason="r")

    def ask(team, route, message, **fields):
        return refusal(
            post(url, about | {"signature": team.signer.sign(message).hex()} | fields, b"", f"birds/{route}")
        )

    assert ask(ann, "openings", opens) == (409, "opened-too-early")
    ledger.close("birds")
    before = footprint(ledger)
    assert ask(bob, "openings", opens) == ask(bob, "withdrawals", leaves, reason="r") == (403, "author-signature")
    assert ask(ann, "withdrawals", leaves, reason="altered") == (403, "author-signature")
    assert ask(ann, "openings", opens) == (422, "upload-mismatch")
    assert ask(ann, "openings", opens, submission=0) == (404, "not-found")
    with bob.at(url) as remote, pytest.raises(Refused, match="another author"):
        remote.open("birds", "ann")
    assert footprint(ledger) == before
    with ann.at(url) as remote:
        assert remote.withdraw("birds", "ann", reason="r") == remote.withdraw("birds", "ann", reason="r")


def test_a_failed_write_to_the_vault_records_nothing(ledger, url, ann, monkeypatch, impatient):
    def full(*_):
        raise OSError(28, "No space left on device", "/secret/path")

    with monkeypatch.context() as patch:
        patch.setattr("evalledger.ledger.store.shelves.Shelf.put_openings", full)
        reply = post(url, *ann.signed(files=ann.files()))
    assert (refusal(reply), "secret" in reply.text) == ((503, "unavailable"), False)
    assert ann.commit(url).sequence == 1
    assert verify(ledger.folder, key=ledger.key).status == "pass"


def test_a_stranger_at_the_same_address_cannot_use_up_an_authors_share(ledger, ann):
    eve = Team(ledger, "eve", enrolled=False)
    with serving(ledger, replace(GENEROUS, author_rate=3, address_rate=2)) as url:
        recorded = ann.signed()
        assert {post(url, *recorded).status_code for _ in range(6)} == {200}
        forged = ann.signed(2)[0] | {"signature": "0" * 128}
        assert {post(url, *each).status_code for each in [(forged,), eve.signed()] * 3} == {429}
        assert [HTTP.get(url).status_code for _ in range(3)] == [200, 200, 429]
        assert [ann.commit(url, n, hash_only=bool(n)).sequence for n in range(2)] == [2, 3]
        before = footprint(ledger)
        for files in (None, ann.files()):
            reply = post(url, *ann.signed(4, files=files))
            assert refusal(reply) == (429, "rate-limited")
            assert 0 < int(reply.headers["Retry-After"]) <= 20
        assert footprint(ledger) == before


def test_new_keys_are_limited_by_address_under_open_enrolment():
    with organiser(enrolment="open") as ledger, serving(ledger, replace(GENEROUS, address_rate=2)) as url:
        teams = [Team(ledger, f"new{n}", enrolled=False) for n in range(3)]
        assert [post(url, *team.signed()).status_code for team in teams] == [200, 200, 429]
        assert post(url, *teams[0].signed(2)).status_code == 200
        assert post(url, *teams[2].signed(), headers={"X-Forwarded-For": "192.0.2.7"}).status_code == 200


def test_an_allowance_refills():
    now = [0.0]
    allowance = Allowance(2, "things", lambda: now[0])
    allowance.spend("a")
    allowance.spend("a")
    assert (allowance.wait("a"), allowance.wait("b")) == (30, 0)
    now[0] = 30
    allowance.spend("a")
    assert allowance.wait("a") == 30
    assert party_at("2001:db8::1") == party_at("2001:db8::2") != party_at("2001:db8:0:1::1")
    assert party_at("::ffff:192.0.2.7") == "192.0.2.7"


def test_waiting_requests_share_a_transaction_that_a_refused_one_does_not_spoil(ledger, url, monkeypatch):
    teams = [Team(ledger, f"team{n}") for n in range(12)]
    requests = [team.signed(1 + (n == 5)) for n, team in enumerate(teams)]
    waiting, append = threading.Semaphore(0), Sequencer.append
    monkeypatch.setattr(Sequencer, "append", lambda *arguments: waiting.release() or append(*arguments))
    with ThreadPoolExecutor(12) as pool:
        with ledger.store.transaction():  # the organiser holds the lock
            replies = [pool.submit(post, url, *signed) for signed in requests]
            assert all(waiting.acquire(timeout=30) for _ in teams)
            assert not any(reply.done() for reply in replies)
        replies = [reply.result() for reply in replies]
    assert [reply.status_code for reply in replies] == [200] * 5 + [409] + [200] * 6
    assert float(re.search(r"ledger_batch_entries_count (.+)", HTTP.get(f"{url}/metrics").text)[1]) <= 2
    assert [post(url, *signed).content for signed in requests] == [reply.content for reply in replies]


def test_a_name_stays_its_authors_whatever_happens_to_it(ledger, url, ann, bob):
    ledger.commit_predictions("birds", predictions(), name="baseline")
    for sequence in (1, 2):
        assert post(url, *ann.signed(sequence, name="model")).status_code == 200
    ledger.disqualify("birds", f"model@{ledger.store.database.size() - 2}", reason="against the rules")
    for name in ("model", "baseline", "ann"):
        assert refusal(post(url, *bob.signed(name=name))) == (403, "name-taken")
    assert post(url, *ann.signed(3, name="model")).status_code == 200
    assert verify(ledger.folder, key=ledger.key).status == "pass"
