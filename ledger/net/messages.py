"""Messages that an author signs for the server alone. Those that go on record are in `verify.record`."""

from evalledger.commitments.canonical import canonical_json_without_floats
from evalledger.schemas.errors import Refused


def late_message(*, publication: str, commitment: str) -> bytes:
    """The message by which an author accepts that a submission may be recorded as late."""
    return _about_commitment("late", publication, commitment)


def opening_message(*, publication: str, commitment: str) -> bytes:
    """The message by which an author announces the upload of what a commitment hides."""
    return _about_commitment("opening", publication, commitment)


def _about_commitment(purpose: str, publication: str, commitment: str) -> bytes:
    domain = f"evalledger/{purpose}/v1"
    return canonical_json_without_floats({"commitment": commitment, "domain": domain, "publication": publication})


def for_participant(refusal: Refused) -> Refused:
    """Reword a refusal, whose remedy is for the operator, so that a participant can act on it."""
    if refusal.code == "truth-not-sealed":
        remedy = "Submissions open once the organiser has sealed it. Try again then."
        return Refused(refusal.code, "the truth is not sealed yet", remedy)
    return refusal
