"""What only a long log exercises: signatures checked in batches, and the quick way through a header."""

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalledger.schemas.entries import Header
from evalledger.schemas.errors import EvalLedgerError
from evalledger.verify.audit import signatures
from evalledger.verify.record import codec as record
from support.dishonest import Operator, key_of


@pytest.mark.parametrize("forged", [None, 0, 2, 5, 12])
def test_a_deferred_signature_still_decides_the_verdict(monkeypatch, forged):
    monkeypatch.setattr(signatures, "_AT_ONCE", 0)
    monkeypatch.setattr(signatures, "_BATCH", 5)
    monkeypatch.setattr(signatures, "_SHARE", 2)
    operator = Operator()
    operator.publish(enrolment="open")
    operator.truth()
    for n in range(13):
        operator.submit(f"m{n}", key=key_of("forger" if n == forged else f"t{n}"), author=str(key_of(f"t{n}").verifier))
    findings = [(finding.code, finding.entry) for finding in operator.audit().findings]
    assert findings == ([] if forged is None else [("author-signature", 3 + forged)])


@given(st.integers(0, 2**53 - 1), st.integers(0, 400), st.integers(0, 2), st.binary(max_size=2))
def test_the_quick_way_takes_only_what_the_long_way_takes(index, place, removed, inserted):
    sound = record.encode_header(Header("a" * 64, index, "close", "b" * 64, "c" * 64, "2030-01-01T00:00:00.000000Z", 1))
    data = sound[:place] + inserted + sound[place + removed :]
    try:
        header = record.decode_header(data)
    except EvalLedgerError:
        assert data != sound
    else:
        assert header == msgspec.json.decode(data, type=Header)
        assert record.encode_header(header) == data
