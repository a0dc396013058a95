"""Each stated limit refuses what lies beyond it. `thorough/floods.py` shows what that saves."""

import io
import struct
import zipfile

import pytest

from evalledger.commitments.canonical import parse_json
from evalledger.schemas.bundle import BODIES, HEADERS, opening_member
from evalledger.schemas.errors import BadInput, Malformed
from evalledger.verify.audit import findings, replay
from evalledger.verify.common import archives
from evalledger.verify.common import json_input as contracts
from evalledger.verify.common.archives import Archive
from evalledger.verify.lifecycle.manifest import Manifest, resolve
from evalledger.verify.record import codec as record
from evalledger.verify.results.examiner import Examiner
from support.dishonest import Operator, outcome, zipped


def with_directory_field(data, offset, value):
    """Change a 32-bit field of the last member's record in the central directory."""
    changed = bytearray(data)
    struct.pack_into("<I", changed, data.rindex(b"PK\x01\x02") + offset, value)
    return bytes(changed)


def test_a_zip_that_lies_about_its_layout():
    data = zipped({"a": b"x" * 100, "b": b"y"})
    for offset, value, complaint in [(24, 2**31, "expand"), (42, 0, "overlap"), (20, 10_000, "outside")]:
        with pytest.raises(Malformed, match=complaint):
            Archive(io.BytesIO(with_directory_field(data, offset, value)))


def test_too_many_members(monkeypatch):
    monkeypatch.setattr(archives, "MAX_MEMBERS", 2)
    assert len(Archive(io.BytesIO(zipped({"a": b"", "b": b""}))).names) == 2
    with pytest.raises(Malformed, match="members"):
        Archive(io.BytesIO(zipped({"a": b"", "b": b"", "c": b""})))


def test_a_document_may_not_deflate_as_an_image_may(monkeypatch):
    monkeypatch.setattr(archives, "DOCUMENT_ALLOWANCE", 1000)
    archive = Archive(io.BytesIO(zipped({"zeros": bytes(1 << 20)}, zipfile.ZIP_DEFLATED)))
    assert archive.open("zeros").read() == bytes(1 << 20)
    with pytest.raises(Malformed, match="larger"):
        archive.read("zeros", 1 << 30)


def test_a_body_past_the_limit(monkeypatch):
    body = Operator().lines[0].stored[1]
    monkeypatch.setattr(record, "MAX_BODY_BYTES", len(body) - 1)
    with pytest.raises(Malformed, match="larger"):
        record.decode_body("genesis", body, 1)


def test_deep_json_in_place_of_an_opening():
    operator = Operator().until("revealed")
    operator.files[opening_member(operator.last("truth").body.commitment)] = b'{"files":' + b"[" * 100_000
    assert outcome(operator.audit()) == "fail truth-mismatch"


def test_only_users_json_may_have_a_byte_order_mark():
    for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-32"):
        assert parse_json("[1]".encode(encoding)) == [1]
        with pytest.raises(Malformed):
            parse_json("[1]".encode(encoding), utf8_only=True)


@pytest.mark.parametrize("limit", ["MAX_CONTRACT_BYTES", "MAX_CONTRACT_VALUES"])
def test_a_contract_past_a_limit(limit, monkeypatch):
    monkeypatch.setattr(contracts, limit, 4)
    assert contracts.parse_document(b"[[]]") == [[]]
    with pytest.raises(BadInput, match="limit"):
        contracts.parse_document(b"[[],[],[]]")


def test_a_syntax_error_in_a_contract_has_its_line():
    with pytest.raises(BadInput, match=r"m\.json:2: not valid JSON"):
        contracts.parse_contract(b'{"id": "a",\n"task" 1}', Manifest, "m.json")


def test_every_fault_of_a_contract_is_listed_unless_it_is_huge():
    data = b'{"id": "a b", "task": "none", "titel": "x", "closes_at": 5, "classes": ["one"]}'
    with pytest.raises(BadInput) as small:
        contracts.parse_contract(data, Manifest)
    assert sorted(problem.path for problem in small.value.problems) == ["$.classes", "$.closes_at", "$.id", "$.titel"]
    assert "must be up to 128" in str(small.value)
    with pytest.raises(BadInput) as huge:
        contracts.parse_contract(data + b" " * (2 << 20), Manifest)
    assert [problem.path for problem in huge.value.problems] == ["$.id"]


def test_settings_that_do_not_go_together_are_bad_input_to_the_writer():
    for data in (b'"prospective": true', b'"closes_at": "0001-01-01T00:00:00+01:00"'):
        manifest = contracts.parse_contract(b'{"id": "a", "task": "none", %b}' % data, Manifest)
        with pytest.raises(BadInput, match="closes_at"):
            resolve(manifest, items=None, item_count=0)


def test_garbage_is_counted_and_then_given_up_on(monkeypatch):
    monkeypatch.setattr(replay, "MAX_FINDINGS", 300)
    operator = Operator().until("sealed")
    for line, expected in (
        (b"x\n", "fail audit-stopped header-malformed"),
        (b'{"v":3}\n', "incomplete audit-stopped unsupported"),
    ):
        verdict = operator.audit(operator.bundle({HEADERS: line * 1000, BODIES: b"\n" * 1000}))
        assert (outcome(verdict), len(verdict.findings)) == (expected, findings.MAX_PER_CODE + 2)


def test_a_finding_does_not_repeat_a_huge_key():
    operator = Operator().until("sealed")
    operator.append(b'{"%b":1}' % (b"k" * 100_000), kind="close")
    assert [len(finding.message) for finding in operator.audit().findings] == [findings.MAX_MESSAGE]


def test_running_out_of_memory_is_no_verdict_on_the_input(monkeypatch):
    def exhausted(*_):
        raise MemoryError

    operator = Operator().until("revealed")
    data = operator.bundle()
    monkeypatch.setattr(Examiner, "check_truth", exhausted)
    verdict = operator.audit(data)
    assert (outcome(verdict), verdict.rows) == ("incomplete unsupported", [])
