"""Create and read a participant's identity, which is their private key."""

import os
from pathlib import Path

from evalledger.commitments.signing_keys import SigningKey
from evalledger.ledger.store.keyring import AskPassphrase, new_key, read_key, write_key
from evalledger.ledger.system.files import PathLike, make_folder, place, staging
from evalledger.schemas.errors import BadInput, Malformed, Problem

IDENTITY = "LEDGER_IDENTITY"


def identity_path(home: Path, named: PathLike | None = None) -> Path:
    return Path(named or os.environ.get(IDENTITY) or home / "identity.key")


def create_identity(path: Path, name: str, passphrase: str | None = None) -> SigningKey:
    key = new_key(name)
    if os.path.lexists(path):
        remedy = "For a second identity, name a new file with --identity."
        raise BadInput(Problem("already exists, and is never overwritten", str(path), remedy=remedy))
    make_folder(folder := path.absolute().parent, 0o700)
    with staging(folder, 0o700, folder=True) as staged:
        write_key(staged / "key", key, passphrase)
        place(staged / "key", path)
    return key


def read_identity(path: Path, ask: AskPassphrase) -> SigningKey:
    if not path.is_file():
        raise BadInput(Problem("there is no identity here", str(path), remedy="Run: ledger keygen"))
    try:
        return read_key(path, ask)[0]
    except Malformed as error:
        raise BadInput(Problem(str(error), str(path), remedy="Give the file that `ledger keygen` wrote.")) from error
