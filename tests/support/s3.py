"""A real S3 server, SeaweedFS, on 127.0.0.1. A test module imports both fixtures, and asks for `bucket`."""

import atexit
import functools
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from evalledger.ledger.store.objects import bucket_errors, open_bucket
from evalledger.schemas.errors import Refused

BUCKET = "tests"
ACCESS_KEY, SECRET_KEY = "test-access", "test-secret"
_PORTS = [f"-{service}.port{kind}" for service in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


@pytest.fixture(scope="session")
def s3_endpoint():
    if shutil.which("weed") is None:
        pytest.skip("SeaweedFS (weed) is not on PATH")
    pytest.importorskip("obstore")
    return _server()


@pytest.fixture
def bucket(s3_endpoint, monkeypatch):
    """The URL of an empty prefix, with the environment set to reach it."""
    point_at(s3_endpoint, monkeypatch)
    return f"s3://{BUCKET}/{os.urandom(6).hex()}"


def point_at(endpoint, monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", ACCESS_KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET_KEY)


def objects_in(url):
    """Every object under the URL, by name."""
    store = open_bucket(url)
    return {each["path"]: bytes(store.get(each["path"]).bytes()) for each in store.list().collect()}


@functools.cache
def _server():
    """One for each process, however many modules import the fixture. Its ports and folder are its own."""
    folder = Path(tempfile.mkdtemp(prefix="weed-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    identity = {"name": "tests", "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    for _ in range(3):  # another process can take a port between our choosing it and the server's start
        ports = _free_ports()
        command = ["weed", "server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
        command += [f"-dir={tempfile.mkdtemp(dir=folder)}", "-s3", f"-s3.config={folder}/s3.json", "-s3.port.iceberg=0"]
        command += ["-master.peers=none", "-master.volumeSizeLimitMB=256", "-volume.max=32"]
        command += [f"-{service}.localSocket={folder}/{service}.sock" for service in ("filer", "s3")]
        command += [f"{flag}={port}" for flag, port in ports.items()]
        with open(folder / "log", "wb") as log:
            environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
            server = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        atexit.register(_stop, server, ports)
        endpoint = f"http://127.0.0.1:{ports['-s3.port']}"
        if _takes_objects(server, endpoint):
            return endpoint
        _stop(server, ports)
    pytest.fail(f"SeaweedFS did not start:\n{(folder / 'log').read_text()[-2000:]}")


def _takes_objects(server, endpoint):
    deadline = time.monotonic() + 40
    with pytest.MonkeyPatch.context() as patch:
        point_at(endpoint, patch)
        while server.poll() is None and time.monotonic() < deadline:
            try:
                socket.create_connection(("127.0.0.1", int(endpoint.rpartition(":")[2]))).close()
                with bucket_errors(endpoint):
                    # An administrator's first put makes the bucket. The second waits out the master's fixed warm-up.
                    for name in ("first", "second"):
                        open_bucket(f"s3://{BUCKET}").put(name, b"ready")
            except OSError, Refused:
                time.sleep(0.05)
            else:
                return True
    return False


def _free_ports():
    with ExitStack() as stack:
        return {flag: stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for flag in _PORTS}


def _stop(server, ports):
    server.kill()
    server.wait()
    for flag, port in ports.items():  # no flag moves these sockets
        Path(f"/tmp/seaweedfs-{flag[1:].partition('.')[0]}-grpc-{port}.sock").unlink(missing_ok=True)
