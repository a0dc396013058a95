"""RFC 3161 timestamps: build a request, check a reply, and decide whether its authority is trusted."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from asn1crypto import cms, core, tsp
from cryptography.x509 import Certificate, InvalidVersion, load_pem_x509_certificates

from evalledger.commitments.certificates import may_timestamp
from evalledger.commitments.cms import SignedToken, digest_with, reading_der
from evalledger.schemas.errors import Malformed, Unsupported

MAX_REPLY_BYTES = 1 << 16
# A token without an accuracy leaves it to the authority's policy, which an offline audit cannot read.
UNSTATED_ACCURACY = timedelta(seconds=60)

_GEN_TIME = re.compile(rb"\d{14}(\.\d+)?Z")


class _Reply(core.Sequence):  # type: ignore[misc]
    """asn1crypto's own TimeStampResp demands a token, and so cannot read a refusal."""

    _fields = [("status", tsp.PKIStatusInfo), ("token", cms.ContentInfo, {"optional": True})]  # noqa: RUF012


@dataclass(frozen=True)
class Timestamp:
    """A claim that a message existed by a moment between `earliest` and `latest`. Check `is_trusted` first."""

    time: datetime
    earliest: datetime
    latest: datetime
    authority: str
    _token: SignedToken = field(repr=False, compare=False)
    _signer: Certificate | None = field(repr=False, compare=False)

    def is_trusted(self, roots: Sequence[Certificate]) -> bool:
        """Whether the signer is a timestamp authority that is one of `roots`, or chained to one at the token's time.

        Every certificate in `roots` is trusted as it stands, be it a root, an intermediate or the authority's own.
        A token that carries no certificate needs the authority's own among them.
        """
        return any(self._is_trusted_as(signer, roots) for signer in ([self._signer] if self._signer else roots))

    def _is_trusted_as(self, signer: Certificate, roots: Sequence[Certificate]) -> bool:
        try:
            with reading_der():
                self._token.check_signer(signer)
                return may_timestamp(signer, self._token.certificates(), roots, self.time)
        except Malformed, Unsupported:
            return False


def timestamp_request(message: bytes, nonce: int | None) -> bytes:
    """A DER request over the SHA-256 of `message`, which asks for the authority's certificate."""
    imprint = {"hash_algorithm": {"algorithm": "sha256"}, "hashed_message": hashlib.sha256(message).digest()}
    request = tsp.TimeStampReq({"version": "v1", "message_imprint": imprint, "nonce": nonce, "cert_req": True})
    return bytes(request.dump())


def check_reply(reply: bytes, message: bytes, *, nonce: int | None = None) -> Timestamp:
    """Raises `Malformed` unless `reply` grants a sound token over `message`, `Unsupported` for an unknown algorithm."""
    if len(reply) > MAX_REPLY_BYTES:
        raise Malformed(f"a timestamp reply holds at most {MAX_REPLY_BYTES} bytes")
    with reading_der():
        parsed = _Reply.load(reply, strict=True)
        _check_status(parsed["status"])
        token = SignedToken(parsed["token"])
        _check_info(token.info, message, nonce)
        if signer := token.included_signer():
            token.check_signer(signer)
        time, accuracy = token.info["gen_time"].native.astimezone(UTC), _accuracy(token.info["accuracy"].native or {})
        authority = signer.subject.rfc4514_string() if signer else "an authority whose certificate is not included"
        return Timestamp(time, time - accuracy, time + accuracy, authority, token, signer)


def load_roots(pem: bytes) -> list[Certificate]:
    """Raises `Malformed` unless `pem` holds at least one certificate, and all can be read."""
    try:
        return load_pem_x509_certificates(pem)
    except (ValueError, InvalidVersion) as error:
        raise Malformed("not a file of PEM certificates") from error


def _check_status(status: Any) -> None:
    if status["status"].native not in ("granted", "granted_with_mods"):
        reasons = [status["status"].native, *sorted(map(str, status["fail_info"].native or ()))]
        reasons += status["status_string"].native or ()
        raise Malformed(f"the authority granted no timestamp: {', '.join(map(str, reasons))[:200]!r}")


def _check_info(info: Any, message: bytes, nonce: int | None) -> None:
    if info["version"].native != "v1" or not _GEN_TIME.fullmatch(info["gen_time"].contents):
        raise Malformed("the timestamp is not of version 1 with a time in UTC")
    imprint = info["message_imprint"]
    if imprint["hashed_message"].native != digest_with(imprint["hash_algorithm"], message):
        raise Malformed("the timestamp is for other data")
    if nonce is not None and info["nonce"].native != nonce:
        raise Malformed("the timestamp answers another request: its nonce differs")
    if any(extension["critical"].native for extension in info["extensions"]):
        raise Unsupported("the timestamp has a critical extension")


def _accuracy(parts: dict[str, int | None]) -> timedelta:
    seconds, millis, micros = (parts.get(name) or 0 for name in ("seconds", "millis", "micros"))
    if min(seconds, millis, micros) < 0:
        raise Malformed("the timestamp's accuracy is negative")
    # No clock is exact, so a stated zero says as little as no statement.
    return timedelta(seconds=seconds, milliseconds=millis, microseconds=micros) or UNSTATED_ACCURACY
