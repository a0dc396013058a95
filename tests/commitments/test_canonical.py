import struct

import pytest
import rfc8785
from hypothesis import example, given
from hypothesis import strategies as st

from evalledger.commitments.canonical import MAX_DEPTH, canonical_json, canonical_json_without_floats, parse_json
from evalledger.schemas.errors import Malformed
from evalledger.schemas.primitives import MAX_SAFE_INTEGER, ListedFile
from support.shared import shared

WITHOUT_FLOATS = st.recursive(
    st.none() | st.booleans() | st.integers(-MAX_SAFE_INTEGER, MAX_SAFE_INTEGER) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(st.characters(max_codepoint=127)), inner),
    max_leaves=20,
)


@pytest.mark.parametrize("name", ["arrays", "french", "structures", "unicode", "values", "weird"])
def test_rfc_8785_vectors(name):
    folder = shared("vectors/jcs")
    ours = canonical_json(parse_json((folder / f"input/{name}.json").read_bytes()))
    assert ours == (folder / f"output/{name}.json").read_bytes()
    assert ours == bytes.fromhex((folder / f"outhex/{name}.txt").read_text())


def test_number_vectors():
    rows = [line.split(",") for line in shared("vectors/jcs/numbers.csv").read_text().split()]
    numbers = [struct.unpack(">d", bytes.fromhex(bits.zfill(16)))[0] for bits, _ in rows]
    assert canonical_json(numbers).decode() == f"[{','.join(text for _, text in rows)}]" != "[]"


@given(WITHOUT_FLOATS)
@example({chr(point): 0 for point in reversed(range(128))})
def test_the_fast_encoder_is_rfc_8785_on_its_domain(value):
    assert canonical_json_without_floats(value) == rfc8785.dumps(value)


def test_the_fast_encoder_agrees_on_every_character_and_on_records():
    everything = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x110000)]))
    assert canonical_json_without_floats(everything) == rfc8785.dumps(everything)
    record = {"b": [ListedFile("é", "0" * 64, 1)], "a": None}
    assert canonical_json_without_floats(record) == canonical_json(record)


@pytest.mark.parametrize("value", [float("nan"), float("inf"), 2**53, "\ud800", {"\ud800": 1}], ids=range(5))
def test_values_with_no_canonical_form(value):
    with pytest.raises(Malformed):
        canonical_json(value)


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"{} {}",
        b'{"x": {"a": 1, "\\u0061": 2}}',
        b"NaN",
        b"-Infinity",
        b"1e999",
        b'"\\ud800"',
        b'{"\\udc00": 1}',
        b'"\xed\xa0\x80"',
        b'"\xff"',
        b"9" * 5000,
        b"[" * (MAX_DEPTH + 1) + b"]" * (MAX_DEPTH + 1),
        b"[" * 100_000,
    ],
    ids=range(13),
)
def test_json_that_readers_could_disagree_on(data):
    with pytest.raises(Malformed):
        parse_json(data)


def test_the_deepest_json_allowed():
    data = b"[" * MAX_DEPTH + b"]" * MAX_DEPTH
    assert canonical_json(parse_json(data)) == data
