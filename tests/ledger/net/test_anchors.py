import gzip
import itertools
import re
import shutil
import subprocess
import sys
import time

import pytest

from evalledger.commitments.cosignatures import cosigned_at
from evalledger.commitments.keys import parse_vkey
from evalledger.commitments.notes import parse_note
from evalledger.commitments.timestamps import check_reply
from evalledger.ledger.net.anchors.tsa import request_timestamp
from evalledger.ledger.net.anchors.witnesses import checked_cosignatures, gather_cosignature
from evalledger.ledger.net.requests import host_of, request
from evalledger.ledger.witness.cosigner import Cosigner
from evalledger.schemas.errors import BadInput, Refused
from support.loopback import loopback
from support.trees import Tree
from support.tsa import Authority

TREE = Tree(9)
SIGNED = TREE.checkpoint(9)
OURS, OTHER = Cosigner("ours.example", bytes(32)), Cosigner("other.example", b"x" * 32)
AICS = ["--no-python-downloads", "--with", "aics-tlog==0.2.1", "--from", "aics-witness==0.1.0"]


def code_of(call, *arguments, **options):
    with pytest.raises(Refused) as refusal:
        call(*arguments, **options)
    assert refusal.value.remedy
    return refusal.value.code


def gather(url, key=None, tree=TREE, size=9):
    return gather_cosignature(url, [key] if key else [], tree.checkpoint(size), lambda old: tree.consistency(old, size))


def line(cosigner, size=9, at=100):
    return str(cosigner.cosign(parse_note(TREE.checkpoint(size)).text, at))


@pytest.fixture
def independent_witness(tmp_path):
    """aics-witness, in an environment of its own: its URL and key."""
    if not shutil.which("uvx"):
        pytest.skip("uvx is needed to run aics-witness")
    # The server is started without uvx in between, so that killing it leaves nothing behind.
    locate = ["uvx", "--python", sys.executable, *AICS, "python", "-c", "import sys; print(sys.executable)"]
    found = subprocess.run(locate, capture_output=True, text=True, timeout=120)
    if found.returncode:
        pytest.skip(f"aics-witness needs a package index: {found.stderr[-200:]}")
    program, listen = [found.stdout.strip(), "-m", "aics_witness"], ["--listen", "127.0.0.1:0"]
    config, log = ["--config", tmp_path / "witness.json"], TREE.key.verifier
    printed = subprocess.check_output([*program, "init", *config, "--name", "aics.example", *listen], text=True)
    subprocess.check_output([*program, "add-log", *config, "--origin", log.name, "--vkey", str(log)])
    with subprocess.Popen([*program, "serve", *config, *listen], stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(match[1] for text in server.stderr if (match := re.search(r"listening on (\S+)", text)))
            yield url, parse_vkey(re.search(r"aics\.example\+\S+", printed)[0])
        finally:
            server.kill()


def test_an_independent_witness_cosigns_and_refuses(independent_witness):
    url, key = independent_witness
    for size in (3, 3, 7):
        note = parse_note(TREE.checkpoint(size) + gather(url, key, size=size).encode())
        assert cosigned_at(note, key) == pytest.approx(time.time(), abs=60)
    fork = Tree(9, TREE.key, b"fork")
    assert code_of(gather, url, key, fork) == code_of(gather, url, key, fork, 7) == "witness-conflict"
    assert code_of(gather, url, key, size=5) == "witness-ahead"
    assert code_of(gather, url, key, Tree(9)) == "witness-unknown-key"
    assert code_of(gather, url, OURS.verifier) == "bad-cosignature"


@pytest.mark.parametrize(
    ("status", "bodies", "code", "calls"),
    [
        (409, [b"9\n"] * 9, "witness-conflict", 2),
        (409, [b"1\n", b"2\n", b"3\n", b"4\n"], "witness-busy", 3),
        (409, [b"0\n"], "witness-refused", 1),
        (409, [b"\xff"], "witness-refused", 1),
        (404, [b""], "witness-unknown-log", 1),
        (503, [b""], "witness-refused", 1),
        (200, [b"<html>"], "bad-cosignature", 1),
    ],
)
def test_a_witness_that_does_not_cosign(status, bodies, code, calls):
    paths = []
    with loopback(lambda path, _: paths.append(path) or (status, {}, bodies[len(paths) - 1])) as url:
        assert code_of(gather, f"{url}/prefix/") == code
    assert paths == ["/prefix/add-checkpoint"] * calls


def test_only_the_named_keys_lines_are_kept():
    both = line(OTHER) + line(OURS)
    assert checked_cosignatures(both.encode(), SIGNED, [OURS.verifier]) == line(OURS)
    assert checked_cosignatures(both.encode(), SIGNED, []) == both
    keys = [OTHER.verifier, OURS.verifier]
    assert checked_cosignatures(both.encode(), SIGNED, keys) == both
    assert code_of(checked_cosignatures, (line(OTHER) + line(OURS, size=8)).encode(), SIGNED, keys) == "bad-cosignature"
    for reply in (line(OTHER), line(OURS, size=8), line(OURS, at=0), both + line(OURS, size=8)):
        assert code_of(checked_cosignatures, reply.encode(), SIGNED, [OURS.verifier]) == "bad-cosignature"
    for reply in (b"", SIGNED + both.encode(), SIGNED.rpartition(b"\n\n")[2], line(OURS, at=0).encode()):
        assert code_of(checked_cosignatures, reply, SIGNED, []) == "bad-cosignature"


def test_timestamps_are_fetched_and_replays_refused(tmp_path):
    authority = Authority(tmp_path)
    with authority.serve() as url:
        reply = request_timestamp(url, SIGNED)
    assert check_reply(reply, SIGNED).is_trusted([authority.root])
    for status, code in ((200, "bad-timestamp"), (500, "tsa-refused")):
        with loopback(lambda *_, status=status: (status, {}, reply)) as url:
            assert code_of(request_timestamp, url, SIGNED) == code


def dripping():
    while True:
        time.sleep(0.02)
        yield b"x"


@pytest.mark.parametrize(
    ("headers", "content", "seconds", "code"),
    [
        ({}, itertools.repeat(bytes(1000)), 20, "bad-reply"),
        ({"Content-Encoding": "gzip"}, gzip.compress(bytes(5001)), 20, "bad-reply"),
        ({"Content-Encoding": "gzip, gzip"}, gzip.compress(gzip.compress(b"x")), 20, "bad-reply"),
        ({"Content-Length": "9"}, b"cut", 20, "unreachable"),
        ({}, dripping(), 0.2, "timed-out"),
    ],
    ids=["endless", "inflating", "layered", "cut-short", "dripping"],
)
def test_replies_are_bounded(headers, content, seconds, code):
    with loopback(lambda *_: (200, headers, content)) as url:
        assert code_of(request, "GET", url, limit=5000, seconds=seconds) == code


def test_no_other_host_is_contacted(monkeypatch):
    visits = []
    with loopback(lambda path, _: visits.append(path) or (200, {}, b"")) as other:
        monkeypatch.setenv("http_proxy", other)
        monkeypatch.setenv("no_proxy", "")
        with loopback(lambda *_: (307, {"Location": other}, b"")) as url:
            assert code_of(request, "GET", url, limit=100) == "redirected"
    assert not visits


def test_a_body_can_go_to_a_sink_and_errors_hide_passwords():
    parts = []
    with loopback(lambda *_: (200, {"Content-Encoding": "gzip"}, gzip.compress(b"tile"))) as url:
        assert request("GET", url, limit=4, sink=parts.append).body == b""
    assert b"".join(parts) == b"tile"
    with loopback(lambda *_: (500, {}, b"")) as url, pytest.raises(Refused) as refusal:
        request_timestamp(url.replace("//", "//user:secret@"), SIGNED)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("url", ["", "127.0.0.1", "file:///nothing", "http://", "http://127.0.0.1:99999", "http://[x"])
def test_what_is_not_an_http_url(url):
    with pytest.raises(BadInput):
        host_of(url)
