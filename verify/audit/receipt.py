"""Audit a receipt on its own: check that one entry is in a log that a trusted key signed."""

import msgspec

from evalledger.commitments.checkpoints import parse_checkpoint
from evalledger.commitments.receipts import Receipt
from evalledger.verify.audit.findings import Findings
from evalledger.verify.audit.trust import Trust, proven_entry
from evalledger.verify.audit.verdict import Verdict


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
        if not all(policy.quorum_time(note) for policy in trust.policies if policy.has_quorum_rule):
            message = (
                "no quorum of your policy's witnesses cosigned the receipt's checkpoint, so another history may exist; "
                "ask for a receipt made after an anchor, or pass this one as --since with a bundle"
            )
            findings.incomplete("quorum-unmet", message, receipt.index)
        if trust.since:
            findings.incomplete("since-unchecked", "--since needs a bundle or a ledger to be checked against")
        header, body = proven_entry(receipt, claimed)
        if findings.status != "fail":
            verdict.checkpoint, verdict.receipt = claimed, msgspec.to_builtins({"header": header, "body": body})
    verdict.status, verdict.findings = findings.status, findings.as_list()
    return verdict
