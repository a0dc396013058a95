"""Validate the X.509 certificate chain of a timestamp authority against trusted roots."""

from collections.abc import Sequence
from datetime import datetime

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicKey
from cryptography.x509.oid import ExtendedKeyUsageOID
from cryptography.x509.verification import Criticality, ExtensionPolicy, PolicyBuilder, Store, VerificationError

MIN_RSA_BITS = 2048


def may_timestamp(
    signer: x509.Certificate, helpers: Sequence[x509.Certificate], roots: Sequence[x509.Certificate], time: datetime
) -> bool:
    """Whether `signer` is for timestamps alone and, at `time`, was one of `roots` or chained to one through `helpers`.

    Revocation cannot be checked offline: the caller withdraws trust by dropping a root.
    """
    key = signer.public_key()
    if not roots or (isinstance(key, RSAPublicKey) and key.key_size < MIN_RSA_BITS):
        return False
    # The client verifier is the one that asks for no host name. Its rules for TLS are replaced with RFC 3161's.
    builder = PolicyBuilder().store(Store(list(roots))).time(time)
    verifier = builder.extension_policies(ca_policy=_ISSUER, ee_policy=_SIGNER).build_client_verifier()
    try:
        verifier.verify(signer, list(helpers))
    except VerificationError, ValueError, x509.UnsupportedGeneralNameType:
        return False
    return True


def _require(holds: bool) -> None:
    if not holds:
        raise ValueError("the certificate is not for this use")


def _only_timestamps(_policy: object, _certificate: object, usage: x509.ExtendedKeyUsage) -> None:
    _require(list(usage) == [ExtendedKeyUsageOID.TIME_STAMPING])


def _signs_data(_policy: object, _certificate: object, usage: x509.KeyUsage | None) -> None:
    _require(usage is None or usage.digital_signature or usage.content_commitment)


def _is_issuer(_policy: object, _certificate: object, constraints: x509.BasicConstraints) -> None:
    _require(constraints.ca)


def _signs_certificates(_policy: object, _certificate: object, usage: x509.KeyUsage | None) -> None:
    _require(usage is None or usage.key_cert_sign)


def _allows_timestamps(_policy: object, _certificate: object, usage: x509.ExtendedKeyUsage | None) -> None:
    allowing = {ExtendedKeyUsageOID.TIME_STAMPING, ExtendedKeyUsageOID.ANY_EXTENDED_KEY_USAGE}
    _require(usage is None or not allowing.isdisjoint(usage))


_SIGNER = (
    ExtensionPolicy.permit_all()
    .require_present(x509.ExtendedKeyUsage, Criticality.CRITICAL, _only_timestamps)
    .may_be_present(x509.KeyUsage, Criticality.AGNOSTIC, _signs_data)
)
_ISSUER = (
    ExtensionPolicy.permit_all()
    .require_present(x509.BasicConstraints, Criticality.AGNOSTIC, _is_issuer)
    .may_be_present(x509.KeyUsage, Criticality.AGNOSTIC, _signs_certificates)
    .may_be_present(x509.ExtendedKeyUsage, Criticality.AGNOSTIC, _allows_timestamps)
)
