"""The signature on a timestamp token: CMS SignedData (RFC 5652) with one signer, named by an ESSCertID (RFC 5035)."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from asn1crypto import tsp, x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509 import Certificate, InvalidVersion, load_der_x509_certificate

from evalledger.schemas.errors import Malformed, Unsupported

_HASHES = {"sha256": hashes.SHA256(), "sha384": hashes.SHA384(), "sha512": hashes.SHA512()}
_SCHEMES = ("rsassa_pkcs1v15", "rsassa_pss", "ecdsa", "ed25519")
_SET_TAG = b"\x31"


@contextmanager
def reading_der() -> Iterator[None]:
    """asn1crypto parses on each access, and reports damage with whichever built-in error it runs into."""
    try:
        yield
    except UnsupportedAlgorithm as error:
        raise Unsupported(f"the timestamp cannot be checked: {error}") from error
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError, InvalidVersion) as error:
        raise Malformed("not a well-formed RFC 3161 reply") from error


def digest_with(algorithm: Any, data: bytes) -> bytes:
    """Hash with an ASN.1 DigestAlgorithm. Raises `Unsupported` for one that is weak or unknown."""
    return hashlib.new(_hash(algorithm["algorithm"].native).name, data).digest()


class SignedToken:
    """A token whose signed attributes match its content. The signature is checked by `check_signer`."""

    def __init__(self, token: Any) -> None:
        if token["content_type"].native != "signed_data":
            raise Malformed("the timestamp token is not signed data")
        signed = token["content"]
        if signed["encap_content_info"]["content_type"].native != "tst_info" or len(signed["signer_infos"]) != 1:
            raise Malformed("a timestamp token holds one TSTInfo and has one signer")
        self._signer = signed["signer_infos"][0]
        content = bytes(signed["encap_content_info"]["content"])
        self.info = tsp.TSTInfo.load(content, strict=True)
        self._included = [choice.chosen for choice in signed["certificates"] if choice.name == "certificate"]

        attributes = {attribute["type"].native: attribute["values"] for attribute in self._signer["signed_attrs"]}
        if len(attributes) != len(self._signer["signed_attrs"]):
            raise Malformed("the timestamp repeats a signed attribute")
        if attributes["content_type"].native != ["tst_info"]:
            raise Malformed("the timestamp's signature is for another type of content")
        if attributes["message_digest"].native != [digest_with(self._signer["digest_algorithm"], content)]:
            raise Malformed("the timestamp was changed after it was signed")
        self._certificate_ids = [
            attributes[name][0]["certs"][0]
            for name in ("signing_certificate", "signing_certificate_v2")
            if name in attributes
        ]
        if not self._certificate_ids:
            raise Malformed("the timestamp has no ESSCertID to name its signer's certificate")
        self._scheme = _scheme(self._signer["signature_algorithm"])

    def certificates(self) -> list[Certificate]:
        """The included certificates, in any order. One that cannot be read is of no use to a chain, and no harm."""
        readable = []
        for certificate in self._included:
            with suppress(ValueError, InvalidVersion):
                readable.append(load_der_x509_certificate(certificate.dump()))
        return readable

    def included_signer(self) -> Certificate | None:
        named = [one for one in self._included if self._has_certificate_id(one)]
        named = named or [one for one in self._included if self._has_signer_id(one)]
        return load_der_x509_certificate(named[0].dump()) if named else None

    def check_signer(self, certificate: Certificate) -> None:
        """Raises `Malformed` unless the token names `certificate` and was signed with its key."""
        parsed = x509.Certificate.load(certificate.public_bytes(Encoding.DER))
        if not (self._has_certificate_id(parsed) and self._has_signer_id(parsed)):
            raise Malformed("the timestamp's ESSCertID and signer do not name the same certificate")
        if not self._has_authority_name(parsed):
            raise Malformed("the authority named in the timestamp is not the one that signed it")
        try:
            self._verify(certificate)
        except InvalidSignature as error:
            raise Malformed("the timestamp's signature does not hold") from error

    def _has_certificate_id(self, certificate: Any) -> bool:
        der = certificate.dump()
        # Version 1 is always SHA-1. It only selects a certificate, which must then be trusted in its own right.
        return all(
            one["cert_hash"].native
            == (digest_with(one["hash_algorithm"], der) if isinstance(one, tsp.ESSCertIDv2) else certificate.sha1)
            for one in self._certificate_ids
        )

    def _has_signer_id(self, certificate: Any) -> bool:
        signer_id = self._signer["sid"]
        if signer_id.name == "subject_key_identifier":
            return bool(signer_id.native == certificate.key_identifier)
        issuer, serial = signer_id.chosen["issuer"], signer_id.chosen["serial_number"].native
        return bool(serial == certificate.serial_number and _same_name(issuer, certificate.issuer))

    def _has_authority_name(self, certificate: Any) -> bool:
        name = self.info["tsa"]
        if name.native is None or (name.name == "directory_name" and _same_name(name.chosen, certificate.subject)):
            return True
        return any(
            (name.name, name.native) == (alt.name, alt.native) for alt in certificate.subject_alt_name_value or ()
        )

    def _verify(self, certificate: Certificate) -> None:
        key, algorithm = certificate.public_key(), self._signer["signature_algorithm"]
        signature = self._signer["signature"].native
        message = _SET_TAG + self._signer["signed_attrs"].dump()[1:]
        digest = _hash(self._signer["digest_algorithm"]["algorithm"].native)
        with suppress(ValueError):  # plain `rsaEncryption` names no hash of its own
            digest = _hash(algorithm.hash_algo)
        if self._scheme == "rsassa_pkcs1v15" and isinstance(key, rsa.RSAPublicKey):
            key.verify(signature, message, padding.PKCS1v15(), digest)
        elif self._scheme == "rsassa_pss" and isinstance(key, rsa.RSAPublicKey):
            mask = padding.MGF1(_hash(algorithm["parameters"]["mask_gen_algorithm"]["parameters"]["algorithm"].native))
            key.verify(signature, message, padding.PSS(mask, algorithm["parameters"]["salt_length"].native), digest)
        elif self._scheme == "ecdsa" and isinstance(key, ec.EllipticCurvePublicKey):
            key.verify(signature, message, ec.ECDSA(digest))
        elif self._scheme == "ed25519" and isinstance(key, ed25519.Ed25519PublicKey):
            key.verify(signature, message)
        else:
            raise InvalidSignature


def _same_name(first: Any, second: Any) -> bool:
    return bool(first.native == second.native or first == second)


def _hash(name: str) -> hashes.HashAlgorithm:
    if name not in _HASHES:
        raise Unsupported(f"the timestamp uses the hash {name[:40]}; only SHA-256, SHA-384 and SHA-512 are accepted")
    return _HASHES[name]


def _scheme(algorithm: Any) -> str:
    name = algorithm["algorithm"].native
    with suppress(ValueError):
        if algorithm.signature_algo in _SCHEMES:
            return str(algorithm.signature_algo)
    raise Unsupported(f"the timestamp is signed with {name[:40]}; only RSA, ECDSA and Ed25519 can be checked")
