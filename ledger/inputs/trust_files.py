"""Reading what an auditor says they trust: keys, roots, policies, earlier checkpoints and their own pins."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from evalledger.commitments.checkpoints import parse_checkpoint
from evalledger.commitments.keys import VerifierKey, parse_vkey
from evalledger.commitments.policy import parse_policy
from evalledger.commitments.receipts import Receipt, is_receipt, parse_receipt
from evalledger.ledger.store.pins import pin_path, read_pin, state_folder
from evalledger.ledger.system.files import PathLike
from evalledger.schemas.errors import BadInput, Malformed, Problem
from evalledger.verify.audit.trust import Pin, Trust
lazy from evalledger.commitments.timestamps import load_roots

MAX_FILE_BYTES = 64 << 20


def load_trust(
    *,
    key: PathLike | None = None,
    trust: Iterable[PathLike] = (),
    since: Iterable[PathLike | bytes] = (),
    home: PathLike | None = None,
) -> Trust:
    """Raises `BadInput` for anything that is not what it is given as."""
    roots, policies = [], []
    for path in trust:
        with _blaming(path, "Give PEM certificates or a tlog-policy."):
            data = read_small(path)
            if b"-----BEGIN" in data:
                roots += load_roots(data)
            else:
                policies.append(parse_policy(as_plain_text(data)))

    @cache
    def pin_for(first_key: VerifierKey) -> Pin | None:
        pinned = read_pin(pin_path(Path(home) if home else state_folder(), first_key))
        return Pin(*pinned) if pinned else None

    seen = [_earlier(each) for given in since for each in ([given] if isinstance(given, bytes) else since_files(given))]
    return Trust([] if key is None else load_keys(key), roots, policies, seen, pin_for)


def since_files(given: PathLike) -> list[Path]:
    """A folder stands for every file in it and below it, but for hidden ones. An empty one would check nothing."""
    path = Path(given)
    if files := sorted(_visible_files(path)) if path.is_dir() else [path]:
        return files
    raise BadInput(Problem("holds no checkpoint or receipt", str(path)))


def load_keys(key: PathLike) -> list[VerifierKey]:
    """A vkey, or a file with one on each line."""
    is_file = os.path.isfile(key) or not isinstance(key, str)
    with _blaming(key if is_file else "--key", "Give the line that `ledger key` prints, or a file that holds it."):
        lines = (as_plain_text(read_small(key)).decode() if is_file else str(key)).split()
        if any(line.startswith("PRIVATE+KEY") for line in lines):
            raise Malformed("this is a private key")
        return [parse_vkey(line) for line in lines or [""]]


def read_small(path: PathLike) -> bytes:
    with open(path, "rb") as stream:
        data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise Malformed(f"the file is larger than {MAX_FILE_BYTES >> 20} MiB")
    return data


def _visible_files(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if not path.name.startswith("."):
            yield from _visible_files(path) if path.is_dir() and not path.is_symlink() else [path]


def _earlier(source: PathLike | bytes) -> bytes | Receipt:
    with _blaming("--since" if isinstance(source, bytes) else source, "Give a signed checkpoint or a receipt."):
        data = source if isinstance(source, bytes) else as_plain_text(read_small(source))
        if is_receipt(data):
            return parse_receipt(data)
        parse_checkpoint(data)
        return data


def as_plain_text(data: bytes) -> bytes:
    """These files pass through shells and editors, which add byte-order marks and carriage returns."""
    return data.decode(json.detect_encoding(data), errors="replace").replace("\r\n", "\n").encode()


@contextmanager
def _blaming(source: PathLike, remedy: str) -> Iterator[None]:
    try:
        yield
    except Malformed as error:
        raise BadInput(Problem(str(error), str(source), remedy=remedy)) from error
