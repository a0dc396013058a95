import json

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import SSlibKey

from evalledger.commitments.dsse import parse_envelope, pre_authentication_encoding, sign_envelope
from evalledger.commitments.signing_keys import SigningKey
from evalledger.schemas.errors import Malformed
from support.shared import shared

KEY = SigningKey("log.example", bytes(32))
PAYLOAD = b"\xfb\xff\xfe payload"
SIGNED = sign_envelope("application/é", PAYLOAD, KEY)


def changed(**members):
    return json.dumps(json.loads(SIGNED) | members).encode()


def test_the_published_vector():
    vector = json.loads(shared("vectors/dsse/hello-world.json").read_bytes())
    point = int(vector["public_x_decimal"]), int(vector["public_y_decimal"])
    key = ec.EllipticCurvePublicNumbers(*point, ec.SECP256R1()).public_key()

    def verifies(message, raw):
        der = utils.encode_dss_signature(int.from_bytes(raw[:32]), int.from_bytes(raw[32:]))
        return key.verify(der, message, ec.ECDSA(hashes.SHA256())) is None

    envelope = parse_envelope(json.dumps(vector["envelope"]).encode())
    assert pre_authentication_encoding(envelope.payload_type, envelope.payload) == vector["pae"].encode()
    assert envelope.is_signed(verifies)


def test_securesystemslib_accepts_our_envelope():
    key = SSlibKey(KEY.verifier.key_id.hex(), "ed25519", "ed25519", {"public": KEY.verifier.public.hex()})
    envelope = Envelope.from_dict(json.loads(sign_envelope("application/vnd.in-toto+json", PAYLOAD, KEY)))
    assert list(envelope.verify([key], 1)) == [key.keyid]
    envelope.payload += b"!"
    with pytest.raises(VerificationError):
        envelope.verify([key], 1)


def test_the_signature_covers_type_and_payload_in_either_base64():
    url_safe = json.loads(SIGNED)["payload"].replace("+", "-").replace("/", "_")
    assert parse_envelope(changed(payload=url_safe, unknown=1)).is_signed(KEY.verifier.verifies)
    for data in (changed(payloadType="other"), changed(payload="AAAA"), changed(signatures=[])):
        assert not parse_envelope(data).is_signed(KEY.verifier.verifies)


@pytest.mark.parametrize(
    "data",
    [b"[]", changed(payload="?"), changed(signatures=[{}]), changed(signatures=[{"sig": "AAAA"}] * 101)],
    ids=range(4),
)
def test_malformed_envelopes(data):
    with pytest.raises(Malformed):
        parse_envelope(data)
