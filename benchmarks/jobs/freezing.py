"""Hash a folder and sign the list. Imports and key generation are outside the clock, and the files are cached."""

import base64
import hashlib
import json
import os
import tempfile
import time
from pathlib import Path


def prepare_small(folder: Path) -> None:
    for n in range(50_000):
        path = folder / "data" / f"{n // 500:03}" / f"{n:05}.bin"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.urandom(20_000))


def prepare_huge(folder: Path) -> None:
    (folder / "data").mkdir()
    for n in range(4):
        with open(folder / "data" / f"{n}.bin", "wb") as stream:
            stream.writelines(os.urandom(1 << 20) for _ in range(512))


def ours_small(folder: Path) -> dict:
    import evalledger.ledger.inputs.drafts  # noqa: F401
    from evalledger.ledger import Ledger

    with tempfile.TemporaryDirectory() as scratch, Ledger.init(scratch) as ledger:
        start = time.perf_counter()
        ledger.publish({"id": "b", "task": "none"}, freeze=[folder / "data"])
        seconds = time.perf_counter() - start
        with ledger.store.public.artifact(ledger.store.state("b").rules.frozen.sha256) as listing:
            return {"hashes": _fingerprint(file["sha256"] for file in json.load(listing)), "seconds": seconds}


def peer_small(folder: Path) -> dict:
    from cryptography.hazmat.primitives import serialization
    from cryptography.hazmat.primitives.asymmetric import ec
    from model_signing import signing

    with tempfile.TemporaryDirectory() as scratch:
        key, signature = Path(scratch, "key.pem"), Path(scratch, "model.sig")
        form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        key.write_bytes(ec.generate_private_key(ec.SECP256R1()).private_bytes(*form))
        signer = signing.Config().use_elliptic_key_signer(private_key=key)
        start = time.perf_counter()
        signer.sign(folder / "data", signature)
        seconds = time.perf_counter() - start
        statement = json.loads(base64.b64decode(json.loads(signature.read_bytes())["dsseEnvelope"]["payload"]))
    return {"hashes": _fingerprint(file["digest"] for file in statement["predicate"]["resources"]), "seconds": seconds}


ours_large, peer_large = ours_small, peer_small


def _fingerprint(hashes) -> str:
    return hashlib.sha256("".join(sorted(hashes)).encode()).hexdigest()
