from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from asn1crypto import core, tsp
from asn1crypto import x509 as asn1_x509
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from evalledger.commitments.timestamps import UNSTATED_ACCURACY, check_reply, load_roots, timestamp_request
from evalledger.schemas.errors import Malformed, Unsupported
from support.tsa import ISSUER, USAGES, Authority, openssl, pem

MESSAGE = b"a checkpoint\n"
NOON = datetime(2030, 6, 1, 12, 0, 0, 250000, tzinfo=UTC)
ENCIPHERS_ONLY = x509.KeyUsage(False, False, True, False, False, False, False, False, False)


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "tsa")


def openssl_request(tmp_path, *options):
    (tmp_path / "data").write_bytes(MESSAGE)
    return openssl("ts", "-query", "-data", tmp_path / "data", *options)


def test_the_request_is_the_one_openssl_makes(tmp_path):
    assert timestamp_request(MESSAGE, None) == openssl_request(tmp_path, "-sha256", "-cert", "-no_nonce")


@pytest.mark.parametrize("key", ["rsa", "ec"])
@pytest.mark.parametrize("chain", [False, True])
def test_a_token_is_trusted_only_under_the_callers_roots(tmp_path, authority, key, chain):
    ours = Authority(tmp_path, key=key, chain=chain, tsa_name="yes")
    stamp = check_reply(ours.stamp(MESSAGE, 2**63 + 5), MESSAGE, nonce=2**63 + 5)
    assert stamp.authority == "CN=Test TSA"
    assert abs(stamp.time - datetime.now(UTC)) < timedelta(minutes=1)
    for trusted in filter(None, (ours.root, ours.intermediate, ours.certificate)):
        assert stamp.is_trusted(load_roots(pem(authority.root, trusted)))
    assert not stamp.is_trusted([authority.root, authority.certificate])  # the same names, other keys
    assert not stamp.is_trusted([])


@pytest.mark.parametrize("settings", [{"ess_cert_id_alg": "sha1"}, {"signer_digest": "sha512"}])
def test_other_settings_in_common_use(tmp_path, settings):
    authority = Authority(tmp_path, **settings)
    reply = authority.reply(openssl_request(tmp_path, "-sha512", "-cert"))
    assert check_reply(reply, MESSAGE).is_trusted([authority.root])


def test_a_missing_intermediate_may_come_from_the_trust_file(tmp_path):
    authority = Authority(tmp_path, chain=True, certs=None)
    stamp = check_reply(authority.stamp(MESSAGE), MESSAGE)
    assert not stamp.is_trusted([authority.root])
    assert stamp.is_trusted([authority.root, authority.intermediate])


def test_a_token_without_certificates_is_checked_against_the_trust_file(tmp_path, authority):
    reply = authority.reply(openssl_request(tmp_path, "-sha256"))
    roots = [authority.root, authority.certificate]
    assert check_reply(reply, MESSAGE).is_trusted(roots)
    assert not check_reply(reply, MESSAGE).is_trusted([authority.root])
    assert not check_reply(reply[:-1] + bytes([reply[-1] ^ 1]), MESSAGE).is_trusted(roots)


@pytest.mark.parametrize("usage", ["wrong", "shared", "not-critical", "absent", "enciphers"])
def test_a_certificate_not_kept_for_timestamps_is_never_trusted(tmp_path, monkeypatch, usage):
    monkeypatch.setitem(USAGES, "enciphers", [*USAGES["timestamping"], (ENCIPHERS_ONLY, True)])
    authority = Authority(tmp_path, usage=usage)
    stamp = check_reply(authority.stamp(MESSAGE), MESSAGE)
    assert not stamp.is_trusted([authority.root])
    assert not stamp.is_trusted([authority.certificate])


@pytest.mark.parametrize(
    ("extensions", "trusted"),
    [
        ([*ISSUER, *USAGES["not-critical"]], True),
        ([], False),
        ([(x509.BasicConstraints(ca=False, path_length=None), True)], False),
        ([*ISSUER, *USAGES["wrong"]], False),
        ([*ISSUER, (ENCIPHERS_ONLY, True)], False),
        ([*ISSUER, (x509.UnrecognizedExtension(x509.ObjectIdentifier("1.2.3.4"), b"\x05\x00"), True)], False),
    ],
)
def test_an_intermediate_must_be_allowed_to_issue(tmp_path, extensions, trusted):
    authority = Authority(tmp_path, chain=True, intermediate_extensions=extensions)
    assert check_reply(authority.stamp(MESSAGE), MESSAGE).is_trusted([authority.root]) == trusted


def test_a_short_rsa_key_is_not_trusted(tmp_path):
    authority = Authority(tmp_path, key="rsa-1024")
    assert not check_reply(authority.stamp(MESSAGE), MESSAGE).is_trusted([authority.root])


@pytest.mark.parametrize(("year", "trusted"), [(2009, False), (2011, True), (2013, False)])
def test_validity_is_judged_at_the_tokens_time(tmp_path, year, trusted):
    valid = (NOON.replace(year=2010), NOON.replace(year=2012))
    authority = Authority(tmp_path, valid=valid, time=NOON.replace(year=year))
    stamp = check_reply(authority.stamp(MESSAGE), MESSAGE)
    assert stamp.is_trusted([authority.root]) == stamp.is_trusted([authority.certificate]) == trusted


@pytest.mark.parametrize(
    ("accuracy", "margin"),
    [("secs:2, millisecs:30, microsecs:4", timedelta(seconds=2.030004)), (None, UNSTATED_ACCURACY)],
)
def test_bounds_keep_fractions_and_include_the_accuracy(tmp_path, accuracy, margin):
    stamp = check_reply(Authority(tmp_path, accuracy=accuracy, time=NOON).stamp(MESSAGE), MESSAGE)
    assert (stamp.earliest, stamp.time, stamp.latest) == (NOON - margin, NOON, NOON + margin)


def test_rsa_pss(tmp_path):
    authority = Authority(tmp_path, key="rsa")
    assert check_reply(authority.resigned(authority.stamp(MESSAGE), pss=True), MESSAGE).is_trusted([authority.root])


def test_other_data_another_nonce_and_a_refusal(tmp_path, authority):
    with pytest.raises(Malformed, match="other data"):
        check_reply(authority.stamp(b"something else"), MESSAGE)
    for nonce in (None, 2):
        with pytest.raises(Malformed, match="nonce"):
            check_reply(authority.stamp(MESSAGE, nonce), MESSAGE, nonce=1)
    with pytest.raises(Malformed, match="rejection, bad_alg"):
        check_reply(authority.reply(openssl_request(tmp_path, "-sha224")), MESSAGE)


def with_attribute(name, *values):
    def edit(signed):
        signer = signed["signer_infos"][0]
        kept = [attribute for attribute in signer["signed_attrs"] if attribute["type"].native != name]
        signer["signed_attrs"] = kept + [{"type": name, "values": [value]} for value in values]

    return {"edit": edit}


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (with_attribute("signing_certificate_v2"), "no ESSCertID"),
        (with_attribute("signing_certificate_v2", {"certs": [{"cert_hash": bytes(32)}]}), "same certificate"),
        (with_attribute("content_type", "data"), "another type"),
        (with_attribute("content_type", "tst_info", "tst_info"), "repeats"),
        (with_attribute("message_digest", bytes(32)), "changed after"),
        ({"edit": lambda signed: signed["signer_infos"].append(signed["signer_infos"][0].copy())}, "one signer"),
        ({"tsa": {"directory_name": asn1_x509.Name.build({"common_name": "Another"})}}, "not the one that signed"),
        ({"accuracy": {"seconds": -5}}, "negative"),
        ({"accuracy": {"seconds": 10**30}}, "well-formed"),
        ({"gen_time": core.GeneralizedTime.load(b"\x18\x0e20300601120000")}, "UTC"),
        ({"version": 2}, "version 1"),
    ],
)
def test_a_signed_token_that_breaks_the_rules(authority, change, complaint):
    with pytest.raises(Malformed, match=complaint):
        check_reply(authority.resigned(authority.stamp(MESSAGE), **change), MESSAGE)


def test_what_cannot_be_judged_is_unsupported(tmp_path, authority):
    def unknown_scheme(signed):
        signed["signer_infos"][0]["signature_algorithm"] = {"algorithm": "1.2.3.4"}

    extension = {"extn_id": "1.2.3.4", "critical": True, "extn_value": b""}
    for reply in (
        authority.reply(openssl_request(tmp_path, "-sha1", "-cert")),
        Authority(tmp_path / "old", signer_digest="sha1").stamp(MESSAGE),
        authority.resigned(authority.stamp(MESSAGE), edit=unknown_scheme),
        authority.resigned(authority.stamp(MESSAGE), extensions=[extension]),
    ):
        with pytest.raises(Unsupported):
            check_reply(reply, MESSAGE)


@pytest.mark.filterwarnings("ignore")
def test_no_damaged_byte_crashes_or_alters_a_trusted_token(authority):
    reply = authority.stamp(MESSAGE)
    signed = tsp.TimeStampResp.load(reply)["time_stamp_token"]["content"]
    signer = signed["signer_infos"][0]
    protected = [bytes(signed["encap_content_info"]["content"]), authority.certificate.public_bytes(Encoding.DER)]
    protected += [signer["signed_attrs"].contents, signer["signature"].native]
    for position in range(len(reply)):
        damaged = bytearray(reply)
        damaged[position] ^= 1 << position % 8
        with suppress(Malformed, Unsupported):
            if check_reply(bytes(damaged), MESSAGE).is_trusted([authority.root]):
                assert all(part in damaged for part in protected), position


def test_what_is_not_a_reply_or_a_trust_file(authority):
    reply = authority.stamp(MESSAGE)
    for data in (b"", b"<html>", reply[:-1], reply + b"\x00", bytes(1 << 17), b"\x30\x80" * 30000):
        with pytest.raises(Malformed):
            check_reply(data, MESSAGE)
    with pytest.raises(Malformed):
        load_roots(b"quorum none\n")
