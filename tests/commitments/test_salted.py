import hashlib
import hmac

import pytest
import rfc8785

from evalledger.commitments.digests import CHUNK
from evalledger.commitments.salted import commitment_to, new_opening
from evalledger.ledger.inputs.file_hashes import list_files
from evalledger.schemas.errors import Malformed
from evalledger.schemas.opening import Opening
from evalledger.schemas.primitives import ListedFile

FILE = ListedFile("labels.csv", "ab" * 32, 12)
OPENING = Opening("07" * 32, [FILE])
CONTEXT = {"role": "truth", "publication": "cd" * 32, "author": "operator"}


def test_the_commitment_is_an_hmac_of_canonical_json():
    files = [{"path": "labels.csv", "sha256": "ab" * 32, "size": 12}]
    message = rfc8785.dumps(CONTEXT | {"domain": "evalledger/commitment/v1", "files": files})
    assert commitment_to(OPENING, **CONTEXT) == hmac.new(b"\x07" * 32, message, "sha256").hexdigest()


def test_a_commitment_binds_its_context_files_and_salt():
    contexts = [CONTEXT, *(CONTEXT | {name: "other"} for name in CONTEXT)]
    files = [ListedFile("other", FILE.sha256, 12), ListedFile(FILE.path, "ef" * 32, 12)]
    files.append(ListedFile(FILE.path, FILE.sha256, 13))
    openings = [OPENING, new_opening([FILE]), new_opening([FILE]), *(Opening(OPENING.salt, [one]) for one in files)]
    commitments = {commitment_to(opening, **context) for opening in openings for context in contexts}
    assert len(commitments) == len(openings) * len(contexts)


@pytest.mark.parametrize("paths", [["b", "a"], ["a", "a"], ["/a"], ["a/../b"], ["./a"], ["a\\b"], ["e\u0301"]])
def test_an_irregular_file_list_opens_nothing(paths):
    with pytest.raises(Malformed):
        commitment_to(Opening(OPENING.salt, [ListedFile(path, FILE.sha256, 1) for path in paths]), **CONTEXT)


def test_files_are_listed_in_order_with_their_hashes(tmp_path):
    contents = {"large": bytes(CHUNK + 1)} | {str(n): b"x" * n for n in range(100)}
    for name, data in contents.items():
        (tmp_path / name).write_bytes(data)
    expected = [
        ListedFile(name, hashlib.sha256(data).hexdigest(), len(data)) for name, data in sorted(contents.items())
    ]
    assert list_files({name: tmp_path / name for name in contents}) == expected
