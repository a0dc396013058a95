import asyncio
import json
import os
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from hashlib import sha256

import httpx
import pytest
from tlog_scales.signing import Vkey
from tlog_scales.tlog import Checkpoint as TheirCheckpoint

from evalledger.commitments.checkpoints import Checkpoint
from evalledger.commitments.keys import parse_vkey
from evalledger.commitments.notes import parse_note, sign_note
from evalledger.commitments.policy import parse_policy
from evalledger.ledger.net import asgi as serving
from evalledger.ledger.net.anchors.witnesses import gather_cosignature, witness_request
from evalledger.ledger.witness.app import MAX_REQUEST_BYTES, witness_app
from evalledger.ledger.witness.protocol import Witness
from evalledger.ledger.witness.state import DATABASE, WitnessState
from evalledger.schemas.errors import Refused
from support.trees import Tree

TREE = Tree(9)
FORK = Tree(9, TREE.key, b"fork")
ROTATED = Tree(9)  # the same origin and entries under another key
LOG = TREE.key.verifier
MONITOR = f"/{sha256(LOG.name.encode()).hexdigest()}/checkpoint"
NAME = "lab.example/witness"


def step(old, new, tree=TREE):
    return witness_request(old, tree.consistency(old, new), tree.checkpoint(new))


def claiming(*checkpoint):
    return witness_request(0, [], sign_note(Checkpoint(*checkpoint).text(), [TREE.key]).encode())


class InProcess(httpx.BaseTransport):
    def __init__(self, app):
        self._transport = httpx.ASGITransport(app)

    def handle_request(self, request):
        async def exchange():
            reply = await self._transport.handle_async_request(request)
            return httpx.Response(reply.status_code, headers=reply.headers, content=await reply.aread())

        return asyncio.run(exchange())


def start(folder, logs=(LOG,), clock=time.time, **options):
    witness = Witness(WitnessState(folder, NAME, **options), logs, clock)
    return witness, httpx.Client(transport=InProcess(witness_app(witness)), base_url="http://127.0.0.1")


def add(client, body):
    return client.post("/add-checkpoint", content=body)


@pytest.mark.parametrize(
    ("seen", "body", "status"),
    [
        (0, step(0, 0), 200),
        (3, step(3, 3), 200),
        (3, step(3, 9), 200),
        (0, claiming("another.example", 1, bytes(32)), 404),
        (0, step(0, 3, ROTATED), 403),
        (0, step(0, 3).replace(b"\n3\n", b"\n4\n"), 403),
        (3, witness_request(3, [], TREE.checkpoint(2)), 400),
        (0, b"", 400),
        (0, step(0, 3).removeprefix(b"old "), 400),
        (0, witness_request(0, [bytes(32)] * 64, TREE.checkpoint(3)), 400),
        (0, step(3, 9), 409),
        (3, step(0, 2), 409),
        (3, step(3, 9, FORK), 422),
        (3, step(3, 3, FORK), 422),
        (3, witness_request(3, [], TREE.checkpoint(9)), 422),
        (0, witness_request(0, [bytes(32)], TREE.checkpoint(3)), 422),
        (0, claiming(LOG.name, 0, bytes(32)), 422),
        (0, bytes(MAX_REQUEST_BYTES + 1), 413),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_every_status(tmp_path, seen, body, status):
    _, client = start(tmp_path)
    if seen:
        add(client, step(0, seen))
    before = client.get(MONITOR)
    assert before.status_code == (200 if seen else 404)
    reply = add(client, body)
    assert reply.status_code == status
    if status == 409:
        assert (reply.text, reply.headers["Content-Type"]) == (f"{seen}\n", "text/x.tlog.size")
    expected = body.partition(b"\n\n")[2] + reply.content if status == 200 else before.content
    assert client.get(MONITOR).content == expected


def test_tlog_scales_verifies_both_cosignatures_and_the_policy_counts_them_once(tmp_path):
    witness, client = start(tmp_path, clock=lambda: 1234.9, ml_dsa=True)
    add(client, step(0, 3))
    signed = client.get(MONITOR).text
    theirs = TheirCheckpoint.from_text(signed)
    for key, line in zip([LOG, *witness.keys], theirs.signatures, strict=True):
        Vkey.from_string(str(key)).get_verifier().verify_note(line, theirs)
    policy = parse_policy(witness.policy("https://lab.example").encode())
    assert (policy.quorum_time(parse_note(signed.encode())), policy.groups[0].threshold) == (1234, 1)
    assert start(tmp_path)[0].keys == witness.keys


def test_keys_of_one_origin_share_one_history(tmp_path):
    _, client = start(tmp_path, [LOG, ROTATED.key.verifier])
    bodies = [step(0, 3), step(0, 5, ROTATED), step(3, 5, Tree(9, ROTATED.key, b"fork")), step(3, 5, ROTATED)]
    assert [add(client, body).status_code for body in bodies] == [200, 409, 422, 200]


@pytest.mark.parametrize("seen", [0, 3])
def test_of_racing_requests_one_is_cosigned(tmp_path, seen):
    if seen:
        start(tmp_path)[0].add_checkpoint(step(0, seen))
    # The clock is read between the comparison and the store, so every racer has passed the first before any stores.
    barrier = threading.Barrier(4, timeout=20)
    racers = [start(tmp_path, clock=lambda: barrier.wait() + 1)[0] for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(Witness.add_checkpoint, racers, [step(seen, size) for size in range(5, 9)]))
    assert sorted(answer.status for answer in answers) == [200, 409, 409, 409]


def test_nothing_is_cosigned_without_a_clock_or_the_state(tmp_path):
    assert add(start(tmp_path, clock=lambda: 0)[1], step(0, 3)).status_code == 503
    witness, client = start(tmp_path)
    (tmp_path / DATABASE).unlink()
    assert add(client, step(0, 3)).status_code == 503
    assert start(tmp_path)[0].keys != witness.keys


@contextmanager
def running(*options):
    command = [
        sys.executable,
        "-m",
        "evalledger.ledger",
        "witness",
        "state",
        "--log",
        str(LOG),
        "--port",
        "0",
        "--json",
    ]
    with subprocess.Popen([*command, *options], stdout=subprocess.PIPE, text=True) as process:
        try:
            lines = []
            for line in process.stdout:
                lines.append(line)
                if line == "}\n":
                    break
            yield json.loads("".join(lines))
        finally:
            process.kill()


def test_the_command_remembers_after_being_killed(tmp_path):
    def gather(witness, tree, size):
        key, checkpoint = parse_vkey(witness["keys"][0]), tree.checkpoint(size)
        lines = gather_cosignature(witness["url"], [key], checkpoint, lambda old: tree.consistency(old, size))
        return parse_note(checkpoint + lines.encode())

    with running("--name", NAME) as first:
        assert first["url"].startswith("http://127.0.0.1:")
        gather(first, TREE, 3)
    with running() as second:
        with pytest.raises(Refused, match="does not extend"):
            gather(second, FORK, 9)
        note = gather(second, TREE, 9)
    assert parse_policy(first["policy"].encode()).quorum_time(note) == pytest.approx(time.time(), abs=60)
    assert os.name == "nt" or (tmp_path / "state" / DATABASE).stat().st_mode & 0o077 == 0


def test_the_commands_refusals(cli, tmp_path, monkeypatch):
    assert "--name" in cli("witness", "state", "--log", LOG, expect=2).err
    assert "no space" in cli("witness", "state", "--log", LOG, "--name", "a b", expect=2).err
    private = TREE.key.export().strip()
    complaint = cli("witness", "state", "--name", NAME, "--log", "junk", "--log", private, expect=2).err
    assert complaint.count("log key") == 2
    assert private[-20:] not in complaint
    assert not (tmp_path / "state").exists()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        options = ("--log", LOG, "--port", taken.getsockname()[1])
        assert "cannot-listen" in cli("witness", "state", "--name", NAME, *options, expect=1).err
        assert NAME in cli("witness", "state", "--name", "other", *options, expect=2).err
        monkeypatch.setattr(serving, "find_spec", lambda _: None)
        assert "evalledger[server]" in cli("witness", "state", *options, expect=3).err
