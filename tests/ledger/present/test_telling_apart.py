"""Each reason, name, key and class is shown as what it is, in every form of output."""

import csv
import io
import shutil
from pathlib import Path

import pytest

from evalledger.ledger.present.pages.site import Site
from support.challenge import Challenge
from support.dishonest import POOR


@pytest.fixture
def challenge(tmp_path):
    with Challenge(tmp_path) as challenge:
        challenge.seal().submit("first")
        yield challenge


def page(challenge, path=""):
    return Site(challenge.ledger.store).get(f"benchmarks/birds/{path}").content.decode()


def test_each_stated_reason_follows_its_own_cause(cli, challenge):
    challenge.ledger.withdraw("birds", "first", reason="typo")
    challenge.ledger.disqualify("birds", "first", reason="cheat")
    why = "withdrawn: typo; disqualified: cheat; not scored"
    markdown = cli("leaderboard", "birds", "--format", "markdown").out.replace("\\", "")
    for shown in (cli("leaderboard", "birds").out, markdown, page(challenge), page(challenge, "submissions/3.html")):
        assert why in shown
    (row,) = csv.DictReader(io.StringIO(cli("leaderboard", "birds", "--format", "csv").out))
    assert row["remark"] == "withdrawn: typo; disqualified: cheat"
    (row,) = cli("leaderboard", "birds", "--json").json["rows"]
    assert row["remarks"] == {"withdrawn": "typo", "disqualified": "cheat"}


def test_a_replaced_name_carries_its_entry(challenge):
    challenge.submit("first", POOR)
    assert ">first@3</a>" in page(challenge)
    assert "first@3, first<" in page(challenge)
    assert "<h1>first@3</h1>" in page(challenge, "submissions/3.html")
    assert "first\\@3" in page(challenge, "leaderboard.md")


def test_a_key_reached_by_rotation_is_not_called_the_one_given(cli, challenge):
    old = challenge.ledger.key
    challenge.ledger.rotate_key()
    assert "Key rotated" in page(challenge)
    words = "(reached by signed rotations from the key you gave)"
    assert words in cli("verify", "--key", old, "--html", "v.html").out
    assert words in Path("v.html").read_text("utf-8")
    assert "(the key you gave)" in cli("verify", "--key", challenge.ledger.key).out
    Path("policy").write_text(f"log {old}\nquorum none\n")
    assert cli("verify", "--trust", "policy", "--json").json["trusted_by"] == "policy-rotated"


def test_a_site_on_disk_is_audited_as_its_url_would_be(cli, challenge):
    for command in ("close birds", "score birds", "reveal birds --yes", "site --out public"):
        cli(*command.split())
    audit = "verify", "public", "--key", challenge.ledger.key, "--json"
    assert [(row["name"], row["recomputed"]) for row in cli(*audit).json["rows"]] == [("first", "full")]
    bundle = Path("public/benchmarks/birds/bundle.zip")
    shutil.move(bundle, "b.zip")
    assert [each["code"] for each in cli(*audit, expect=1).json["findings"]] == ["bundle-missing"]
    bundle.mkdir()
    assert "not a regular file" in cli(*audit, expect=1).out
    for copy in ("b.zip", "public"):
        assert (
            f"ledger verify {copy} --key VKEY --extract DIR"
            in cli("report", "birds", "first", "--ledger", copy, expect=2).err
        )


@pytest.mark.parametrize(("last", "heading"), [("2", "0 1 2"), ("a-long-class-name", "A B C")])
def test_a_confusion_matrix_never_numbers_its_columns(cli, last, heading):
    for name, column in (("t.csv", "label"), ("p.csv", "prediction")):
        Path(name).write_text(f"id,{column}\na,0\nb,1\nc,{last}\nd,0\n")
    cli("init")
    cli("publish", "--id", "b", "--task", "classification", "--items", "t.csv", "--yes")
    for command in ("commit truth b t.csv", "commit predictions b p.csv --name m", "close b", "score b"):
        cli(*command.split())
    assert f"True class {heading} " in " ".join(cli("report", "b", "m").out.split())
