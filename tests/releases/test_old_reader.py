"""Release 0.1.0 never says FAIL of what today's code writes, and never changes it."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import pyrage

from evalledger.ledger import Ledger, back_up, write_site
from evalledger.schemas.entries import BODIES
from support.challenge import Challenge

INCOMPLETE = 3


def contents(*folders):
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    # SQLite makes its side files for any reader.
    return {path: path.read_bytes() for path in files if not (path.name.endswith("-shm") or not path.stat().st_size)}


def test_it_says_incomplete_and_changes_nothing(old, tmp_path):
    folder, home, identity = tmp_path / "new", tmp_path / "home", pyrage.x25519.Identity.generate()
    folder.mkdir()
    Path("auditor.key").write_text(str(identity))
    with Challenge(folder, home=home, closes_at="2099-01-01T00:00:00Z") as challenge:
        ledger = challenge.ledger
        challenge.every_kind_of_entry()
        Path("key").write_text(str(ledger.key))
        # In format 2 the next benchmark's entries may be dated before these, which format 1 forbids.
        with Ledger(ledger.folder, home=home, clock=lambda: datetime.now(UTC) + timedelta(hours=1)) as fast:
            fast.publish({"id": "ahead", "task": "none"})
        truth = {"id": ["a", "b", "c"], "value": [1.5, 0.5, 2.5]}
        ledger.publish({"id": "private", "task": "regression"}, items=truth)
        ledger.commit_truth("private", truth)
        ledger.close("private")
        ledger.export("private", "sealed.zip")
        ledger.export_for_auditor("private", "auditor.zip.age", str(identity.to_public()))
        ledger.export("birds", "birds.zip")
        write_site(ledger, "site")
        back_up(ledger, "new.backup")
        kinds = {ledger.show(index)["header"].kind: index for index in range(ledger.store.database.size())}
        for kind, index in kinds.items():
            Path(f"{kind}.tlog-proof").write_bytes(ledger.prove(index).encode())
    assert kinds.keys() == BODIES.keys()

    audits = [[target] for target in ("new/.ledger", "birds.zip", "sealed.zip", "site")]
    audits += [["auditor.zip.age", "--identity", "auditor.key"]]
    audits += [[target, "--since", "predictions.tlog-proof"] for target in ("birds.zip", "new/.ledger", "site")]
    audits += [["birds.zip", "--since", "site/checkpoint"]]
    expected = {("verify", *line, "--key", "key"): INCOMPLETE for line in audits}
    # The ledger's own entries are still in format 1.
    own = {"genesis", "rotate", "anchor"}
    expected |= {("verify", f"{kind}.tlog-proof", "--key", "key"): 0 if kind in own else INCOMPLETE for kind in kinds}
    writes = [["close", "again"], ["publish", "--id", "x", "--task", "none", "--yes"], ["backup", "--out", "x.backup"]]
    expected |= {(*line, "--ledger", "new/.ledger"): INCOMPLETE for line in writes}
    expected["restore", "new.backup", "--latest", "--ledger", "restored"] = INCOMPLETE

    before = contents(tmp_path)
    outcomes = dict(zip(expected, old.run("commands", *expected, home=home), strict=True))
    assert {line: found for line, found in outcomes.items() if found[0] != expected[line] or "FAIL" in found[1]} == {}
    assert contents(tmp_path) == before
