import sys

import pytest

from evalledger.commitments.checkpoints import parse_checkpoint
from evalledger.commitments.cosignatures import COSIGNATURE_ED25519, COSIGNATURE_ML_DSA_44, cosigned_at
from evalledger.commitments.keys import ED25519, parse_vkey
from evalledger.commitments.notes import Note, parse_note, sign_note
from evalledger.commitments.signing_keys import SigningKey
from evalledger.commitments.text_codecs import from_base64, from_decimal
from evalledger.ledger.witness.cosigner import Cosigner
from evalledger.schemas.errors import Malformed, Unsupported
from support.shared import shared
from support.trees import Tree

TREE = Tree(3)
SIGNED = TREE.checkpoint(3)
TEXT = parse_note(SIGNED).text
LINE = SIGNED.rpartition(b"\n\n")[2]


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("c2sp-example", []),
        ("go-sumdb", []),
        ("sigsum-8-witnesses", [1794401044] * 8),
        ("ct-ed25519-and-mldsa-cosigned", [1785704691] * 2),
    ],
)
def test_real_notes_verify_and_altered_ones_do_not(name, times):
    data = shared(f"vectors/notes/{name}.note").read_bytes()
    note, altered = parse_note(data), parse_note(b"x" + data)
    assert note.encode() == data
    found = []
    for text in shared(f"vectors/notes/{name}.vkeys").read_text().split():
        key = parse_vkey(text)
        assert str(key) == text
        if key.algorithm == ED25519:
            assert note.is_signed_by(key)
            assert not altered.is_signed_by(key)
        else:
            found.append(cosigned_at(note, key))
            with pytest.raises(Malformed, match="does not hold"):
                cosigned_at(altered, key)
    assert found == times


def test_signing_reproduces_tesseras_checkpoints():
    private = shared("vectors/tessera/published-test-only.skey").read_text()
    key = SigningKey.parse(private)
    assert key.export().strip() == private.strip()
    assert str(key.verifier) == shared("vectors/tessera/log.vkey").read_text().strip()
    for size in range(16):
        data = shared(f"vectors/tessera/log/checkpoint.{size}").read_bytes()
        assert sign_note(parse_checkpoint(data).verify(key.verifier).text(), [key]).encode() == data


def test_a_checkpoint_needs_its_keys_line_and_every_such_line_must_hold():
    with pytest.raises(Malformed, match="not signed"):
        parse_checkpoint(SIGNED).verify(Tree(0).key.verifier)
    with pytest.raises(Malformed, match="not signed"):
        parse_checkpoint(SIGNED + TREE.checkpoint(2).rpartition(b"\n\n")[2]).verify(TREE.key.verifier)


@pytest.mark.parametrize(
    "data",
    [
        b"",
        TEXT.encode() + b"\n",
        SIGNED[:-1],
        SIGNED.replace(b"\n", b"\r\n"),
        SIGNED.replace("—".encode(), b"-"),
        b"\t" + SIGNED,
        b"\xff" + SIGNED,
        b"\n" + SIGNED,
        SIGNED + LINE * 100,
        SIGNED.replace(b"\n3\n", b"\n03\n"),
        b"origin\n3\nAAAA\n\n" + LINE,
        b"origin\n3\n\n" + LINE,
    ],
    ids=range(12),
)
def test_malformed_checkpoints(data):
    with pytest.raises(Malformed):
        parse_checkpoint(data)


@pytest.mark.parametrize(
    ("parse", "texts"),
    [
        (from_base64, ["QQ", "QR==", "QQ==\n", "-_-_", "é"]),
        (from_decimal, ["", "+1", "-1", "01", "1_0", "\N{ARABIC-INDIC DIGIT ONE}", str(2**63)]),
        (parse_vkey, ["", "name", "x" + str(TREE.key.verifier), TREE.key.export().strip()]),
        (SigningKey.parse, ["", str(TREE.key.verifier), TREE.key.export().replace("log.", "gol.")]),
    ],
)
def test_each_value_has_one_spelling(parse, texts):
    for text in texts:
        with pytest.raises(Malformed):
            parse(text)


@pytest.mark.parametrize("algorithm", [COSIGNATURE_ED25519, COSIGNATURE_ML_DSA_44])
def test_cosignature_times(algorithm):
    cosigner = Cosigner("witness.example", bytes(32), algorithm)

    def time_of(*lines):
        return cosigned_at(Note(TEXT, lines), cosigner.verifier)

    early, late = cosigner.cosign(TEXT, 100), cosigner.cosign(TEXT, 200)
    assert time_of(late, early) == 100
    assert time_of(*parse_note(SIGNED).signatures) is None
    assert time_of(cosigner.cosign(TEXT, 0)) is None
    backdated = late._replace(signature=early.signature[:8] + late.signature[8:])
    for bad in (backdated, late._replace(signature=b"short"), cosigner.cosign(TEXT, 2**63)):
        with pytest.raises(Malformed):
            time_of(early, bad)


def test_a_logs_key_is_no_cosigner():
    with pytest.raises(Malformed, match="not a witness's key"):
        cosigned_at(parse_note(SIGNED), TREE.key.verifier)


def test_ml_dsa_is_unsupported_where_cryptography_lacks_it(monkeypatch):
    cosigner = Cosigner("witness.example", bytes(32), COSIGNATURE_ML_DSA_44)
    note = Note(TEXT, (cosigner.cosign(TEXT, 1),))
    monkeypatch.setitem(sys.modules, "cryptography.hazmat.primitives.asymmetric.mldsa", None)
    with pytest.raises(Unsupported):
        cosigned_at(note, cosigner.verifier)
