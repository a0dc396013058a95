import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from evalledger.commitments.signing_keys import SigningKey
from evalledger.ledger import Ledger, Refused, TableOptions
from evalledger.ledger.present.pages import site as site_module
from evalledger.ledger.present.pages import view as view_module
from evalledger.ledger.present.pages.recent import Recent
from evalledger.ledger.present.pages.site import Site
from evalledger.ledger.store.writer import new_nonce
from evalledger.schemas.entries import Custody, Submission
from evalledger.schemas.models import RunLimits, RunReceipt
from evalledger.schemas.settings import AnchorTargets
from evalledger.verify.record.codec import submission_message
from support import regions
from support.pages import IDS, Page, answers, contest, finish, truth
from support.shared import shared
from support.tsa import Authority


def board(site, benchmark="birds"):
    return Page(site.get(f"benchmarks/{benchmark}/").content)


def submission(site, entry, benchmark="birds"):
    return Page(site.get(f"benchmarks/{benchmark}/submissions/{entry}.html").content)


def test_paths_and_their_types(ledger, cli):
    entries = contest(ledger, {"a": 10})
    site = Site(ledger.store)
    assert site.get("") == site.get("index.html")
    assert site.get("benchmarks/birds/") == site.get("benchmarks/birds/index.html")
    assert [each["id"] for each in json.loads(site.get("benchmarks.json").content)["benchmarks"]] == ["birds"]
    assert (
        json.loads(site.get("benchmarks/birds/leaderboard.json").content) == cli("leaderboard", "birds", "--json").json
    )
    types = {path.rpartition(".")[2]: site.get(path).media_type.partition(";")[0] for path in site.paths()}
    assert types == {"html": "text/html", "json": "application/json", "csv": "text/csv", "md": "text/markdown"}
    absent = ["submissions/1.html", f"submissions/0{entries['a']}.html", f"submissions/{'9' * 5000}.html"]
    absent += ["page-1.html", "page-2.html", "bundle.zip", "index.html\n", "../../ledger.db"]
    for path in [
        *(f"benchmarks/birds/{each}" for each in absent),
        "benchmarks/b\udc80/",
        "benchmarks/x/",
        "checkpoint",
    ]:
        assert site.get(path) is None, path


@pytest.mark.parametrize(
    ("wrong", "rules", "said"),
    [
        ({"a": 10, "b": 100}, {"comparison": "overlap"}, "The lead is clear. Its 95% interval overlaps no other"),
        (
            {"a": 20, "b": 30, "c": 120},
            {"comparison": "overlap"},
            "The lead is not clear. Its 95% interval overlaps that of 1 other",
        ),
        ({"a": 20, "b": 32}, {}, "The lead is clear. A paired test"),
        ({"a": 20, "b": 21}, {}, "The lead is not clear. A paired test"),
        ({"a": 20, "b": 20}, {}, "A tie. 2 submissions"),
        ({"a": 20}, {}, "No contest."),
    ],
)
def test_the_headline_says_whether_the_lead_is_real(ledger, wrong, rules, said):
    contest(ledger, wrong, **rules)
    text = board(Site(ledger.store)).text
    assert said in text
    assert "First place, by the operator's record a" in text


def test_a_page_is_not_a_verdict_and_gives_no_key(ledger):
    entries = contest(ledger, {"a": 10})
    site = Site(ledger.store)
    for page, bundle in ((board(site), "bundle.zip"), (submission(site, entries["a"]), "../bundle.zip")):
        assert page.says_in_order("operator's word", "other than this site", "ledger verify bundle.zip --key")
        assert bundle in page.links
        assert "PASS" not in page.text
        assert ledger.key not in page.text


def test_mishaps_are_listed_with_reasons_and_told_in_order(ledger):
    contest(ledger, {"a": 10, "b": 20, "c": 30}, reveal=False, closes_at=datetime.now(UTC) + timedelta(days=1))
    ledger.withdraw("birds", "a", reason="wrong file")
    ledger.extend("birds", datetime.now(UTC) + timedelta(days=2), reason="power cut")
    ledger.disqualify("birds", "b", reason="two accounts")
    ledger.close("birds")
    ledger.disclose("birds", reason="sent by mistake")
    ledger.reveal("birds", custody=Custody("the organiser", "kept offline"))
    ledger.commit_predictions("birds", answers(0), name="hindsight", late=True)
    page = board(Site(ledger.store))
    assert {row[0]: row[1:3] for row in page.rows[3:]} == {
        "a": ["0.9500", "withdrawn: wrong file"],
        "b": ["0.9000", "disqualified: two accounts"],
        "hindsight": ["1.0000", "committed after the truth was known"],
    }
    assert page.says_in_order(
        *("Rules published", "Truth sealed", "3 submissions committed", "a withdrawn", "Deadline extended"),
        *("b disqualified", "Submissions closed", "Truth disclosed", "Truth revealed", "their word and not proof"),
        *("kept offline", "1 submission committed"),
    )
    assert "Deadline passed" not in page.text


def test_pages_follow_the_log_and_the_clock(tmp_path):
    now = [datetime.now(UTC)]
    Ledger.init(tmp_path / "timed").disconnect()
    with (
        Ledger(tmp_path / "timed", clock=lambda: now[0]) as ledger,
        Ledger(ledger.folder, clock=ledger.store.clock) as reader,
    ):
        site = Site(reader.store)
        assert site.get("benchmarks/birds/") is None
        contest(ledger, {"a": 10}, reveal=False, closes_at=now[0] + timedelta(hours=1))
        assert board(site).says_in_order("Open for submissions", "1 submission ", "Deadline, still to come")
        ledger.commit_predictions("birds", answers(5), name="a")
        contest(ledger, {"x": 1}, benchmark="other", reveal=False)
        assert "replaced by a later submission" in board(site).text
        now[0] += timedelta(hours=2)
        assert board(site).says_in_order("Closed", "2 submissions committed", "Deadline passed")
        ledger.score("birds", yes=True)
        ledger.reveal("birds")
        fresh = Site(ledger.store)
        assert all(site.get(path) == fresh.get(path) for path in fresh.paths())
        assert board(site).says_in_order("First place", "Deadline passed", "score recorded", "Truth revealed")


def test_anchors_always_show_but_count_only_when_trusted(ledger, tmp_path):
    contest(ledger, {"a": 10}, reveal=False)
    authority, untrusting = Authority(tmp_path / "tsa"), Site(ledger.store)
    assert "anchored" not in board(untrusting).text
    with authority.serve() as url:
        ledger.anchor(AnchorTargets([url]))
    finish(ledger)
    assert board(untrusting).says_in_order("Blind, self-asserted", "up to 3 anchored", "Test TSA", "is not among")
    assert board(Site(ledger.store, trust=[authority.root_file])).says_in_order("Blind, anchored", "is among")


def test_the_vault_is_never_read(ledger, tmp_path):
    entries = contest(ledger, {"a": 10}, reveal=False)
    ledger.close("birds")
    ledger.score("birds")
    sealed = submission(Site(ledger.store), entries["a"])
    assert sealed.says_in_order("0.9500", "The rest is sealed")
    assert "Confusion" not in sealed.text

    ledger.reveal("birds")
    site, opening = Site(ledger.store), ledger.store.public.opening_path("_").parent
    opening.rename(tmp_path / "aside")
    with pytest.raises(Refused) as refusal:
        submission(site, entries["a"])
    assert refusal.value.code == "material-missing"
    (tmp_path / "aside").rename(opening)
    shutil.rmtree(ledger.folder / "private")
    rows = submission(site, entries["a"]).rows
    assert ["finch", "63", "4", "0"] in rows
    assert ["finch", "0.9545", "0.9403", "0.9474", "67"] in rows


def test_long_standings_are_paged(ledger, monkeypatch):
    for module in (site_module, view_module):
        monkeypatch.setattr(module, "PAGE_ROWS", 2)
    contest(ledger, {name: 10 * at for at, name in enumerate("abcde", 1)})
    site = Site(ledger.store)
    pages = [Page(site.get(f"benchmarks/birds/{name}.html").content) for name in ("index", "page-2", "page-3")]
    assert [[row[1] for row in page.rows[1:]] for page in pages] == [["a", "b"], ["c", "d"], ["e"]]
    assert {"index.html", "page-3.html"} <= set(pages[1].links)
    assert "benchmarks/birds/page-3.html" in site.paths()


def test_the_cache_forgets_the_least_recent_first():
    cache = Recent(5, len)
    cache.put(1, "aa")
    cache.put(2, "bb")
    cache.get(1)
    cache.put(3, "cc")
    assert [cache.get(key) for key in (1, 2, 3)] == ["aa", None, "cc"]
    cache.put(4, "heavier than all")
    assert [cache.get(key) for key in (1, 3, 4)] == [None, None, "heavier than all"]


def test_many_classes_show_the_most_frequent_mistakes(ledger):
    classes = [f"class-{number:04}" for number in range(1000)]
    ledger.publish({"id": "birds", "task": "classification", "classes": classes}, items=truth(classes[-50:]))
    ledger.commit_truth("birds", truth(classes[-50:]))
    entry = ledger.commit_predictions("birds", answers(101, classes[-50:]), name="a").entry
    finish(ledger)
    page = submission(Site(ledger.store), entry)
    assert page.rows[page.rows.index(["True class", "Predicted as", "Items"]) + 1] == ["class-0950", "class-0951", "3"]
    assert "Of 1,000 classes" in page.text
    assert page.says_in_order("Scores by class", "class-0950", "class-0000", "first 100 of 1,000")
    assert len(page.rows) < 130


def test_failures_preflight_and_the_run_receipt(ledger, tmp_path):
    contest(ledger, {}, reveal=False)
    partial = {column: values[:-1] for column, values in answers(0).items()}
    holed = ledger.commit_predictions("birds", partial, name="holed", allow_missing=True).entry
    hashes = regions.region_results()["provenance"] | {"code_sha256": "c" * 64, "inputs_sha256": "d" * 64}
    run = RunReceipt(
        "a test", **hashes, output_sha256=None, limits=RunLimits(9, 1 << 30, 1 << 20), exit_status=7, milliseconds=1500
    )
    card = regions.write_model(tmp_path / "model")
    crashed = ledger.commit_failure("birds", name="crashed", reason="it exited with 7", model=card, run=run).entry
    finish(ledger)
    site = Site(ledger.store)
    assert [IDS[-1], "missing", "no prediction"] in submission(site, holed).rows
    said = ("Not ranked", "it exited with 7", "Preflight", "Not met", "Exit status 7 after 1.5 s", "1.0 GiB", "c" * 64)
    assert submission(site, crashed).says_in_order(*said)


@pytest.mark.parametrize("stage", range(4))
@pytest.mark.parametrize("rules", [{"task": "none"}, {"feedback": "scores"}, {"visibility": "public"}])
def test_every_stage_of_every_kind_of_benchmark_is_drawn(ledger, tmp_path, rules, stage):
    files = regions.write_files(tmp_path / "files", {"a.txt": b"a"}) if "task" in rules else None
    ledger.publish({"id": "birds", "task": "classification"} | rules, items=None if files else truth())
    if stage > 0:
        ledger.commit_truth("birds", files or truth())
    if stage > 1:
        ledger.commit_predictions("birds", files or answers(10), name="a")
        if not files:
            ledger.score("birds")
    if stage > 2 and "visibility" not in rules:
        ledger.reveal("birds")
    site = Site(ledger.store)
    assert all(site.get(path).content for path in site.paths())
    text = board(site).text
    assert ("No submissions yet" in text) == (stage < 2)
    assert ("interim scores, rounded" in text) == (stage == 2 and "feedback" in rules)
    assert ("nothing here was done blind" in text) == (stage > 1 and "visibility" in rules)


def test_cellreview_shows_the_published_review_queue(ledger):
    data = shared("data/cellreview")
    ledger.publish({"id": "birds", "task": "classification", "review": {}}, items=data / "truth.csv")
    ledger.commit_truth("birds", data / "truth.csv")
    entry = ledger.commit_predictions("birds", data / "predictions.csv", name="model").entry
    finish(ledger)
    page = submission(Site(ledger.store), entry)
    assert page.says_in_order("accuracy 0.8407", "macro_f1 0.8335", "10% 342 194 54.3")


def test_mnist_shows_both_standings(ledger):
    data = shared("data/mnist-label-errors")
    ledger.publish({"id": "birds", "task": "classification"}, items=data / "mnist.truth.csv")
    ledger.commit_truth("birds", data / "mnist.truth.csv")
    ledger.commit_predictions("birds", data / "mnist_test_set_pyx.npy", name="a", table=TableOptions(by_position=True))
    ledger.amend("birds", data / "mnist.truth.corrected.csv", reason="label errors", yes=True)
    finish(ledger)
    assert board(Site(ledger.store)).says_in_order(
        "version 2, corrected label errors", "0.9928", "as first sealed", "0.9913"
    )


def test_regions_show_their_scores_and_failures(ledger, tmp_path):
    results = regions.region_results()
    results["regions"][1] = {"id": "r2", "status": "failed", "reason": "<b>out of memory</b>"}
    manifest = regions.dataset_manifest(scorer="external")
    regions.write_files(tmp_path, {"m.json": regions.as_json(manifest), "r.json": regions.as_json(results)})
    ledger.publish("m.json")
    ledger.commit_truth("scroll", regions.write_files(tmp_path / "truth", {"a": b"truth"}))
    predictions, card = regions.write_files(tmp_path / "ink", {"a": b"ink"}), regions.write_model(tmp_path / "model")
    entry = ledger.commit_predictions("scroll", predictions, name="unet", model=card).entry
    ledger.close("scroll")
    ledger.score("scroll", results={"unet": "r.json"})
    ledger.reveal("scroll")
    page = submission(Site(ledger.store), entry, "scroll")
    assert [row[:2] for row in page.rows[1:4]] == [["r1", "0.9000"], ["r2 failed", "0.0000"], ["r3", "0.7500"]]
    assert page.says_in_order("<b>out of memory</b>", "Preflight: ready", "Checkpoint", regions.sha256(regions.WEIGHTS))


def test_a_signed_commitment_that_was_never_opened(ledger):
    contest(ledger, {}, reveal=False, enrolment="open")
    key = SigningKey.generate("team")
    fields = {"name": "shy", "author": str(key.verifier), "sequence": 1, "commitment": "c" * 64, "hash_only": True}
    signature = key.sign(submission_message(publication=ledger.store.state("birds").publication_hash, **fields)).hex()
    entry = ledger.store.append(
        "birds", Submission(new_nonce(), **fields, signature=signature, late=False, failure=None)
    ).entry
    ledger.close("birds")
    with Ledger(ledger.folder, clock=lambda: datetime.now(UTC) + timedelta(hours=49)) as later:
        later.reveal("birds")
    assert submission(Site(ledger.store), entry).says_in_order("Not ranked", "not opened", "who signed it", "c" * 64)
