"""A seeded share of each long run in `thorough/`."""

import subprocess
import sys
from pathlib import Path

import pytest
from thorough import damage, floods, fuzz, machine


@pytest.fixture(scope="module")
def damaged(tmp_path_factory):
    return damage.Damage(tmp_path_factory.mktemp("damage"))


@pytest.fixture(scope="module")
def targets():
    return fuzz.targets()


@pytest.mark.parametrize(
    ("kind", "share"), [("zip", 0.003), ("members", 0.004), ("resigned", 0.004), ("cells", 0.08), ("pages", 0.003)]
)
def test_damage_never_passes_as_something_else(damaged, kind, share):
    counts, wrong = damage.run(damaged, kind, share)
    assert wrong == []
    assert counts["fail"] > 20


@pytest.mark.parametrize("name", fuzz.NAMES)
def test_mangled_input_raises_only_our_own_errors(targets, name):
    fuzz.run_unguided(*targets[name], count=40 if name in ("bundles", "forgeries") else 500)


def test_life_cycles_agree_with_the_model():
    machine.run(examples=8)


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits on a process")
@pytest.mark.parametrize("name", ["statement", "report", "garbage-headers", "one-file-listed-often", "cosignatures"])
def test_a_flood_is_answered_within_the_caps(name):
    build, expected = floods.FLOODS[name]
    assert floods.audit_capped(build(), witnessed=name == "cosignatures")[0] == expected


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_removing_a_rule_fails_a_test():
    chosen = ["--only=verify/lifecycle/*.py", "--tests=verify/lifecycle", "--share=0.2"]
    done = subprocess.run(
        [sys.executable, "-m", "thorough.mutation", *chosen],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(done.stdout.split()[0]) >= 5
