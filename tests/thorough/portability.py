"""Bundles made with the locked libraries must pass with the newest, and the reverse. Needs uv.

    python -m thorough.portability [--newest PYTHON] [--work DIR]

It installs a copy of the tree outside the checkout with the newest release of every library, beside the locked
environment that runs it, and uses each with NumPy's SIMD paths on and off. Each of those four makes a bundle for every
task and metric, audits the bundles of all four, and runs the golden tests.
"""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
SIMD_PATHS = "import numpy._core._multiarray_umath as m; print(*filter(m.__cpu_features__.get, m.__cpu_dispatch__))"
SCALE, SAMPLES = 40, 200


def output_of(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout.strip()


def without_simd(python):
    """Variables under which `python` uses none of the paths that NumPy chooses by processor, nor OpenBLAS's."""
    variables = {name: value for name, value in os.environ.items() if name != "NPY_DISABLE_CPU_FEATURES"}
    variables["NPY_DISABLE_CPU_FEATURES"] = output_of(python, "-c", SIMD_PATHS, env=variables)
    if platform.machine() in ("x86_64", "AMD64"):
        variables["OPENBLAS_CORETYPE"] = "Nehalem"
    assert not output_of(python, "-c", SIMD_PATHS, env=variables), "NumPy kept its SIMD paths on"
    return variables


def make_bundles(folder):
    from golden import tasks

    scenarios = dict(tasks.scenarios(SCALE))
    for name, (manifest, truth, predictions, _) in list(scenarios.items()):
        if name.startswith(("classification", "regression")):
            groups = {"patient": [f"p{row // 7}" for row in range(len(truth["id"]))]}
            options = {"group_by": "patient", "comparison": "paired"}
            options |= {"review": {"repeats": 50}} if "label" in truth else {}
            scenarios[f"grouped-{name}"] = tasks.Scenario(manifest | options, truth | groups, predictions)
    folder.mkdir()
    for name, scenario in scenarios.items():
        with tempfile.TemporaryDirectory() as work:
            key = tasks.export(name, scenario, Path(work), folder / f"{name}.zip", samples=SAMPLES)
        (folder / f"{name}.vkey").write_text(key)


def audit_bundles(folder):
    from evalledger.ledger import verify

    verdicts = {path: verify(path, key=path.with_suffix(".vkey")) for path in sorted(folder.glob("*/*.zip"))}
    failed = {path: verdict for path, verdict in verdicts.items() if verdict.status != "pass"}
    for path, verdict in failed.items():
        print(f"  {path.parent.name}/{path.name}: {verdict.status}: {verdict.findings[:3]}")
    print(f"  {len(verdicts) - len(failed)} of {len(verdicts)} bundles pass")
    sys.exit(bool(failed) or not verdicts)


def copy_tree(tree):
    for name in output_of("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, tree / name)


def install_newest(tree, folder, interpreter):
    output_of("uv", "venv", "--quiet", "--python", interpreter, folder)
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    output_of("uv", "pip", "install", "--quiet", "--python", python, f"{tree}[all]", "pytest", "hypothesis")
    versions = output_of("uv", "pip", "freeze", "--quiet", "--python", python)
    print(f"newest: {output_of(python, '--version')};", *versions.split(), flush=True)
    return python


def compare(work, newest):
    tree, bundles = work / "tree", work / "bundles"
    copy_tree(tree)
    bundles.mkdir()
    pythons = {"locked": sys.executable, "newest": install_newest(tree, work / "newest", newest)}
    settings = {name: (python, dict(os.environ)) for name, python in pythons.items()}
    settings |= {f"{name}-no-simd": (python, without_simd(python)) for name, python in pythons.items()}

    def fails(name, *arguments):
        python, variables = settings[name]
        own = {"PYTHONPATH": str(tree / "tests"), "LEDGER_HOME": str(work / "home")}
        own["EVALLEDGER_TEST_DATA"] = os.environ.get("EVALLEDGER_TEST_DATA", str(ROOT.parent / "shared"))
        print(f"{name}:", *arguments, flush=True)
        return subprocess.run([python, "-m", *arguments], cwd=tree, env=variables | own).returncode != 0

    failures = sum(fails(name, "thorough.portability", "--make", bundles / name) for name in settings)
    failures += sum(fails(name, "thorough.portability", "--audit", bundles) for name in settings)
    failures += sum(fails(name, "pytest", "-q", "tests/golden/test_golden.py") for name in settings)
    print(f"{failures} steps failed")
    return bool(failures)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--newest", default=sys.executable, help="a Python version or path; by default this one")
    parser.add_argument("--work", type=Path, help="a new folder, which is kept")
    parser.add_argument("--make", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--audit", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.make:
        return make_bundles(given.make)
    if given.audit:
        return audit_bundles(given.audit)
    with tempfile.TemporaryDirectory() as scratch:
        return compare((given.work or Path(scratch)).absolute(), given.newest)


if __name__ == "__main__":
    sys.exit(main())
