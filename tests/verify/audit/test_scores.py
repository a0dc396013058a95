"""Steps 8 to 10: an operator who holds the key doctors truth, predictions and reports."""

import json

import msgspec
import numpy as np
import pytest

from evalledger.commitments.digests import digest_of, encode_file_list
from evalledger.ledger.audit.targets import verify
from evalledger.schemas.bundle import STANDINGS, artifact_member, opening_member
from evalledger.schemas.entries import ZERO_HASH, Summary
from evalledger.schemas.models import Observed, RunLimits, RunReceipt
from evalledger.schemas.primitives import Digest, ListedFile
from evalledger.schemas.v2.rules import Metric
from evalledger.verify.record.artifacts import decode_opening, encode_opening
from evalledger.verify.tasks.arrays import VALUES, encode_array
from evalledger.verify.tasks.regions.settings import Gate
from support.dishonest import GOOD, POOR, TRUTH, Operator, declared, key_of, labels, outcome
from support.regions import SCRIPT, WEIGHTS, as_json, model_card, region_results, sha256

OBSERVED = Observed(sha256(WEIGHTS), sha256(SCRIPT))
CARD = {"card.json": as_json(model_card(tasks=["classification", "ink"]))}
RUN = RunReceipt(
    "bubblewrap",
    sha256(WEIGHTS),
    sha256(SCRIPT),
    sha256(b'{"overlap":1.0}'),
    *[ZERO_HASH] * 3,
    RunLimits(1, 1, 1),
    0,
    5,
)
REGIONS = [{"id": region} for region in ("r1", "r2", "r3")]
EXTERNAL = {"task": "ink", "scorer": "external", "regions": REGIONS, "primary_metric": {"name": "roc_auc"}}


def commitment(operator, kind):
    return operator.last(kind).body.commitment


def cause(verdict):
    """An artifact that is not what its name says also differs from the statement."""
    return outcome(verdict).replace(" member-mismatch", "")


def audit_with_vault(operator, folder):
    return verify(operator.folder(folder, vault=True), key=str(operator.key.verifier))


def swap(operator, kind, path, data):
    """The careful way: the artifact is named by its new digest, and the opening lists that."""
    opening = decode_opening(operator.opening(commitment(operator, kind)))
    listed = next(file for file in opening.files if file.path == path)
    listed.sha256, listed.size = msgspec.structs.astuple(operator.put(data))
    operator.files[opening_member(commitment(operator, kind))] = encode_opening(opening)


ROLES = [
    ("truth", "truth", "data/label.npy"),
    ("predictions", "predictions", "data/label.npy"),
    ("score", "report", "report.json"),
]


@pytest.mark.parametrize(("kind", "role", "path"), ROLES)
def test_swapped_or_withheld_material(kind, role, path, tmp_path):
    other = labels(GOOD[::-1])["data/label.npy"]
    cheats = [
        (f"{role}-mismatch", lambda o, opening: swap(o, kind, path, other)),
        (f"{role}-mismatch", lambda o, opening: o.files.update({o.member_of(commitment(o, kind), path): other})),
        (f"{role}-mismatch", lambda o, opening: o.files.update({opening: o.files[opening] + b" "})),
        (f"{role}-mismatch", lambda o, opening: o.files.update({opening: b"[]"})),
        ("material-missing", lambda o, opening: o.files.pop(o.member_of(commitment(o, kind), path))),
        ("material-missing", lambda o, opening: o.files.pop(opening)),
    ]
    for number, (code, cheat) in enumerate(cheats):
        operator = Operator().until("revealed")
        cheat(operator, opening_member(commitment(operator, kind)))
        assert cause(operator.audit()) == f"fail {code}"
        assert outcome(audit_with_vault(operator, tmp_path / str(number))) == f"fail {code}"


def test_a_report_committed_for_another_role_does_not_open():
    operator = Operator().until("closed")
    operator.score("good", commitment=commitment(operator, "truth"))
    operator.reveal()
    assert outcome(operator.audit()) == "fail report-mismatch"


def test_a_commitment_serves_one_role_author_and_benchmark():
    operator = Operator().until("sealed")
    operator.submit("the-truth-itself", commitment=commitment(operator, "truth"))
    operator.reveal()
    assert outcome(operator.audit()) == "fail predictions-mismatch"

    operator = Operator().until("submitted", enrolment="open")
    operator.submit("copy", key=key_of("ada"), commitment=commitment(operator, "predictions"))
    operator.reveal()
    assert outcome(operator.audit()) == "fail predictions-mismatch"

    operator = Operator(benchmark="other").until("submitted")
    operator.benchmark, borrowed = "birds", commitment(operator, "predictions")
    operator.until("sealed").submit("copy", commitment=borrowed)
    operator.reveal()
    assert outcome(operator.audit()) == "fail predictions-mismatch"


def test_rules_cannot_change_under_a_sealed_truth():
    operator = Operator().until("revealed")
    operator.last("publish").body.rules.bootstrap_seed = "1"
    operator.rechain()
    assert outcome(operator.audit()) == "fail predictions-mismatch truth-mismatch"


def test_a_correction_keeps_both_standings_and_the_first_truth_cannot_be_dropped():
    operator = Operator().until("scored")
    operator.amend(POOR)
    operator.reveal()
    verdict = operator.audit()
    standings = verdict.benchmarks[0].leaderboard.standings
    assert [[row.name for row in each.rows] for each in standings] == [["good", "poor"], ["poor", "good"]]
    assert any("correction" in remark for remark in verdict.not_shown)
    del operator.files[opening_member(commitment(operator, "truth"))]
    assert outcome(operator.audit()) == "fail material-missing"


def test_a_score_under_one_truth_passed_off_as_under_another():
    operator = Operator().until("closed")
    operator.amend(POOR)
    operator.score("good", truth_version=1).body.truth_version = 2
    operator.rechain()
    operator.reveal()
    assert outcome(operator.audit()) == "fail score-mismatch"


def setting(field, value):
    return {"edit": lambda report: setattr(report, field, value)}


def rewriting(old, new):
    return {"files": lambda files: files | {"report.json": files["report.json"].replace(old, new)}}


@pytest.mark.parametrize(
    ("code", "cheat"),
    [
        ("score-mismatch", setting("estimate", 0.9)),
        ("score-mismatch", setting("estimate", 0.5 + 1e-11)),
        ("score-mismatch", setting("estimate", None)),
        ("score-mismatch", setting("ci95", (0.49, 0.51))),
        ("score-mismatch", setting("n", 9)),
        ("score-mismatch", setting("rank_eligible", False)),
        ("score-mismatch", setting("reasons", ["failures"])),
        ("score-mismatch", {"edit": lambda report: report.metrics.update(mcc=0.5)}),
        ("score-mismatch", {"edit": lambda report: report.metrics.update(boast=1)}),
        ("score-mismatch", {"edit": lambda report: report.metrics.pop("mcc")}),
        ("score-mismatch", {"edit": lambda report: report.metrics.update(confusion_matrix=[[2, 2], [2, 3]])}),
        ("score-mismatch", {"edit": lambda report: report.metrics.update(confusion_matrix=[[2, 2], [2, 2.0]])}),
        ("score-mismatch", {"edit": lambda report: report.metrics.update(accuracy=10**400)}),
        ("score-mismatch", {"edit": lambda report: report.metrics.update(accuracy="0.5")}),
        ("score-mismatch", {"edit": lambda report: setattr(report.provenance, "model_card_sha256", ZERO_HASH)}),
        ("score-mismatch", {"summary": Summary(0.9, (0.8, 1.0), 8, 0, True)}),
        ("score-mismatch", {"like": "good"}),
        ("report-malformed", {"files": lambda files: {}}),
        ("report-malformed", {"files": lambda files: files | {"notes.txt": b"hello"}}),
        ("report-malformed", {"files": lambda files: {"report.json": files["report.json"].decode().encode("utf-16")}}),
        ("report-malformed", {"files": lambda files: {"report.json": files["report.json"] + b" " * (2 << 20)}}),
        ("report-malformed", rewriting(b'{"metric"', b'{"estimate":0.9,"metric"')),
        ("report-malformed", rewriting(b'{"metric"', b'{"praise":1,"metric"')),
        ("predictions-malformed", {"files": lambda files: files | {"data/extra": b""}}),
    ],
)
def test_a_doctored_score(code, cheat, tmp_path):
    operator = Operator().until("closed")
    operator.score("poor", **cheat)
    assert outcome(operator.audit()) == "incomplete truth-sealed"
    sealed = audit_with_vault(operator, tmp_path / "ledger")
    assert outcome(sealed) == f"fail {code}"
    assert {(each.expected, each.found) for each in sealed.findings} == {(None, None)}
    operator.reveal()
    assert outcome(operator.audit()) == f"fail {code}"


def test_a_mismatch_gives_both_values_and_a_last_bit_is_none():
    operator = Operator().until("closed")
    operator.score("good", **setting("estimate", 0.875 + 4e-13))
    operator.reveal()
    best = operator.audit().rows[0]
    assert (best.name, best.estimate, best.recomputed) == ("good", 0.875, "full")
    operator.score("poor", **setting("estimate", 0.9))
    finding = operator.audit().findings[0]
    assert (finding.entry, finding.expected, finding.found) == (len(operator.lines) - 1, 0.5, 0.9)


def test_false_feedback_is_caught_although_the_final_score_is_right():
    operator = Operator().until("submitted", feedback="scores", split="none")
    operator.score("poor", summary=Summary(0.9, (0.8, 1.0), 8, 0, True))
    operator.close()
    operator.score("poor")
    operator.reveal()
    assert outcome(operator.audit()) == "fail score-mismatch"


def test_leaving_the_winner_unscored_changes_nothing():
    operator = Operator().until("closed")
    operator.score("poor")
    standings = {STANDINGS: operator.members()[STANDINGS]}
    operator.reveal()
    assert [(row.name, row.rank) for row in operator.audit().rows] == [("good", 1), ("poor", 2)]
    assert outcome(operator.audit(operator.bundle(standings))) == "fail standings-mismatch"


def test_the_vault_scores_nothing_that_is_not_on_record(tmp_path):
    verdict = audit_with_vault(Operator().until("closed"), tmp_path / "ledger")
    assert (outcome(verdict), [(row.rank, row.reasons) for row in verdict.rows]) == ("pass", [(None, ["unscored"])] * 2)


BAD_FILES = {
    "no-declaration": labels(GOOD),
    "stray-file": declared(labels(GOOD) | {"names.csv": b"x"}),
    "stray-data": declared(labels(GOOD) | {"data/names.csv": b"x"}),
    "too-short": declared(labels(GOOD[:-1])),
    "unknown-class": declared(labels([2] * 8)),
    "lying-header": declared(
        {"data/label.npy": labels(GOOD)["data/label.npy"].replace(b"(8,), }" + b" " * 12, b"(8000000000000,), }")}
    ),
    "pickled": declared({"data/label.npy": labels(GOOD)["data/label.npy"].replace(b"'<i4'", b"'|O' ")}),
    "bad-declaration": labels(GOOD) | {"declaration.json": b"{}"},
    "marked-declaration": labels(GOOD) | {"declaration.json": b"\xef\xbb\xbf" + declared({})["declaration.json"]},
    "huge-declaration": labels(GOOD) | {"declaration.json": declared({})["declaration.json"] + b" " * 70_000},
    "observed-without-card": declared(labels(GOOD), OBSERVED),
    "card-unobserved": declared(labels(GOOD) | CARD),
    "run-without-card": declared(labels(GOOD), None, RUN),
    "bad-card": declared(labels(GOOD) | {"card.json": b"{}"}, OBSERVED),
} | {
    f"run-of-another-{field}": declared(
        labels(GOOD) | CARD, OBSERVED, msgspec.structs.replace(RUN, **{field: ZERO_HASH})
    )
    for field in ("checkpoint_sha256", "inference_script_sha256", "inference_config_sha256")
}


@pytest.mark.parametrize("case", BAD_FILES)
def test_material_that_no_honest_writer_could_have_committed(case, tmp_path):
    operator = Operator().until("sealed")
    operator.submit("odd", BAD_FILES[case])
    assert outcome(audit_with_vault(operator, tmp_path / "ledger")) == "fail predictions-malformed"
    operator.reveal()
    assert outcome(operator.audit()) == "fail predictions-malformed"
    operator = Operator().until("published")
    operator.truth(BAD_FILES[case])
    operator.submit("good")
    operator.reveal()
    assert outcome(operator.audit()) == "fail truth-malformed"


def test_a_finding_names_no_file_of_a_sealed_truth(tmp_path):
    operator = Operator().until("published", task="none")
    operator.truth(declared({"data/vial-3-is-the-placebo": b"x"}))
    del operator.files[artifact_member(sha256(b"x"))]
    sealed = audit_with_vault(operator, tmp_path / "ledger")
    assert (outcome(sealed), "placebo" in json.dumps(sealed.as_json())) == ("fail material-missing", False)
    operator.reveal()
    assert "placebo" in operator.audit().findings[0].message


def test_a_failed_run_cannot_hide_predictions():
    operator = Operator().until("sealed")
    operator.submit("crash", declared(CARD, OBSERVED, RUN), failure="it crashed")
    operator.submit("ran", declared(labels(GOOD) | CARD, OBSERVED, RUN))
    operator.reveal()
    assert [(row.name, row.rank) for row in operator.audit().rows] == [("ran", 1), ("crash", None)]
    operator.submit("rival", TRUTH, failure="it crashed", late=True)
    assert outcome(operator.audit()) == "fail predictions-malformed"


def test_what_bars_a_submission_is_derived_and_cannot_be_waved_through():
    missing = {"data/missing.npy": encode_array(np.arange(8) == 0, "|b1")}
    overlapping = {"card.json": as_json(model_card(tasks=["classification"], training_data=["held-out"]))}
    operator = Operator().until("sealed", evaluation_data=["held-out"])
    operator.submit("fair", declared(labels(POOR) | CARD, OBSERVED))
    operator.submit("bare", TRUTH)
    operator.submit("overlap", declared(labels(TRUTH) | overlapping, OBSERVED))
    operator.submit("gaps", declared(labels(TRUTH) | missing | CARD, OBSERVED))
    operator.reveal()
    reasons = {row.name: row.reasons for row in operator.audit().rows}
    assert reasons == {"fair": [], "bare": ["model-card"], "overlap": ["model-card"], "gaps": ["failures"]}
    operator.score("overlap", **setting("rank_eligible", True))
    assert outcome(operator.audit()) == "fail score-mismatch"


def test_an_undefined_metric_has_no_rank():
    operator = Operator().until("published", task="regression", primary_metric={"name": "pearson"})
    operator.truth(declared({"data/value.npy": encode_array(np.arange(8), VALUES)}))
    operator.submit("flat", declared({"data/value.npy": encode_array(np.ones(8), VALUES)}))
    operator.reveal()
    assert [(row.rank, row.reasons) for row in operator.audit().rows] == [(None, ["undefined"])]


def test_lower_is_better_and_huge_errors_survive_the_record():
    operator = Operator().until("published", task="regression")
    operator.truth(declared({"data/value.npy": encode_array(np.zeros(8), VALUES)}))
    errors = {"e21": 1e21, "e20": 1e20, "e16": 2.0**53 + 2, "tiny": 1e-7, "exact": 0.0}
    for name, error in errors.items():
        operator.submit(name, declared({"data/value.npy": encode_array(np.full(8, error), VALUES)}))
    operator.reveal()
    for name in errors:
        operator.score(name)
    assert [row.name for row in operator.audit().rows] == list(errors)[::-1]


def test_a_review_queue_cannot_be_left_out():
    probabilities = np.linspace([0.1, 0.9], [0.8, 0.2], 8)
    for cheat, expected in [
        ({}, "pass"),
        ({"files": lambda files: {"report.json": files["report.json"]}}, "fail report-malformed"),
    ]:
        operator = Operator().until("sealed", review={"repeats": 10})
        operator.submit("soft", declared({"data/probabilities.npy": encode_array(probabilities, VALUES)}))
        operator.reveal()
        operator.score("soft", **cheat)
        assert outcome(operator.audit()) == expected


def test_paired_bands_are_recomputed():
    operator = Operator().until("sealed", comparison="paired")
    for name, codes in {"best": TRUTH, "good": GOOD, "worst": [1 - code for code in TRUTH]}.items():
        operator.submit(name, codes)
    operator.reveal()
    (standings,) = operator.audit().benchmarks[0].leaderboard.standings
    assert (standings.bands_by, [row.band for row in standings.rows]) == ("paired", [1, 1, 2])
    apart = operator.members()[STANDINGS].replace(b'"band":1', b'"band":3', 1)
    assert outcome(operator.audit(operator.bundle({STANDINGS: apart}))) == "fail standings-mismatch"
    operator.score("good", **setting("replicates", [0.875] * 100))
    assert outcome(operator.audit()) == "fail score-mismatch"


def external():
    operator = Operator(benchmark="scroll").until("published", **EXTERNAL)
    operator.truth(declared({"data/r1.bin": b"truth"}))
    operator.submit("unet", declared({"data/r1.bin": b"guess"} | CARD, OBSERVED))
    operator.reveal()
    return operator, {"region_results.json": as_json(region_results())}


def test_external_results_are_recomputed_in_aggregate_only():
    operator, results = external()
    assert outcome(operator.audit()) == "incomplete score-absent"
    operator.score("unet", attachments=results)
    operator.submit("late", late=True)
    verdict = operator.audit()
    assert (outcome(verdict), verdict.rows[0].estimate, verdict.rows[0].recomputed) == ("pass", 0.75, "aggregate")
    assert any("operator's word" in remark for remark in verdict.not_shown)


@pytest.mark.parametrize(
    ("code", "cheat"),
    [
        ("score-mismatch", setting("estimate", 0.9)),
        (
            "score-mismatch",
            {
                "files": lambda files: (
                    files | {"data/region_results.json": as_json(region_results({"r1": 0.9, "r2": 0.6}))}
                )
            },
        ),
        (
            "predictions-malformed",
            {"files": lambda files: files | {"data/region_results.json": as_json(region_results(model="other"))}},
        ),
        ("predictions-malformed", {"files": lambda files: {"report.json": files["report.json"]}}),
    ],
)
def test_doctored_external_results(code, cheat):
    operator, results = external()
    operator.score("unet", attachments=results, **cheat)
    assert outcome(operator.audit()) == f"fail {code}"


@pytest.mark.parametrize(("data", "code"), [(b"truth", "truth-mismatch"), (b"guess", "predictions-mismatch")])
def test_files_that_no_scorer_reads_are_hashed_all_the_same(data, code):
    scored, results = external()
    scored.score("unet", attachments=results)
    ordered = Operator().until("published", task="none")
    ordered.truth(declared({"data/key": b"truth"}))
    ordered.submit("call", declared({"data/call": b"guess"}))
    ordered.reveal()
    for operator in (scored, ordered):
        assert outcome(operator.audit()) == "pass"
        operator.files[artifact_member(sha256(data))] = b"other"
        assert cause(operator.audit()) == f"fail {code}"


def test_an_auditors_bundle_opens_everything_and_must_be_on_record():
    operator = Operator().until("closed")
    operator.score("poor")
    operator.disclose()
    assert outcome(operator.audit(operator.bundle(audience="auditor"))) == "fail disclosure-unrecorded"
    operator.disclose(recipient="age1auditor")
    verdict = operator.audit(operator.bundle(audience="auditor"))
    assert (outcome(verdict), [row.recomputed for row in verdict.rows]) == ("pass", ["full", "full"])
    assert verdict.benchmarks[0].reports == {}
    operator.score("good", **setting("estimate", 1.0))
    assert outcome(operator.audit(operator.bundle(audience="auditor"))) == "fail score-mismatch"


def listing(*paths):
    return encode_file_list([ListedFile(path, ZERO_HASH, 0) for path in paths])


@pytest.mark.parametrize(
    "data",
    [
        b"{}",
        listing("a") + b"\n",
        *(listing(*paths) for paths in [("b", "a"), ("a", "a"), ("../a",), ("/a",), ("C:/a",), ("a", "a-b", "a/b")]),
    ],
)
def test_a_list_of_frozen_files_that_is_irregular(data):
    for rules in ({"frozen": digest_of(data)}, {"development_truth": {"part": digest_of(data)}}):
        operator = Operator()
        operator.put(data)
        operator.publish(rules=rules)
        assert outcome(operator.audit()) == "fail artifact-malformed"


def test_frozen_files_are_compared_only_on_request(tmp_path):
    operator = Operator()
    operator.publish(rules={"frozen": operator.put(encode_file_list([ListedFile("score.py", sha256(b"x"), 1)]))})
    (tmp_path / "b.zip").write_bytes(operator.bundle())

    def audit():
        return outcome(verify(tmp_path / "b.zip", key=str(operator.key.verifier), frozen=tmp_path))

    assert (outcome(operator.audit()), audit()) == ("pass", "incomplete frozen-missing")
    (tmp_path / "score.py").write_bytes(b"y")
    assert audit() == "fail frozen-changed"
    (tmp_path / "score.py").write_bytes(b"x")
    assert audit() == "pass"


SEGMENTS = {"task": "segmentation", "regions": REGIONS, "tolerance_voxels": 1.0}
IDS = b"b\nc\nd\ne\nf\ng\nh\n"


@pytest.mark.parametrize(
    ("code", "publication"),
    [
        *(
            ("artifact-malformed", {"listed": first + IDS})
            for first in (b"", b"\n", b"b\n", b"z\n", b"\x01\n", b"a\xff\n")
        ),
        ("artifact-malformed", {"listed": b"a\n" + IDS + b"i"}),
        ("artifact-malformed", SEGMENTS | {"listed": b"r1\nr2\nr1\n"}),
        ("artifact-malformed", SEGMENTS | {"listed": b"r1\n\nr3\n"}),
        ("artifact-malformed", SEGMENTS | {"rules": {"gates": {"r9": Gate(1, None)}}}),
        ("artifact-malformed", {"file": b"{"}),
        ("artifact-malformed", {"file": {"closes_at": "9999-12-31T23:59:59-01:00"}}),
        ("artifact-too-large", {"rules": {"items": Digest(ZERO_HASH, 1 << 50)}}),
        ("material-missing", {"rules": {"items": Digest(ZERO_HASH, 1)}}),
        ("manifest-mismatch", {"file": {"max_submissions": 1}}),
        ("manifest-mismatch", {"file": {"bootstrap_seed": 5}}),
        ("manifest-mismatch", {"file": {"closes_at": "2031-01-01T00:00:00Z"}}),
        ("manifest-mismatch", {"file": {"primary_metric": {"name": "mcc"}}}),
        ("manifest-mismatch", {"file": {"review": {}}}),
        ("manifest-mismatch", {"file": {"items": ["one", "two"]}}),
        ("manifest-mismatch", {"file": {"freeze": ["score.py"]}}),
        ("manifest-mismatch", {"file": {"development_truth": [{"id": "dev", "path": "dev.csv"}]}}),
        ("manifest-mismatch", SEGMENTS | {"file": {"regions": REGIONS[::-1]}}),
        ("manifest-mismatch", SEGMENTS | {"file": {}, "rules": {"gates": {"r1": Gate(1, None)}}}),
        ("body-malformed", {"rules": {"bootstrap_samples": 10**9}}),
        ("body-malformed", {"rules": {"item_count": 10**12}}),
        *(
            ("rules-incoherent", manifest | {"rules": rules})
            for manifest, rules in [
                ({}, {"probability_tolerance": 0.9}),
                ({}, {"scorer_version": 1, "rules_version": 2}),
                ({}, {"item_count": 0}),
                ({}, {"items": None, "item_count": 0}),
                ({}, {"classes": None}),
                ({}, {"classes": ["wren", "wren"]}),
                ({}, {"primary_metric": None}),
                ({}, {"primary_metric": Metric("charm", True, 0.0)}),
                ({}, {"primary_metric": Metric("accuracy", False, 0.0)}),
                ({}, {"closes_at": "2031-02-30T00:00:00.000000Z"}),
                ({"closes_at": "2031-01-01T00:00:00Z"}, {"visibility": "public"}),
                ({"closes_at": "2031-01-01T00:00:00Z"}, {"prospective": True, "feedback": "scores"}),
                ({"task": "none"}, {"primary_metric": Metric("accuracy", True, 0.0)}),
                (SEGMENTS, {"tolerance_voxels": None}),
                (EXTERNAL, {"primary_metric": Metric("roc_auc", True, None)}),
            ]
        ),
    ],
)
def test_a_publication_that_is_not_what_it_seems(code, publication):
    operator = Operator()
    operator.publish(**publication)
    assert outcome(operator.audit()) == f"fail {code}"


def test_nothing_is_scored_against_items_that_do_not_hold():
    operator = Operator().until("submitted", listed=IDS)
    operator.reveal()
    assert outcome(operator.audit()) == "fail artifact-malformed"


def test_the_items_are_the_ones_published():
    manifest = {"bootstrap_seed": 5, "review": {"seed": 7}, "closes_at": "2031-01-01T01:00:00+01:00"}
    operator = Operator().until("sealed", **manifest, file={"items": [f"clip{n}" for n in range(8)][::-1]})
    assert outcome(operator.audit()) == "pass"
    operator.files[artifact_member(operator.state.rules.items.sha256)] = b"a\n" + IDS
    assert cause(operator.audit()) == "fail artifact-mismatch"


@pytest.mark.parametrize("rules", [{"threshold": 0.5}, {"gates": {"clip0": Gate(1, None)}}, {"scorer": "external"}])
@pytest.mark.parametrize(("version", "expected"), [(1, "fail rules-incoherent"), (2, "incomplete unsupported")])
def test_a_setting_that_the_task_lacks_can_only_be_a_later_releases(rules, version, expected):
    operator = Operator(version=version)
    operator.publish(rules=rules)
    assert outcome(operator.audit()) == expected
