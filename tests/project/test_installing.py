"""The package works where users get it: from a wheel and from a git URL, away from the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from support.shared import REPOSITORY

PACKAGES = ("commitments", "ledger", "schemas", "verify")

pytestmark = pytest.mark.skipif(not (shutil.which("uv") and shutil.which("git")), reason="needs uv and git")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """A copy of what is needed to build, so that no stale build folder can stand in for a missing package."""
    copy = tmp_path / "source"
    for package in PACKAGES:
        shutil.copytree(REPOSITORY / package, copy / package, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, copy)
    return copy


def install_and_run_the_demo(requirement, folder):
    run("uv", "venv", "--python", sys.executable, folder / "venv")
    run("uv", "pip", "install", "--python", folder / "venv", requirement)
    (folder / "work").mkdir()
    # A user's own modules with our folders' names must not shadow ours.
    for package in PACKAGES:
        (folder / "work" / f"{package}.py").write_text("raise SystemExit('shadowed')")
    command = folder / "venv" / ("Scripts" if os.name == "nt" else "bin") / "ledger"
    options = {"cwd": folder / "work", "env": os.environ | {"PYTHONPATH": str(folder / "work")}}
    assert "the forgery was caught" in run(command, "demo", **options)
    assert "serve" in run(command, "--help", **options)


def test_the_wheel_holds_the_source_tree_and_runs(source, tmp_path):
    expected = {
        f"evalledger/{path.relative_to(source).as_posix()}"
        for package in PACKAGES
        for path in (source / package).rglob("*")
        if path.is_file()
    }
    run("uv", "build", "--wheel", "--out-dir", tmp_path / "dist", source)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == expected
    install_and_run_the_demo(wheel, tmp_path)


def test_an_install_from_a_git_url_runs(source, tmp_path):
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Source"]):
        run(*git, *arguments)
    install_and_run_the_demo(f"evalledger @ git+{source.as_uri()}", tmp_path)
