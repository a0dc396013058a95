import io
import json
import zipfile
from pathlib import Path

import pytest

from evalledger.commitments import merkle
from evalledger.commitments.checkpoints import parse_checkpoint
from evalledger.commitments.tiles import fetch_entries, tile_reader
from evalledger.ledger import BadInput, Ledger, Refused, verify
from evalledger.ledger.present.pages import destinations, static
from evalledger.ledger.present.pages.site import Site
from evalledger.ledger.present.pages.static import write_site
from evalledger.ledger.store.objects import open_bucket
from evalledger.verify.record.artifacts import decode_opening
from support.loopback import loopback
from support.pages import IDS, Page, answers, contest, finish
from support.s3 import bucket, objects_in, s3_endpoint  # noqa: F401

OUT = Path("site")


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_of_one_moment(files):
    checkpoint = parse_checkpoint(files["checkpoint"]).claimed
    assert merkle.root_at(checkpoint.size, tile_reader(checkpoint.size, files.get)) == checkpoint.root
    headers = list(fetch_entries(checkpoint.size, files.get))
    assert [json.loads(header)["index"] for header in headers] == list(range(checkpoint.size))
    for benchmark in json.loads(files["benchmarks.json"])["benchmarks"]:
        with zipfile.ZipFile(io.BytesIO(files[f"benchmarks/{benchmark['id']}/bundle.zip"])) as bundle:
            assert bundle.read("checkpoint") == files["checkpoint"]


def test_the_site_is_the_served_one_with_its_log_and_bundles(ledger, cli):
    contest(ledger, {"a": 10, "b": 30})
    contest(ledger, {"a": 10}, benchmark="sealed", reveal=False)
    written, files, site = cli("site", "--out", OUT, "--json").json, files_in(OUT), Site(ledger.store)
    assert (written["benchmarks"], written["files"], written["refreshed"]) == (["birds", "sealed"], len(files), False)
    assert all(files[path] == site.get(path).content for path in site.paths())
    assert_of_one_moment(files)
    for page in OUT.rglob("*.html"):
        for link in Page(page.read_bytes()).links:
            assert link.startswith("#") or (not link.startswith("/") and (page.parent / link).is_file()), (page, link)
    assert verify(OUT / "benchmarks/birds/bundle.zip", key=ledger.key).status == "pass"


def test_nothing_sealed_is_in_the_site_until_the_reveal(ledger):
    regions = {
        "id": IDS,
        "value": [1000.03125 + at * 77 % 200 for at in range(200)],
        "region": ["hidden-region"] * len(IDS),
    }
    ledger.publish({"id": "birds", "task": "regression", "feedback": "scores"}, items={"id": IDS})
    ledger.commit_truth("birds", regions)
    ledger.commit_predictions("birds", {"id": IDS, "prediction": [7000.0625 + 2 * at for at in range(200)]}, name="a")
    ledger.score("birds")
    ledger.close("birds")
    ledger.score("birds")
    secrets = [b"hidden-region"]
    for commitment in ledger.store.state("birds").openable():
        opening = decode_opening(ledger.store.vault.opening(commitment))
        secrets.append(opening.salt.encode())
        for file in opening.files:
            with ledger.store.vault.artifact(file.sha256) as stream:
                secrets += [file.sha256.encode(), stream.read()]

    def published():
        write_site(ledger, OUT)
        return b"".join(files_in(OUT).values())

    before = published()
    assert not [secret for secret in [*secrets, b"1000.03", b"7000.06", b"kendall_tau"] if secret in before]
    ledger.reveal("birds")
    after = published()
    assert all(secret in after for secret in [*secrets, b"kendall_tau"])


def test_a_refresh_writes_the_checkpoint_last_and_keeps_old_tiles(ledger, monkeypatch):
    contest(ledger, {"a": 10}, reveal=False)
    write_site(ledger, OUT)
    (OUT / "CNAME").write_text("example.org")
    before, order, put = files_in(OUT), [], destinations._Folder.put
    finish(ledger)
    monkeypatch.setattr(destinations._Folder, "put", lambda *given: (order.append(given[1]), put(*given)))
    assert write_site(ledger, OUT).refreshed
    after = files_in(OUT)
    assert order[-1] == "checkpoint"
    assert all(after[path] == data for path, data in before.items() if path.startswith(("tile/", "CNAME")))
    assert b"Truth revealed" in after["benchmarks/birds/index.html"]
    assert_of_one_moment(after)


def test_entries_made_meanwhile_are_left_for_the_next_time(ledger, monkeypatch):
    contest(ledger, {"a": 10}, reveal=False)
    write_bundle = static.write_bundle

    def racing(*given):
        with Ledger(ledger.folder) as other:
            other.commit_predictions("birds", answers(1), name="meanwhile")
        write_bundle(*given)

    monkeypatch.setattr(static, "write_bundle", racing)
    write_site(ledger, OUT)
    assert_of_one_moment(files_in(OUT))
    assert b"meanwhile" not in b"".join(files_in(OUT).values())


def test_a_run_that_was_cut_short_can_be_repeated(ledger, monkeypatch):
    contest(ledger, {"a": 10})
    with monkeypatch.context() as patch:
        patch.setattr(static, "write_bundle", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            write_site(ledger, OUT)
    assert not (OUT / "checkpoint").exists()
    write_site(ledger, OUT)
    assert_of_one_moment(files_in(OUT))


@pytest.mark.parametrize("foreign", ["index.html", "benchmarks", "evalledger-site.json", "benchmarks/birds/bundle.zip"])
def test_foreign_files_are_never_overwritten(ledger, cli, foreign):
    contest(ledger, {}, reveal=False)
    (OUT / foreign).parent.mkdir(parents=True)
    (OUT / foreign).write_bytes(b"mine")
    assert f"site/{foreign}: is not from this ledger's site" in cli("site", "--out", OUT, expect=2).err
    assert files_in(OUT) == {foreign: b"mine"}


def test_a_refresh_spares_foreign_files_too(ledger):
    write_site(ledger, OUT)
    (OUT / "benchmarks/birds").mkdir(parents=True)
    (OUT / "benchmarks/birds/index.html").write_text("coming soon")
    contest(ledger, {}, reveal=False)
    before = files_in(OUT)
    with pytest.raises(BadInput, match="never overwritten"):
        write_site(ledger, OUT)
    assert files_in(OUT) == before
    with pytest.raises(BadInput, match="not a folder"):
        write_site(ledger, OUT / "index.html")


def test_another_ledger_or_another_history_cannot_refresh(ledger, tmp_path):
    contest(ledger, {}, reveal=False)
    write_site(ledger, OUT)
    with Ledger.init(tmp_path / "other") as other, pytest.raises(BadInput, match="another ledger"):
        write_site(other, OUT)
    inventory = json.loads((OUT / static.INVENTORY).read_bytes())
    for change in ({"size": inventory["size"] + 1}, {"root": "0" * 64}):
        (OUT / static.INVENTORY).write_text(json.dumps(inventory | change))
        with pytest.raises(Refused, match="does not have"):
            write_site(ledger, OUT)


def test_a_hosted_site_can_be_audited_by_its_url(ledger):
    contest(ledger, {"a": 10})
    write_site(ledger, OUT)
    files = {f"/results/{path}": content for path, content in files_in(OUT).items()}
    with loopback(lambda path, _: (200, {}, files[path]) if path in files else (404, {}, b"")) as url:
        verdict = verify(f"{url}/results/", key=ledger.key)
    assert (verdict.status, [row.name for row in verdict.rows]) == ("pass", ["a"])


def test_a_site_without_a_benchmark_is_no_pass(ledger):
    write_site(ledger, OUT)
    verdict = verify(OUT, key=ledger.key)
    assert (verdict.status, [finding.code for finding in verdict.findings]) == ("incomplete", ["nothing-published"])


def test_ids_that_differ_in_case_are_refused_where_they_would_collide(monkeypatch):
    monkeypatch.setattr(static.sys, "platform", "darwin")
    static._require_distinct(["birds", "Birds"], "s3://bucket")
    with pytest.raises(BadInput, match="would share a folder"):
        static._require_distinct(["birds", "Birds"], "site")


def test_a_bucket_gets_the_same_files_with_their_types(ledger, cli, bucket):  # noqa: F811
    contest(ledger, {"a": 10}, reveal=False)
    store = open_bucket(bucket)
    store.put("index.html", b"mine")
    assert "never overwritten" in cli("site", "--out", bucket, expect=2).err
    assert objects_in(bucket) == {"index.html": b"mine"}
    store.delete("index.html")
    for step in (lambda _: None, finish):
        step(ledger)
        cli("site", "--out", bucket)
        write_site(ledger, OUT)
        assert objects_in(bucket) == files_in(OUT)
    types = {
        "index.html": "text/html; charset=utf-8",
        "benchmarks.json": "application/json",
        "benchmarks/birds/leaderboard.csv": "text/csv; charset=utf-8",
        "benchmarks/birds/bundle.zip": "application/zip",
        "checkpoint": "text/plain; charset=utf-8",
        "tile/0/000.p/4": "application/octet-stream",
    }
    assert {path: store.get(path).attributes["Content-Type"] for path in types} == types
    assert store.get("checkpoint").attributes["Cache-Control"] == "no-cache"
