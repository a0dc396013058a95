"""Commit checkpoints to a branch of their own, with git's plumbing.

HEAD, the index and the working tree are never touched, so no commit hook runs and no staged work can ride along.
"""

import os
import re
import subprocess
from pathlib import Path

from evalledger.commitments.checkpoints import parse_checkpoint
from evalledger.commitments.digests import sha256_hex
from evalledger.schemas.errors import Refused

BRANCH = "ledger-checkpoints"

_REF = f"refs/heads/{BRANCH}"
_SECONDS = 60
_DURABLE = ("-c", "core.fsync=committed,reference")
_FALLBACK_IDENTITY = ("-c", "user.name=evalledger", "-c", "user.email=evalledger@invalid")
# Inside a hook these point at the repository that runs the hook, and would override the one that was named.
_LOCATING = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE")


def checkpoint_file(origin: str) -> str:
    """The name of a log's file on the branch. Several logs can share a repository."""
    readable = re.sub(r"[^A-Za-z0-9]+", "-", origin).strip("-")[:64]
    return f"{readable}-{sha256_hex(origin.encode())[:8]}.checkpoint"


def commit_checkpoint(repo: Path, checkpoint: bytes) -> str:
    """Commit to `BRANCH` and return the commit's id, or the branch's tip if that holds the checkpoint already.

    Nothing is pushed. Raises `Refused`.
    """
    origin, size, _ = parse_checkpoint(checkpoint).claimed
    _check_repository(repo)
    parent = _git(repo, "for-each-ref", "--format=%(objectname)", _REF)
    name = checkpoint_file(origin)
    entry = f"100644 blob {_git(repo, 'hash-object', '-w', '--no-filters', '--stdin', data=checkpoint)}\t{name}"
    entries = _git(repo, "ls-tree", parent).split("\n") if parent else []
    if entry in entries:
        return parent
    entries = [line for line in entries if line and line.partition("\t")[2] != name] + [entry]
    tree = _git(repo, "mktree", data=_encode("\n".join(entries) + "\n"))
    message = _encode(f"Record {origin} at {size} entries\n")
    commit = _git(repo, *_identity(repo), "commit-tree", *(("-p", parent) if parent else ()), tree, data=message)
    # Naming the old value makes the update fail, and lose nothing, if the branch has moved since it was read.
    _git(repo, "update-ref", "-m", "ledger anchor", _REF, commit, parent)
    return commit


def _check_repository(repo: Path) -> None:
    if _git(repo, "rev-parse", "--show-prefix"):
        raise Refused("git-failed", f"{repo} is a folder inside a repository", "Name the repository's top folder.")
    if f"branch {_REF}" in _git(repo, "worktree", "list", "--porcelain").split("\n"):
        raise Refused("git-failed", f"the branch {BRANCH} is checked out", "Switch to another branch and try again.")


def _identity(repo: Path) -> tuple[str, ...]:
    try:
        _git(repo, "var", "GIT_AUTHOR_IDENT")
        _git(repo, "var", "GIT_COMMITTER_IDENT")
    except Refused:
        return _FALLBACK_IDENTITY
    return ()


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _git(repo: Path, *arguments: str, data: bytes = b"") -> str:
    environment = {name: value for name, value in os.environ.items() if name not in _LOCATING}
    environment["GIT_NO_LAZY_FETCH"] = "1"
    command = ["git", "-C", str(repo.absolute()), *_DURABLE, *arguments]
    try:
        done = subprocess.run(command, input=data, capture_output=True, env=environment, timeout=_SECONDS)
    except FileNotFoundError as error:
        raise Refused("git-missing", "git is not installed", "Install git, or anchor another way.") from error
    except subprocess.TimeoutExpired as error:
        raise Refused("timed-out", f"git did not finish within {_SECONDS} seconds", "Try again.") from error
    if done.returncode:
        message = f"git failed in {repo}: {done.stderr.decode(errors='replace').strip()[:500]}"
        raise Refused("git-failed", message, "Name a repository that you can write to, and try again.")
    return done.stdout.decode(errors="surrogateescape").strip()
