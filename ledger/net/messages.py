"""What an author signs for the server alone. The messages that go on record are in `verify.record`."""

from evalledger.commitments.canonical import canonical_json_without_floats
from evalledger.schemas.errors import Refused


def late_message(*, publication: str, commitment: str) -> bytes:
    """The author accepts that this submission may be recorded as late."""
    return _about_commitment("late", publication, commitment)


def opening_message(*, publication: str, commitment: str) -> bytes:
    """The author is about to upload what this commitment hides."""
    return _about_commitment("opening", publication, commitment)


def _about_commitment(purpose: str, publication: str, commitment: str) -> bytes:
    domain = f"evalledger/{purpose}/v1"
    return canonical_json_without_floats({"commitment": commitment, "domain": domain, "publication": publication})


def for_participant(refusal: Refused) -> Refused:
    """The rules word their remedies for the operator. A participant gets one that they can act on."""
    if refusal.code == "truth-not-sealed":
        remedy = "Submissions open once the organiser has sealed it. Try again then."
        return Refused(refusal.code, "the truth is not sealed yet", remedy)
    return refusal
