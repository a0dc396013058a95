"""A served ledger on 127.0.0.1, participants for it, and requests made by hand."""

import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import msgspec
import uvicorn

from evalledger.commitments.digests import digest_of
from evalledger.commitments.salted import commitment_to, new_opening
from evalledger.ledger import Ledger
from evalledger.ledger.client.remote import Remote
from evalledger.ledger.inputs.readers import prepare, settled_predictions
from evalledger.ledger.server.app import build_app
from evalledger.ledger.server.limits import Limits
from evalledger.ledger.server.service import Service
from evalledger.ledger.store.identity import create_identity
from evalledger.schemas.primitives import ListedFile
from evalledger.verify.record.artifacts import encode_opening
from evalledger.verify.record.codec import submission_message
from support.loopback import loopback

ITEMS = 40
GENEROUS = Limits(max_upload_bytes=1 << 20, author_rate=10**6, address_rate=10**6)


def table(path, column, wrong=0):
    """Labels for the items, the first `wrong` of them flipped."""
    rows = [f"item{i:02},{('cat', 'dog')[(i * i // 7 + (i < wrong)) % 2]}\n" for i in range(ITEMS)]
    Path(path).write_text(f"id,{column}\n" + "".join(rows))
    return Path(path)


def predictions(wrong=5):
    return table(f"wrong{wrong}.csv", "prediction", wrong)


def publish(ledger, benchmark="birds", **rules):
    truth = table(f"{benchmark}-truth.csv", "label", wrong=0 if benchmark == "birds" else 1 + len(benchmark))
    ledger.publish({"id": benchmark, "task": "classification", "bootstrap_samples": 100, **rules}, items=truth)
    ledger.commit_truth(benchmark, truth)


def organiser(folder=".ledger", *, init=None, **rules):
    ledger = Ledger.init(folder, origin="lab.example/birds", home=Path("organiser-home").absolute(), **(init or {}))
    publish(ledger, **rules)
    return ledger


@contextmanager
def serving(ledger, limits=GENEROUS):
    """The real application on uvicorn, in a thread. Yields its URL."""
    with closing(Service(ledger.store, limits)) as service, socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(build_app(service), log_config=None, lifespan="off", ws="none"))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = server.force_exit = True
            thread.join()


@contextmanager
def serve_command(ledger, *options, **environment):
    """`ledger serve` as a process of its own. Yields the process and its URL."""
    command = [sys.executable, "-m", "evalledger.ledger", "serve", "--port", "0", "--json", *map(str, options)]
    environment |= {"LEDGER_DIR": str(ledger.folder), "LEDGER_HOME": str(ledger.store.home)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | environment, text=True) as process:
        try:
            yield process, json.loads("".join(iter(process.stdout.readline, "}\n")) + "}")["url"]
        finally:
            process.kill()


@contextmanager
def relay(url, alter):
    """A go-between. `alter(path, body, forward)` gives `(status, content)`; `forward()` gives the server's own."""
    with httpx.Client(base_url=url, trust_env=False) as client:

        def answer(path, body):
            def forward(path=path, body=body):
                reply = client.post(path, content=body) if body else client.get(path)
                return reply.status_code, reply.content

            status, content = alter(path, body, forward)
            return status, {"Content-Length": str(len(content))}, content

        with loopback(answer) as address:
            yield address


class Team:
    """A participant with a machine of their own."""

    def __init__(self, ledger, name, benchmark="birds", *, enrolled=True):
        self.name, self.benchmark, self.home = name, benchmark, Path(f"{name}-home").absolute()
        self.signer = create_identity(self.home / "identity.key", name)
        self.author, self.key = str(self.signer.verifier), ledger.key
        self.state = ledger.store.state_for(benchmark)
        self.items = ledger.store.items(self.state)
        if enrolled:
            ledger.enrol(benchmark, name, self.author)

    def at(self, url):
        return Remote(url, self.key, home=self.home)

    def commit(self, url, wrong=5, name=None, **options):
        with self.at(url) as remote:
            return remote.commit_predictions(self.benchmark, predictions(wrong), name=name or self.name, **options)

    def files(self, wrong=5):
        with settled_predictions(predictions(wrong), self.state.rules, self.items) as settled:
            return prepare(settled).files

    def signed(self, sequence=1, *, name=None, files=None):
        """A request, and the upload that follows it. Without `files` it is by hash alone."""
        listed = [ListedFile(path, *msgspec.structs.astuple(digest_of(data))) for path, data in (files or {}).items()]
        opening, publication = new_opening(listed), self.state.publication_hash
        request = {
            "name": name or self.name,
            "author": self.author,
            "sequence": sequence,
            "commitment": commitment_to(opening, role="predictions", publication=publication, author=self.author),
            "hash_only": files is None,
        }
        request["signature"] = self.signer.sign(submission_message(publication=publication, **request)).hex()
        upload = encode_opening(opening) + b"\n" + b"".join(files[file.path] for file in opening.files)
        return request, b"" if files is None else upload


def post(url, request, upload=b"", route="birds/submissions", **options):
    content = json.dumps(request).encode() + b"\n" + upload
    return HTTP.post(f"{url}/api/v1/benchmarks/{route}", content=content, **options)


def refusal(reply):
    return reply.status_code, reply.json()["error"]["code"]


def footprint(ledger):
    """Whatever a refused request must leave as it was."""
    names = (path.relative_to(ledger.folder) for path in ledger.folder.rglob("*"))
    return ledger.store.database.signed_checkpoint(), sorted(name for name in names if "ledger.db" not in name.name)


HTTP = httpx.Client(trust_env=False, timeout=30)
