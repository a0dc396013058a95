"""Signed hash-only submissions a second through `ledger serve`, beside an empty handler on the same stack.

    python benchmarks/service.py [--submissions 20000] [--teams 64] [--replace] [--readers 0] [--json]

Each team is one connection to 127.0.0.1 that sends its next request when the last is answered. Requests are signed
beforehand and every receipt is checked afterwards, so the generator, which shares the machine, takes little of it.
CPU time and peak memory need Linux.
"""

import argparse
import asyncio
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import msgspec

from evalledger.commitments.receipts import parse_receipt
from evalledger.commitments.signing_keys import SigningKey
from evalledger.ledger import Ledger, verify
from evalledger.ledger.net.asgi import LOOPBACK
from evalledger.schemas.protocol import SubmissionRequest
from evalledger.verify.record.codec import submission_message

PATH = "/api/v1/benchmarks/load/submissions"
MAX_SUBMISSIONS = 500_000
MAX_SECONDS = 300

EMPTY_SERVER = """
from fastapi import FastAPI, Request, Response
from evalledger.ledger.net.asgi import LOOPBACK, serve_app

app = FastAPI()

@app.post("/api/v1/benchmarks/{benchmark}/submissions")
async def nothing(request: Request, benchmark: str) -> Response:
    await request.body()
    return Response()

serve_app(app, LOOPBACK, 0, lambda url: print(url, flush=True))
"""


def prepare(ledger, teams, each, replace):
    """Publish, enrol, and return every team's HTTP requests."""
    truth = ledger.folder.parent / "truth.csv"
    truth.write_text("id,label\n" + "".join(f"{i},{i * i // 7 % 2}\n" for i in range(1000)))
    ledger.publish({"id": "load", "task": "classification"}, items=truth)
    ledger.commit_truth("load", truth)
    publication, scripts = ledger.store.state_for("load").publication_hash, []
    for team in (f"team{n}" for n in range(teams)):
        key, script = SigningKey.generate(team), []
        ledger.enrol("load", team, str(key.verifier))
        for sequence in range(1, each + 1):
            fields = {
                "name": team if replace else f"{team}-{sequence}",
                "author": str(key.verifier),
                "sequence": sequence,
                "commitment": os.urandom(32).hex(),
                "hash_only": True,
            }
            signature = key.sign(submission_message(publication=publication, **fields)).hex()
            body = msgspec.json.encode(SubmissionRequest(**fields, signature=signature))
            script.append(f"POST {PATH} HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)
        scripts.append(script)
    return scripts


@contextmanager
def running(arguments, environment):
    command = [sys.executable, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | environment, text=True) as process:
        try:
            yield process, int(process.stdout.readline().rpartition(":")[2])
        finally:
            process.kill()


async def exchange(reader, writer, request):
    writer.write(request)
    head = await reader.readuntil(b"\r\n\r\n")
    body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
    if not head.startswith(b"HTTP/1.1 200"):
        raise SystemExit(f"{head.splitlines()[0]!r}: {body!r}")
    return body


async def drive(process, port, scripts, readers=0):
    """Returns the figures, and the replies."""
    latencies, replies = [], []

    async def play(script, connection):
        for request in script:
            sent = time.perf_counter()
            replies.append(await exchange(*connection, request))
            latencies.append(time.perf_counter() - sent)

    async def watch(connection):
        while True:
            await exchange(*connection, b"GET /benchmarks/load/ HTTP/1.1\r\nHost: x\r\n\r\n")
            await asyncio.sleep(1)

    async with asyncio.timeout(MAX_SECONDS):
        connections = [await asyncio.open_connection(LOOPBACK, port) for _ in range(len(scripts) + readers)]
        connections[0][1].write(b"GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n")  # answered once the server is up
        await connections[0][0].readuntil(b"}")
        watchers = [asyncio.create_task(watch(connection)) for connection in connections[len(scripts) :]]
        start, cpu_before = time.perf_counter(), cpu_seconds(process)
        await asyncio.gather(*map(play, scripts, connections, strict=False))
        seconds = time.perf_counter() - start
    for watcher in watchers:
        watcher.cancel()
    percentiles = statistics.quantiles(latencies, n=100)
    return {
        "per_second": len(replies) / seconds,
        "cpu_us_each": (cpu_seconds(process) - cpu_before) / len(replies) * 1e6,
        "p50_ms": percentiles[49] * 1e3,
        "p99_ms": percentiles[98] * 1e3,
    }, replies


def cpu_seconds(process):
    """Unlike the rate, this hardly depends on what else the machine is doing."""
    stat = Path(f"/proc/{process.pid}/stat")
    if not stat.exists():
        return 0
    return sum(map(int, stat.read_text().rpartition(")")[2].split()[11:13])) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status")
    return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) * 1024 / 1e6 if status.exists() else None


def measure(folder, options):
    environment = {"LEDGER_DIR": str(folder / "ledger"), "LEDGER_HOME": str(folder / "home")}
    with Ledger.init(folder / "ledger", home=folder / "home") as ledger:
        key, scripts = ledger.key, prepare(ledger, options.teams, options.submissions // options.teams, options.replace)
    with running(["-c", EMPTY_SERVER], {}) as (process, port):
        empty, _ = asyncio.run(drive(process, port, scripts))
    serve = ["-m", "evalledger.ledger", "serve", "--port", "0", "--author-rate", str(10**9)]
    with running(serve, environment) as (process, port):
        served, receipts = asyncio.run(drive(process, port, scripts, options.readers))
        served["peak_mb"] = peak_megabytes(process)
    # The server was killed, not stopped, so this also shows that what it acknowledged was in the log.
    verdict = verify(folder / "ledger", key=key, since=receipts, home=folder / "home")
    if verdict.status != "pass" or len({parse_receipt(receipt).index for receipt in receipts}) != len(verdict.rows):
        raise SystemExit(f"the audit does not pass: {verdict.findings[:3]}")
    return {"submissions": len(receipts), "teams": options.teams, "ledger": served, "empty_handler": empty}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--submissions", type=int, default=20_000)
    parser.add_argument("--teams", type=int, default=64)
    parser.add_argument("--replace", action="store_true", help="each team uses one name again and again")
    parser.add_argument("--readers", type=int, default=0, help="people who reload the leaderboard every second")
    parser.add_argument("--folder", help="where to put the ledger; a RAM disk would flatter the commits")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if not (2 <= options.teams <= min(options.submissions, 1000) and options.submissions <= MAX_SUBMISSIONS):
        parser.error(f"give 2 to 1,000 teams, and from one submission each to {MAX_SUBMISSIONS:,} in all")
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        result = measure(Path(folder), options)
    if options.json:
        print(json.dumps(result, indent=2))
        return
    print(
        f"{result['submissions']:,} submissions by {options.teams} teams on {os.cpu_count()} cores; all receipts hold"
    )
    for name in ("ledger", "empty_handler"):
        figures = result[name]
        memory = f"  peak {figures['peak_mb']:.0f} MB" if figures.get("peak_mb") else ""
        cpu = f"  CPU {figures['cpu_us_each']:4.0f} us each" if figures["cpu_us_each"] else ""
        latency = f"p50 {figures['p50_ms']:5.1f} ms  p99 {figures['p99_ms']:5.1f} ms"
        print(f"{name:14}{figures['per_second']:8,.0f} a second  {latency}{cpu}{memory}")


if __name__ == "__main__":
    main()
