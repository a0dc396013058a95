"""What release 0.1.0 wrote, and what its manual told people to write, works with today's code."""

import json
import re
import shlex
import shutil
import subprocess
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from frozen import checker

from evalledger.ledger import Ledger, Refused, back_up, verify, write_site
from evalledger.verify.record.codec import subject_of
from support.challenge import Challenge, table
from support.dishonest import GOOD, POOR, TRUTH, outcome

PUBLISHED, RUNNING, CLOSED, FINISHED = range(4)
STAGES = {
    "unsealed": PUBLISHED,
    "running": RUNNING,
    "probed": RUNNING,
    "backed-up": RUNNING,
    "extended": RUNNING,
    "closed": CLOSED,
    "finished": FINISHED,
}


class Inherited(Challenge):
    """The challenge in a ledger that is already there."""

    def __init__(self, folder, **options):
        self.folder, self.id, self.truth_file = folder, "birds", folder / "truth.csv"
        self.ledger = Ledger(folder / ".ledger", **options)

    def scored(self, *, final):
        submissions = self.ledger.store.state(self.id).submissions.values()
        return [each.name for each in submissions if any(score.body.final == final for score in each.scores)]

    def audited(self, benchmark="birds"):
        """The verdict on a new bundle, which must extend the old receipt and suit the second verifier too."""
        path, key = self.folder / f"{benchmark}.zip", (self.folder / "key").read_text()
        self.ledger.export(benchmark, path)
        verdict = verify(path, key=key, since=[self.folder / "old.tlog-proof"])
        assert outcome(verdict) == outcome(verify(self.ledger.folder, key=key)) == "pass"
        checker.check(path, key)
        return verdict


@pytest.fixture(scope="module")
def written(old, tmp_path_factory):
    folder = tmp_path_factory.mktemp("written")
    old.run("write_ledgers", STAGES, home=folder / "home", folder=folder)
    return folder


@pytest.fixture
def ledgers(written, isolated, monkeypatch):
    """The ledgers stay where they were made, with their pins, as on an upgraded machine. Each is for one test."""
    monkeypatch.setenv("LEDGER_HOME", str(written / "home"))
    return written


def test_a_finished_benchmark_keeps_its_standings(ledgers):
    folder = ledgers / "finished"
    for target in ("old.zip", "old.tlog-proof", ".ledger"):
        assert outcome(verify(folder / target, key=folder / "key")) == "pass"
    with Inherited(folder) as challenge:
        challenge.audited()
    assert (folder / "birds.zip").read_bytes() == (folder / "old.zip").read_bytes()


def test_a_running_benchmark_ends_under_its_own_rules(old, ledgers):
    folder = ledgers / "running"
    with Inherited(folder) as challenge:
        ledger = challenge.ledger
        ledger.close("birds")
        challenge.submit("tardy", late=True)
        challenge.open("bo")
        ledger.score("birds")
        assert challenge.scored(final=True) == ["baseline", "ada-2", "bo"]
        ledger.export("birds", folder / "sealed.zip")
        ledger.reveal("birds")
        rows = challenge.audited().rows
        back_up(ledger, folder / "new.backup")
        write_site(ledger, folder / "site")
    assert [(row.name, row.rank, row.estimate, row.reasons) for row in rows] == [
        ("ada-1", 1, 0.875, []),
        ("bo", 1, 0.875, []),
        ("baseline", 3, 0.5, []),
        ("ada-2", 3, 0.5, []),
        ("ada-1", None, 0.5, ["replaced"]),
        ("tardy", None, 0.875, ["late"]),
    ]
    lines = [["verify", target, "--key", "key"] for target in ("sealed.zip", "birds.zip", ".ledger", "site")]
    lines.append(["restore", "new.backup", "--key", "key", "--ledger", "restored"])
    outcomes = old.run("commands", *lines, home=ledgers / "home", folder=folder)
    assert [status for status, _ in outcomes] == [3, 0, 0, 0, 0], outcomes


def test_a_hash_only_entry_gets_the_opening_period(ledgers):
    with Inherited(ledgers / "closed") as challenge:
        for action in (challenge.ledger.score, challenge.ledger.reveal):
            with pytest.raises(Refused) as refusal:
                action("birds")
            assert refusal.value.code == "opening-period"
    with Inherited(ledgers / "closed", clock=lambda: datetime.now(UTC) + timedelta(hours=49)) as challenge:
        challenge.ledger.score("birds")
        assert challenge.scored(final=True) == ["baseline", "ada-2"]
        challenge.ledger.reveal("birds")
        reasons = {row.name: row.reasons for row in challenge.audited().rows}
    assert (reasons["bo"], reasons["cy"]) == (["unopened"], ["late"])


def test_a_team_gets_feedback_five_times_a_day(ledgers):
    noon = (datetime.now(UTC) + timedelta(days=1)).replace(hour=12)
    with Inherited(ledgers / "probed", clock=lambda: noon) as challenge:
        for attempt in range(7):
            challenge.submit(f"probe-{attempt}", author="eve")
        challenge.ledger.score("birds")
        probes = [name for name in challenge.scored(final=False) if name.startswith("probe")]
        assert probes == [f"probe-{attempt}" for attempt in range(5)]


def test_a_truth_that_was_not_yet_sealed_gets_a_split(old, ledgers):
    folder = ledgers / "unsealed"
    with Inherited(folder) as challenge:
        challenge.seal().submit("good")
        challenge.ledger.score("birds")
        assert challenge.ledger.leaderboard("birds").rows[0].n == 2
        challenge.amend(POOR)
        challenge.ledger.reveal("birds")
        assert challenge.audited().rows[0].n == 6
    ((status, output),) = old.run("commands", ["verify", "birds.zip", "--key", "key"], home=Path.cwd(), folder=folder)
    assert status == 0, output


def test_a_backup_is_restored_and_finished_on_another_machine(cli, written):
    for name in ("old.backup", "old.tlog-proof", "key"):
        shutil.copy(written / "backed-up" / name, name)
    cli("restore", "old.backup", "--latest", "--key", "key", "--ledger", ".ledger")
    with Inherited(Path.cwd()) as challenge:
        challenge.ledger.close("birds")
        challenge.ledger.disqualify("birds", "bo", reason="will not open")
        challenge.ledger.reveal("birds")
        assert [row.rank for row in challenge.audited().rows] == [1, 2, 2, None, None]


def test_a_new_benchmark_in_an_old_ledger_is_in_format_2(old, ledgers):
    folder = ledgers / "extended"
    with Inherited(folder) as challenge:
        ledger, truth = challenge.ledger, {"id": [f"song{n}" for n in range(8)], "label": TRUTH}
        ledger.publish({"id": "songs", "task": "classification"}, items=truth)
        ledger.commit_truth("songs", truth)
        ledger.commit_predictions("songs", {"id": truth["id"], "prediction": GOOD}, name="good")
        ledger.reveal("songs")
        challenge.audited("songs")
        ledger.commit_predictions("birds", table(folder / "more.csv", GOOD), name="more")
        ledger.close("birds")
        challenge.open("bo")
        ledger.reveal("birds")
        challenge.audited()
    with zipfile.ZipFile(folder / "birds.zip") as bundle:
        headers = [json.loads(line) for line in bundle.read("headers.jsonl").splitlines()]
    assert {(each["subject"], each["v"]) for each in headers} == {
        ("0" * 64, 1),
        (subject_of("birds"), 1),
        (subject_of("songs"), 2),
    }
    lines = [["verify", target, "--key", "key"] for target in ("birds.zip", "songs.zip", ".ledger")]
    outcomes = old.run("commands", *lines, home=ledgers / "home", folder=folder)
    assert [status for status, _ in outcomes] == [3, 3, 3], outcomes


def examples(old, page, language):
    text = (old.source / "docs" / page).read_text("utf-8")
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE))


@pytest.mark.skipif(not shutil.which("sh"), reason="needs a POSIX shell")
def test_the_old_quickstart_runs(old, cli, monkeypatch):
    """The shell writes the tables. The commands run in this process, for speed."""
    tables, *commands = re.split(r"^ledger ", examples(old, "quickstart.md", "sh"), flags=re.MULTILINE)
    subprocess.run(["sh", "-e"], input=tables, text=True, check=True)
    printed = ""
    for command in commands:
        arguments, _, target = command.strip().partition(" > ")
        monkeypatch.delenv("LEDGER_DIR", raising=False)
        output = cli(*shlex.split(arguments)).out
        if target:
            Path(target).write_text(output)
        printed += output
    assert printed.count("PASS:") == 2


def test_the_old_python_examples_run(old, capsys):
    exec(examples(old, "python.md", "python"), {})
    assert capsys.readouterr().out.startswith("1 noise-0.1 ")
