"""Files written by the first release, which every later one must read alike. If a test fails, mend the code."""

import json
import shutil
import tarfile
import zipfile
from datetime import UTC, datetime
from pathlib import Path
from typing import get_args, get_type_hints

import jsonschema
import pyrage
import pytest
from asn1crypto import tsp
from frozen import checker
from golden.verdicts import verdict_of

from evalledger.commitments.dsse import sign_envelope
from evalledger.commitments.signing_keys import SigningKey
from evalledger.ledger import Ledger, Manifest, verify
from evalledger.schemas import catalogue, entries
from evalledger.schemas.bundle import Order
from evalledger.verify.audit.bundle import encode_statement
from evalledger.verify.tasks.registry import task_named
from support.challenge import Clock
from support.dishonest import zipped

GOLDEN = Path(__file__).with_name("format-1")
GOLDEN_SHA256 = "6ba4fc99df8d12036cf7861011adb3f125d4a17d2ee6039034e9e650a16427bf"
FORMAT_1_TASKS = ("classification", "regression", "ink", "geometry", "segmentation", "none")
CASES = json.loads((GOLDEN / "cases.json").read_bytes())
SOON_AFTER = Clock(datetime(2025, 7, 1, tzinfo=UTC))  # A writer doubts a clock that is a year past its last entry.
# The first release passed these under a policy whose witnesses had not seen every submission.
UNWITNESSED = ("ledger", "birds", "before-rotation-ed25519", "before-rotation-ml-dsa")
KEY = CASES["ledger"]["given"]["key"]
BUNDLES = {
    case["given"]["target"]: case["given"]["key"] for case in CASES.values() if ".zip" in case["given"]["target"]
}


@pytest.fixture(scope="module")
def golden(tmp_path_factory):
    """An unpacked copy, so that no test can touch the files. The auditor's bundle is there decrypted too."""
    folder = shutil.copytree(GOLDEN, tmp_path_factory.mktemp("golden") / "copy")
    with tarfile.open(folder / "tasks.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    identity = pyrage.x25519.Identity.from_str((folder / "auditor.test-only-key").read_text().strip())
    plain = pyrage.decrypt((folder / "bundles/auditor.zip.age").read_bytes(), [identity])
    (folder / "bundles/auditor.zip").write_bytes(plain)
    return folder


@pytest.fixture(scope="module")
def documents(golden):
    """Every distinct JSON document in the bundles, by the name of its schema."""
    found = {}
    for target in BUNDLES:
        for schema, data in documents_in(checker.read_zip(golden / target.removesuffix(".age"))):
            found.setdefault(schema, set()).add(data)
    return {schema: [json.loads(data) for data in each] for schema, each in found.items()}


def documents_in(members):
    by_file_name = {
        "declaration.json": "declaration",
        "report.json": "report",
        "card.json": "model-card",
        "region_results.json": "region-results",
        "targets.json": "geometry-truth",
        "predictions.json": "geometry-predictions",
    }
    yield "standings", members["standings.json"]
    yield "statement", checker.unb64(json.loads(members[checker.ENVELOPE])["payload"])
    for header, body in zip(*(members[f"{part}.jsonl"].splitlines() for part in ("headers", "bodies")), strict=True):
        yield "header", header
        if body:
            yield f"body-{json.loads(header)['kind']}".replace("publish", "publish-v1"), body
        if body and (rules := json.loads(body).get("rules")):
            for digest in filter(None, [rules["frozen"], *rules["development_truth"].values()]):
                yield "file-list", members[f"artifacts/{digest['sha256']}"]
            if digest := json.loads(body)["manifest"]:
                yield "manifest", members[f"artifacts/{digest['sha256']}"]
    for opening in (data for name, data in members.items() if name.startswith("openings/")):
        yield "opening", opening
        for file in json.loads(opening)["files"]:
            if (name := file["path"].split("/")[-1]).endswith(".json") and name not in ("meta.json", "regions.json"):
                yield by_file_name[name], members[f"artifacts/{file['sha256']}"]


def within_tolerance(value):
    if isinstance(value, list):
        return [within_tolerance(each) for each in value]
    return pytest.approx(value, rel=1e-12, abs=1e-12) if isinstance(value, float) else value


def test_the_files_are_the_ones_first_made():
    files = sorted((path.relative_to(GOLDEN).as_posix(), path) for path in GOLDEN.rglob("*") if path.is_file())
    listing = "".join(f"{checker.sha256(path.read_bytes())}  {name}\n" for name, path in files)
    assert checker.sha256(listing.encode()) == GOLDEN_SHA256, "restore them from git; they are never made again"


@pytest.mark.parametrize("name", CASES)
def test_each_gives_its_recorded_verdict(golden, name):
    recorded = CASES[name]["verdict"]
    if name in UNWITNESSED:
        recorded = recorded | {"status": "incomplete", "findings": ["quorum-unmet"]}
    assert verdict_of(golden, **CASES[name]["given"]) == recorded | {"rows": within_tolerance(recorded["rows"])}


@pytest.mark.parametrize("name", UNWITNESSED)
def test_those_that_lack_a_quorum_pass_without_the_policy(golden, name):
    assert verdict_of(golden, **CASES[name]["given"] | {"trust": ["trust/authority.pem"]})["status"] == "pass"


def test_the_authoritys_certificate_has_run_out(documents):
    """So the recorded verdicts show that a token is judged at its own time."""
    (token,) = [body["evidence"] for body in documents["body-anchor"] if body["method"] == "rfc3161"]
    certificates = tsp.TimeStampResp.load(checker.unb64(token))["time_stamp_token"]["content"]["certificates"]
    assert min(each.chosen.not_valid_after for each in certificates) < datetime.now(UTC)


def test_a_copy_of_the_ledger_exports_the_same_bytes_and_goes_on(tmp_path):
    with Ledger(shutil.copytree(GOLDEN / "ledger", tmp_path / "ledger"), clock=SOON_AFTER) as ledger:
        ledger.confirm_latest()
        for benchmark in ("birds", "cells", "forecast"):
            ledger.export(benchmark, f"{benchmark}.zip")
            assert Path(f"{benchmark}.zip").read_bytes() == (GOLDEN / f"bundles/{benchmark}.zip").read_bytes()
        before = ledger.store.database.signed_checkpoint()
        assert ledger.score("birds").recorded == 2
        ledger.rotate_key()
        ledger.reveal("forecast")
        ledger.export("forecast", "later.zip")
    assert verify("ledger", key=KEY).status == "pass"
    assert verify("later.zip", key=KEY, since=[before]).status == "pass"
    assert checker.check("later.zip", KEY)[0][0]["rank"] == 1


def test_the_backup_is_restored_and_its_salts_open(golden, cli, monkeypatch):
    cli("restore", golden / "early.backup", "--ledger", "restored", "--key", KEY, "--latest")
    monkeypatch.setenv("LEDGER_CONFIRM_CLOCK", "1")  # its deadline is three months past
    with Ledger("restored", clock=SOON_AFTER) as ledger:
        ledger.reveal("birds")
        ledger.export("birds", "birds.zip")
    verdict = verify("birds.zip", key=KEY, since=[golden / "receipt.tlog-proof"])
    assert (verdict.status, [row.estimate for row in verdict.rows]) == ("pass", [1, 0.875, 0.5, 0.5])


def test_every_document_fits_its_shipped_schema(documents):
    recorded = {
        name for name in ("manifest", *catalogue.RECORDS) if not name.startswith("http-") and name != "settings"
    }
    assert set(documents) == recorded - {"body-publish", "body-link"}, "a kind of entry or document has no golden file"
    for name, each in documents.items():
        if name == "manifest":
            schema = catalogue.json_schema(name, {name: Manifest})
        else:
            schema = json.loads((catalogue.FOLDER / f"{name}.schema.json").read_bytes())
        validator = jsonschema.Draft202012Validator(schema)
        for document in each:
            validator.validate(document)


def test_every_task_and_metric_has_a_golden_interval(documents):
    rules = {body["rules"]["id"]: body["rules"] for body in documents["body-publish-v1"]}
    assert {(each["task"], each["scorer"]) for each in rules.values()} == {
        *((task, "builtin") for task in FORMAT_1_TASKS),
        ("ink", "external"),
    }
    rows = [row for case in CASES.values() for row in case["verdict"]["rows"]]
    with_interval = [rules[row[0]] for row in rows if row[5] and row[5][0] < row[5][1] and row[-1] == "full"]
    assert {(each["task"], each["primary_metric"]["name"]) for each in with_interval} == {
        (task, metric)
        for task in FORMAT_1_TASKS
        if task != "none"
        for metric in getattr(task_named(task), "v1_metrics", task_named(task).metrics)
    }


def test_every_method_order_and_reason_has_a_golden_file(documents):
    rows = [row for document in documents["standings"] for table in document["standings"] for row in table]
    assert {row["order"] for row in rows} == set(get_args(Order))
    assert {reason for row in rows for reason in row["reasons"]} == {
        *("failed", "unopened", "opened-late", "replaced", "withdrawn", "disqualified", "late", "not-blind"),
        *("unscored", "failures", "model-card", "undefined"),
    }
    assert {body["method"] for body in documents["body-anchor"]} == set(
        get_args(get_type_hints(entries.Anchor)["method"])
    )
    methods = {report["bootstrap"]["method"] for report in documents["report"]}
    assert methods >= {"percentile-items", "percentile-groups", "percentile-poisson-cells", "none"}
    assert {report["split"] for report in documents["report"]} == {None, "public", "private"}
    assert any(report["review"] and report["replicates"] and report["regions"] for report in documents["report"])
    assert any(declaration["run"] for declaration in documents["declaration"])
    assert any(genesis["predecessor"] for genesis in documents["body-genesis"])


def test_the_second_verifier_accepts_every_bundle(golden):
    for target, key in BUNDLES.items():
        assert checker.check(golden / target.removesuffix(".age"), key), target


def replacing(name, old, new):
    return lambda members: members.update({name: members[name].replace(old, new, 1)})


def editing_first(folder, edit):
    def tamper(members):
        name = min(name for name in members if name.startswith(folder))
        members[name] = edit(members[name])

    return tamper


def without_last_entry(members):
    for name in ("headers.jsonl", "bodies.jsonl"):
        members[name] = b"".join(members[name].splitlines(keepends=True)[:-1])


TAMPERINGS = {
    "chain is broken": replacing("headers.jsonl", b":01.000000Z", b":00.000000Z"),
    "not that of the headers": without_last_entry,
    "not the one in its header": replacing("bodies.jsonl", b"used the test set", b"used the best set"),
    "not its digest": editing_first("artifacts/", lambda data: data + b"\n"),
    "does not open": editing_first("openings/", lambda data: data[:-66] + b"0" * 64 + data[-2:]),
    "does not belong": lambda members: members.update({f"artifacts/{checker.sha256(b'stray')}": b"stray"}),
    "wrong order": replacing("standings.json", b'"adaptive"', b'"blind"'),
    "wrong reasons": replacing("standings.json", b'["disqualified"]', b'["withdrawn"]'),
    "wrong rank": replacing("standings.json", b'"rank":3', b'"rank":2'),
    "not its score": replacing("standings.json", b'"estimate":0.875', b'"estimate":0.975'),
}


def signed_again(members):
    """As the operator could, so that the envelope is not what gives the tampering away."""
    (key_file,) = (GOLDEN / "ledger/private/keys").iterdir()
    digests = {name: checker.sha256(data) for name, data in members.items() if name != checker.ENVELOPE}
    statement, key = encode_statement(digests, "birds", "public", 1), SigningKey.parse(key_file.read_text())
    return members | {checker.ENVELOPE: sign_envelope(checker.PAYLOAD_TYPE, statement, key)}


@pytest.mark.parametrize("complaint", TAMPERINGS)
def test_both_verifiers_reject_a_tampered_bundle(complaint):
    members = checker.read_zip(GOLDEN / "bundles/birds.zip")
    assert signed_again(members) == members
    TAMPERINGS[complaint](members)
    Path("tampered.zip").write_bytes(zipped(signed_again(members), zipfile.ZIP_DEFLATED))
    with pytest.raises(checker.Rejected, match=complaint):
        checker.check("tampered.zip", KEY)
    assert verify("tampered.zip", key=KEY).status == "fail"
