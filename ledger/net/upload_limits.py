"""Size limits of an upload's parts. The client checks too, so that it never commits what it could not open."""

from evalledger.schemas.opening import Opening
from evalledger.schemas.primitives import ListedFile
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.record.artifacts import DATA
from evalledger.verify.tasks.registry import task_of

MAX_FILES = 20_000
MAX_OPENING_BYTES = 8 << 20
MAX_DOCUMENT_BYTES = 1 << 20


def oversize(opening: Opening, rules: Rules) -> str | None:
    """What is too large, if anything is."""
    if len(opening.files) > MAX_FILES:
        return f"a submission has at most {MAX_FILES:,} files"
    for file in opening.files:
        if file.size > (limit := _largest(file, rules)):
            return f"{file.path} is larger than the {limit:,} bytes that it can have"
    return None


def _largest(file: ListedFile, rules: Rules) -> int:
    """The size limit of one file. The server reads documents and a table's arrays into memory, and streams the rest."""
    if not file.path.startswith(DATA):
        return MAX_DOCUMENT_BYTES
    return task_of(rules).largest_file(rules) or file.size
