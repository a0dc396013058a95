"""A timestamp authority for tests. Tokens come from `openssl ts`, and are re-signed only where it will not misbehave.

authority = Authority(tmp_path / "tsa", key="rsa", chain=True)
with authority.serve() as url: ...     # trust `authority.root_file`
authority.stamp(message)               # or `authority.reply(request)`
authority.time = some_datetime         # dates the tokens that follow
"""

import hashlib
import shutil
import subprocess
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import pytest
from asn1crypto import core, tsp
from asn1crypto import x509 as asn1_x509
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID as Usage

from evalledger.commitments.timestamps import timestamp_request
from support.loopback import loopback

ALWAYS = (datetime(2000, 1, 1, tzinfo=UTC), datetime(2100, 1, 1, tzinfo=UTC))
ISSUER = [(x509.BasicConstraints(ca=True, path_length=None), True)]
USAGES = {
    "timestamping": [(x509.ExtendedKeyUsage([Usage.TIME_STAMPING]), True)],
    "not-critical": [(x509.ExtendedKeyUsage([Usage.TIME_STAMPING]), False)],
    "shared": [(x509.ExtendedKeyUsage([Usage.TIME_STAMPING, Usage.CODE_SIGNING]), True)],
    "wrong": [(x509.ExtendedKeyUsage([Usage.CLIENT_AUTH]), True)],
    "absent": [],
}


def openssl(*arguments, folder=None):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    done = subprocess.run(["openssl", *map(str, arguments)], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def pem(*certificates):
    return b"".join(certificate.public_bytes(Encoding.PEM) for certificate in certificates)


def _new_key(kind):
    if kind == "ec":
        return ec.generate_private_key(ec.SECP256R1())
    return rsa.generate_private_key(65537, {"rsa": 2048, "rsa-1024": 1024}[kind])


def _name(text):
    return x509.Name.from_rfc4514_string(f"CN={text}")


def _certify(name, key, issuer_name, issuer_key, extensions, valid=ALWAYS, serial=None):
    serial = serial or x509.random_serial_number()
    builder = x509.CertificateBuilder(_name(issuer_name), _name(name), key.public_key(), serial, *valid)
    for extension, critical in extensions:
        builder = builder.add_extension(extension, critical)
    return builder.sign(issuer_key, hashes.SHA256())


class Authority:
    """`key` is "ec" or "rsa". With `chain`, an intermediate issues the signer and tokens carry the whole chain.

    `usage` is a key of `USAGES`, `accuracy` is in OpenSSL's notation or None, and `valid` is the signer's lifetime.
    `settings` are further lines for OpenSSL's `tsa` section.
    """

    def __init__(
        self,
        folder,
        *,
        key="ec",
        chain=False,
        usage="timestamping",
        accuracy="secs:1",
        time=None,
        valid=ALWAYS,
        intermediate_extensions=ISSUER,
        **settings,
    ):
        self.folder, self.time, self.requests = Path(folder), time, []
        self.folder.mkdir(parents=True, exist_ok=True)
        self.key, root_key = _new_key(key), _new_key("ec" if key == "ec" else "rsa")
        issuer = ("Test root", root_key)
        self.root, self.intermediate = _certify(*issuer, *issuer, ISSUER), None
        if chain:
            issuer = ("Test intermediate", _new_key("ec"))
            self.intermediate = _certify(*issuer, "Test root", root_key, intermediate_extensions)
        # OpenSSL signs only under a proper certificate, so an improper twin takes its place afterwards.
        self._proper = self.certificate = _certify("Test TSA", self.key, *issuer, USAGES["timestamping"], valid)
        if usage != "timestamping":
            self.certificate = _certify("Test TSA", self.key, *issuer, USAGES[usage], valid, self._proper.serial_number)

        self.root_file = self.folder / "root.pem"
        self.root_file.write_bytes(pem(self.root))
        (self.folder / "tsa.pem").write_bytes(pem(self._proper))
        (self.folder / "tsa.key").write_bytes(self.key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
        if chain:
            (self.folder / "chain.pem").write_bytes(pem(self.root, self.intermediate))
        settings = {
            "serial": "serial",
            "signer_cert": "tsa.pem",
            "signer_key": "tsa.key",
            "certs": "chain.pem" if chain else None,
            "signer_digest": "sha256",
            "default_policy": "1.2.3.4.1",
            "digests": "sha1, sha256, sha384, sha512",
            "ess_cert_id_alg": "sha256",
            "accuracy": accuracy,
        } | settings
        lines = [f"{name} = {value}\n" for name, value in settings.items() if value is not None]
        (self.folder / "tsa.cnf").write_text("[tsa]\ndefault_tsa = test\n[test]\n" + "".join(lines))

    def reply(self, request):
        self.requests.append(request)
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            query = Path(scratch, "request.tsq").absolute()
            query.write_bytes(request)
            reply = openssl("ts", "-reply", "-config", "tsa.cnf", "-queryfile", query, folder=self.folder)
        if self.certificate is not self._proper:
            reply = self.resigned(reply, certificate=self.certificate)
        return self.resigned(reply, gen_time=self.time.astimezone(UTC)) if self.time else reply

    def stamp(self, message, nonce=None):
        return self.reply(timestamp_request(message, nonce))

    def serve(self):
        return loopback(lambda _, body: (200, {"Content-Type": "application/timestamp-reply"}, self.reply(body)))

    def resigned(self, reply, *, certificate=None, edit=None, pss=False, **fields):
        """`reply` with other TSTInfo `fields` or another `certificate`, signed again after `edit(signed_data)`."""
        response = tsp.TimeStampResp.load(reply)
        signed = response["time_stamp_token"]["content"]
        signer = signed["signer_infos"][0]
        info = tsp.TSTInfo.load(bytes(signed["encap_content_info"]["content"]))
        for name, value in fields.items():
            info[name] = value
        signed["encap_content_info"]["content"] = core.ParsableOctetString(info.dump())
        values = {attribute["type"].native: attribute["values"] for attribute in signer["signed_attrs"]}
        values["message_digest"] = [hashlib.sha256(info.dump()).digest()]
        if certificate:
            values["signing_certificate_v2"] = [{"certs": [{"cert_hash": certificate.fingerprint(hashes.SHA256())}]}]
            others = [one for one in signed["certificates"] if one.chosen.serial_number != certificate.serial_number]
            signed["certificates"] = [asn1_x509.Certificate.load(certificate.public_bytes(Encoding.DER)), *others]
        signer["signed_attrs"] = [{"type": name, "values": value} for name, value in values.items()]
        if edit:
            edit(signed)
        scheme = [ec.ECDSA(hashes.SHA256())]
        if isinstance(self.key, rsa.RSAPrivateKey):
            scheme = [padding.PSS(padding.MGF1(hashes.SHA256()), 32) if pss else padding.PKCS1v15(), hashes.SHA256()]
        if pss:
            sha256 = {"algorithm": "sha256"}
            mask = {"algorithm": "mgf1", "parameters": sha256}
            parameters = {"hash_algorithm": sha256, "mask_gen_algorithm": mask, "salt_length": 32}
            signer["signature_algorithm"] = {"algorithm": "rsassa_pss", "parameters": parameters}
        signer["signature"] = self.key.sign(b"\x31" + signer["signed_attrs"].dump()[1:], *scheme)
        return response.dump()
