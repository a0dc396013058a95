"""Salted commitments to lists of files.

Hiding: without the 32-byte salt, HMAC-SHA256 gives nothing away, however few the possible contents are.
Binding: the salt has one length only, so a second opening would be a collision of SHA-256.
The role, publication and author are inside the message, so a commitment copied to another use cannot be opened.
"""

import hmac
import os
from collections.abc import Iterable

from evalledger.commitments.canonical import canonical_json_without_floats
from evalledger.commitments.digests import check_file_list
from evalledger.schemas.opening import Opening
from evalledger.schemas.primitives import ListedFile

DOMAIN = "evalledger/commitment/v1"
SALT_BYTES = 32


def new_opening(files: Iterable[ListedFile]) -> Opening:
    return Opening(salt=os.urandom(SALT_BYTES).hex(), files=sorted(files, key=lambda file: file.path))


def commitment_to(opening: Opening, *, role: str, publication: str, author: str) -> str:
    """The commitment that `opening` opens in this context. Raises `Malformed` for an irregular file list."""
    check_file_list(opening.files)
    message = {"author": author, "domain": DOMAIN, "files": opening.files, "publication": publication, "role": role}
    return hmac.digest(bytes.fromhex(opening.salt), canonical_json_without_floats(message), "sha256").hex()
