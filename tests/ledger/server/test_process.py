"""`ledger serve` as its own process."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import httpx

from evalledger.ledger import Ledger, verify
from support.server import HTTP, Team, post, predictions, serve_command

FAST = "--author-rate", 10**6, "--address-rate", 10**6


def test_killing_the_server_under_load_loses_no_acknowledged_entry(ledger):
    teams = [Team(ledger, f"team{n}") for n in range(8)]
    files, receipts, last = teams[0].files(), [], {}
    enough = threading.Event()

    def submit_until_it_dies(team, url):
        for sequence in range(1, 2000):
            last[team] = team.signed(sequence, name=f"{team.name}-{sequence}", files=None if sequence % 3 else files)
            try:
                receipts.append(post(url, *last[team]).raise_for_status().content)
            except httpx.TransportError:
                return True
            if len(receipts) >= 120:
                enough.set()
        return False

    with serve_command(ledger, *FAST) as (process, url), ThreadPoolExecutor(8) as pool:
        running = [pool.submit(submit_until_it_dies, team, url) for team in teams]
        for n in range(3):  # the organiser goes on writing
            ledger.commit_predictions("birds", predictions(n), name=f"baseline{n}")
        assert enough.wait(60)
        process.kill()
        assert all(each.result() for each in running)
    assert verify(ledger.folder, key=ledger.key, since=receipts).status == "pass"
    with serve_command(ledger, *FAST) as (_, url):
        receipts += [post(url, *signed).raise_for_status().content for signed in last.values()]
        assert not list(ledger.store.vault.folder.glob(".partial-*"))
        ledger.close("birds")
        with Ledger(
            ledger.folder, home=ledger.store.home, clock=lambda: datetime.now(UTC) + timedelta(hours=49)
        ) as later:
            later.reveal("birds")
        verdict = verify(url, key=ledger.key, since=receipts)
    assert (verdict.status, len(verdict.rows)) == ("pass", len(receipts) + 3)


def test_only_a_named_proxy_may_say_whom_it_speaks_for(ledger):
    def statuses(url, *forwarded):
        return [HTTP.get(url, headers={"X-Forwarded-For": each}).status_code for each in forwarded]

    with serve_command(ledger, "--address-rate", 1) as (_, url):
        assert url.startswith("http://127.0.0.1:")
        # A proxy appends the address that it saw, after whatever the client claimed.
        assert statuses(url, "192.0.2.1", "192.0.2.2", "192.0.2.9, 192.0.2.1") == [200, 200, 429]
    with serve_command(ledger, "--address-rate", 1, "--proxy", "198.51.100.0/24") as (_, url):
        assert statuses(url, "192.0.2.1", "192.0.2.2") == [200, 429]
