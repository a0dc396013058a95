"""The quick share of tests/thorough/portability.py."""

import subprocess
import sys
from pathlib import Path

from thorough.portability import ROOT, without_simd


def test_the_golden_verdicts_hold_without_simd():
    test = f"{Path(__file__).with_name('test_golden.py')}::test_each_gives_its_recorded_verdict"
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", test]
    done = subprocess.run(command, cwd=ROOT, env=without_simd(sys.executable), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
