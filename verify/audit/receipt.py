"""The audit of a receipt on its own: one entry is in a log that a trusted key signed."""

import msgspec

from evalledger.commitments import merkle
from evalledger.commitments.checkpoints import parse_checkpoint
from evalledger.commitments.digests import sha256_hex
from evalledger.commitments.receipts import Receipt
from evalledger.schemas.errors import Malformed, Refused
from evalledger.verify.audit.findings import Findings
from evalledger.verify.audit.trust import Trust
from evalledger.verify.audit.verdict import Verdict
from evalledger.verify.record import decode_body, decode_header


def receipt_extra(header: bytes, body: bytes) -> bytes:
    """A receipt carries its entry in its `extra` field, which the proof then authenticates."""
    return header + b"\n" + body


def audit_receipt(receipt: Receipt, trust: Trust) -> Verdict:
    findings = Findings()
    verdict = Verdict("fail", [])
    with findings.catching("receipt-malformed", receipt.index):
        claimed, note = parse_checkpoint(receipt.checkpoint)
        keys = [key for key in trust.keys or trust.policy_keys if key.name == claimed.origin]
        if signer := next(filter(note.is_signed_by, keys), None):
            verdict.key, verdict.trusted_by = str(signer), "key" if trust.keys else "policy"
        elif trust.keys or any(map(note.lines_of, keys)):
            findings.fail("key-mismatch", "the receipt's checkpoint is not signed by the key given")
        else:
            findings.incomplete("key-untrusted", "no trusted key: pass the ledger's public key with --key")
        if trust.since:
            findings.incomplete("since-unchecked", "--since needs a bundle or a ledger to be checked against")
        header_bytes, _, body_bytes = (receipt.extra or b"").partition(b"\n")
        leaf = merkle.leaf_hash(header_bytes)
        if not merkle.proves_inclusion(receipt.proof, leaf, receipt.index, claimed.size, claimed.root):
            raise Refused("receipt-mismatch", "the proof does not lead from the receipt's entry to its checkpoint")
        header = decode_header(header_bytes)
        if header.index != receipt.index or header.body != sha256_hex(body_bytes):
            raise Malformed("the receipt's index or body is not its header's")
        body = decode_body(header.kind, body_bytes)
        if findings.status != "fail":
            verdict.checkpoint, verdict.receipt = claimed, msgspec.to_builtins({"header": header, "body": body})
    verdict.status, verdict.findings = findings.status, findings.as_list()
    return verdict
