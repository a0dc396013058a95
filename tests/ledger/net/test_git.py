import os
import subprocess

import pytest

from evalledger.commitments.signing_keys import SigningKey
from evalledger.ledger.net.anchors.git import BRANCH, checkpoint_file, commit_checkpoint
from evalledger.schemas.errors import Refused
from support.trees import Tree

TREE = Tree(3)
FILE = checkpoint_file(TREE.key.verifier.name)


def git(repo, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@invalid"]
    return subprocess.check_output(["git", "-C", repo, *identity, *arguments])


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    git(tmp_path, "init", "-q", "repo")
    return tmp_path / "repo"


def test_the_users_work_is_left_as_it_was(repo):
    git(repo, "commit", "-q", "--allow-empty", "-m", "Begin")
    (repo / "staged").write_text("private")
    git(repo, "add", "staged")
    (repo / ".git/hooks").mkdir(exist_ok=True)
    (repo / ".git/hooks/pre-commit").write_text("#!/bin/sh\nexit 1\n")
    (repo / ".git/hooks/pre-commit").chmod(0o755)
    before = git(repo, "status", "--porcelain=2", "--branch"), (repo / ".git/index").read_bytes()
    commit = commit_checkpoint(repo, TREE.checkpoint(2))
    assert (repo / ".git/index").read_bytes() == before[1]
    assert git(repo, "status", "--porcelain=2", "--branch") == before[0]
    assert git(repo, "ls-tree", "--name-only", commit).decode().split() == [FILE]


@pytest.mark.parametrize("bare", [False, True])
def test_checkpoints_of_several_logs_make_one_history(repo, tmp_path, bare):
    if bare:
        git(tmp_path, "init", "-q", "--bare", repo := tmp_path / "bare")
    other = Tree(1, SigningKey.generate("../é/.git"))
    signed = [TREE.checkpoint(2), other.checkpoint(1), TREE.checkpoint(3)]
    commits = [commit_checkpoint(repo, checkpoint) for checkpoint in signed]
    assert commit_checkpoint(repo, signed[2]) == commits[2]
    assert git(repo, "rev-list", "--reverse", BRANCH).decode().split() == commits
    assert git(repo, "show", f"{BRANCH}:{FILE}") == signed[2]
    assert git(repo, "show", f"{BRANCH}:{checkpoint_file('../é/.git')}") == signed[1]
    git(repo, "fsck", "--strict")


def test_a_hooks_environment_does_not_redirect_the_commit(repo, tmp_path, monkeypatch):
    git(tmp_path, "init", "-q", "hooked")
    with monkeypatch.context() as patch:
        patch.setenv("GIT_DIR", str(tmp_path / "hooked/.git"))
        commit = commit_checkpoint(repo, TREE.checkpoint(1))
    assert git(repo, "rev-parse", BRANCH).decode().strip() == commit


def test_refusals(repo, tmp_path, monkeypatch):
    def refusal(folder):
        with pytest.raises(Refused) as caught:
            commit_checkpoint(folder, TREE.checkpoint(2))
        return str(caught.value)

    (repo / "inner").mkdir()
    assert "inside a repository" in refusal(repo / "inner")
    assert "git failed" in refusal(tmp_path)
    commit_checkpoint(repo, TREE.checkpoint(1))
    git(repo, "switch", "-q", BRANCH)
    assert "checked out" in refusal(repo)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "not installed" in refusal(repo)
