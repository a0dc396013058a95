"""What an author signs for the server alone. The messages that go on record are in `verify.record`."""

from evalledger.commitments.canonical import canonical_json_without_floats


def late_message(*, publication: str, commitment: str) -> bytes:
    """The author accepts that this submission may be recorded as late."""
    return _about_commitment("late", publication, commitment)


def opening_message(*, publication: str, commitment: str) -> bytes:
    """The author is about to upload what this commitment hides."""
    return _about_commitment("opening", publication, commitment)


def _about_commitment(purpose: str, publication: str, commitment: str) -> bytes:
    domain = f"evalledger/{purpose}/v1"
    return canonical_json_without_floats({"commitment": commitment, "domain": domain, "publication": publication})
