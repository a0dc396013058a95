"""Proofs, notes and canonical JSON against their specifications, worked by hand. These need no outside vectors."""

import struct
from base64 import b64encode
from hashlib import sha256

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.mldsa import MLDSA44PrivateKey

from evalledger.commitments import merkle
from evalledger.commitments.canonical import canonical_json, parse_json
from evalledger.commitments.cosignatures import cosigned_at
from evalledger.commitments.keys import parse_vkey
from evalledger.commitments.notes import parse_note, sign_note
from evalledger.commitments.signing_keys import SigningKey
from evalledger.schemas.errors import Malformed

SEED, ROOT, TIME = bytes(range(32)), sha256(b"root").digest(), 1_800_000_000
NAME, ORIGIN = "signer.example", "log.example"
TEXT = f"{ORIGIN}\n5\n{b64encode(ROOT).decode()}\n"
LEAVES = [bytes([number]) for number in range(18)]


def split(leaves):
    half = 1 << (len(leaves) - 1).bit_length() - 1
    return leaves[:half], leaves[half:]


def root(leaves):
    """MTH of RFC 6962, section 2.1."""
    return sha256(b"\0" + leaves[0] if len(leaves) == 1 else b"\1" + b"".join(map(root, split(leaves)))).digest()


def path(index, leaves):
    """PATH of section 2.1.1."""
    if len(leaves) == 1:
        return []
    left, right = split(leaves)
    return [*path(index, left), root(right)] if index < len(left) else [*path(index - len(left), right), root(left)]


def subproof(size, leaves, known=True):
    """SUBPROOF of section 2.1.2."""
    if size == len(leaves):
        return [] if known else [root(leaves)]
    left, right = split(leaves)
    if size <= len(left):
        return [*subproof(size, left, known), root(right)]
    return [*subproof(size - len(left), right, False), root(left)]


def test_the_proofs_of_rfc_6962_are_accepted():
    for size in range(1, len(LEAVES) + 1):
        leaves = LEAVES[:size]
        for index in range(size):
            assert merkle.proves_inclusion(path(index, leaves), root([leaves[index]]), index, size, root(leaves))
            old, proof = root(leaves[: index + 1]), subproof(index + 1, leaves)
            assert merkle.proves_consistency(proof, index + 1, old, size, root(leaves))
            assert not merkle.proves_consistency(proof, index + 1, ROOT, size, root(leaves))


def signed(algorithm, private, message, prefix=b""):
    """A verifier key and a note, as c2sp.org/signed-note lays them out."""
    public = bytes([algorithm]) + private.public_key().public_bytes_raw()
    key_id = sha256(f"{NAME}\n".encode() + public).digest()[:4]
    line = b64encode(key_id + prefix + private.sign(message)).decode()
    return f"{NAME}+{key_id.hex()}+{b64encode(public).decode()}", f"{TEXT}\n— {NAME} {line}\n".encode()


def test_a_note_is_signed_byte_for_byte_as_specified():
    vkey, note = signed(1, Ed25519PrivateKey.from_private_bytes(SEED), TEXT.encode())
    ours = SigningKey(NAME, SEED)
    assert (str(ours.verifier), sign_note(TEXT, [ours]).encode()) == (vkey, note)
    assert parse_note(note).is_signed_by(parse_vkey(vkey))
    assert not parse_note(b"x" + note).is_signed_by(parse_vkey(vkey))


SUBTREE = b"subtree/v1\n\0" + struct.pack(">15pQ12pQQ32s", NAME.encode(), TIME, ORIGIN.encode(), 0, 5, ROOT)


@pytest.mark.parametrize(
    ("algorithm", "from_seed", "message"),
    [
        (4, Ed25519PrivateKey.from_private_bytes, f"cosignature/v1\ntime {TIME}\n{TEXT}".encode()),
        (6, MLDSA44PrivateKey.from_seed_bytes, SUBTREE),
    ],
    ids=["ed25519", "ml-dsa-44"],
)
def test_cosignatures_made_as_specified_give_their_time(algorithm, from_seed, message):
    vkey, note = signed(algorithm, from_seed(SEED), message, TIME.to_bytes(8))
    assert cosigned_at(parse_note(note), parse_vkey(vkey)) == TIME
    with pytest.raises(Malformed, match="does not hold"):
        cosigned_at(parse_note(b"x" + note), parse_vkey(vkey))


@pytest.mark.parametrize(
    ("given", "canonical"),
    [
        ("[-0.0, 1.0, 4.50, 2e-3, 1E30]", "[0,1,4.5,0.002,1e+30]"),
        ("[1e20, 1e21, 1e-6, 1e-7, 5e-324]", "[100000000000000000000,1e+21,0.000001,1e-7,5e-324]"),
        (r'"\u20ac\u000F\u000a\/\""', r'"€\u000f\n/\""'),
        (r'{"\ufb33": 1, "\ud83d\ude00": 2, "a": 3, "B": 4}', '{"B":4,"a":3,"\U0001f600":2,"\ufb33":1}'),
    ],
)
def test_numbers_strings_and_key_order_follow_rfc_8785(given, canonical):
    assert canonical_json(parse_json(given.encode())) == canonical.encode()
