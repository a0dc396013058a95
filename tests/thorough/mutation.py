"""Remove each check of the rules and the audit in turn, and see that a test fails. Needs `fork`.

    python -m thorough.mutation [--share 0.05] [--only FILE]...

A check is a `raise`, a finding, a reason or a difference reported, a call to a function that checks, or one part of a
condition that guards these. The run works on a private copy of the tree, and mutates only in memory. It notes which
tests reach each line, then forks once for each mutant and runs those tests until one fails. As a control, a fork with
no mutation must pass them all.
"""

import argparse
import ast
import copy
import gc
import os
import pickle
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from functools import partial
from importlib import import_module
from pathlib import Path
from types import CodeType, FunctionType
from typing import NamedTuple

import pytest

PACKAGES = ("commitments", "ledger", "schemas", "verify")
TARGETS = [
    "verify/lifecycle/*.py",
    "verify/audit/*.py",
    "verify/record/*.py",
    *(f"verify/common/{name}.py" for name in ("archives", "json_diff", "json_input")),
    *(f"verify/results/{name}.py" for name in ("examiner", "standings")),
    "verify/tasks/items.py",
    "ledger/audit/targets.py",
    "ledger/store/audit_source.py",
]
TESTS = [
    "verify/lifecycle",
    "verify/audit",
    "ledger/audit",
    "ledger/actions/test_anchor.py",
    "ledger/store/test_confirming.py",
]
SECONDS_PER_TEST = 30
CAUGHT = 1

_CHECKING_CALL = re.compile(
    r"(^|[._])(check|require|admit|fail$|incomplete$|compare|explain|note$|error$|follow$)"
    r"|reasons\.append$|fields\.append$|score_the_rest|^_RULES|^_publication$"
)


class Mutant(NamedTuple):
    path: str
    line: int
    """The tests that reach this line are the ones that can notice."""
    what: str
    function: ast.FunctionDef
    """The enclosing function, as mutated."""


def is_check(statement):
    if isinstance(statement, ast.Raise):
        return True
    if isinstance(statement, ast.Return):
        return ast.unparse(statement) in ("return False", "return 0", "return 'late'", "return 'not-blind'")
    value = statement.value if isinstance(statement, ast.Expr) else None
    if isinstance(value, (ast.Yield, ast.YieldFrom)):
        return value.value is not None and re.search(
            "Difference|difference|^yield ['(f]|incoh|index", ast.unparse(value)
        )
    return isinstance(value, ast.Call) and _CHECKING_CALL.search(ast.unparse(value.func))


def alternatives(test):
    """The operands without which a condition would catch less, and the constant that takes the place of each."""
    negated = isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not)
    inner = test.operand if negated else test
    if isinstance(inner, ast.BoolOp) and isinstance(inner.op, ast.And if negated else ast.Or):
        yield from ((operand, ast.Constant(negated)) for operand in inner.values)


def mutants_of(path):
    tree = ast.parse(Path(path).read_text("utf-8"))
    scopes = [tree, *(node for node in tree.body if isinstance(node, ast.ClassDef))]
    for function in (node for scope in scopes for node in scope.body if isinstance(node, ast.FunctionDef)):
        for node in ast.walk(function):
            if isinstance(node, ast.stmt) and is_check(node):
                skipped = ast.If(ast.Constant(False), [node], [])  # a generator stays one
                if ast.unparse(node) == "return False":
                    skipped = ast.Return(ast.Constant(True))
                yield Mutant(path, node.lineno, ast.unparse(node), _replaced(function, node, skipped))
            elif isinstance(node, ast.Return) and function.returns and ast.unparse(function.returns) == "bool":
                for joined in (each for each in ast.walk(node) if isinstance(each, ast.BoolOp)):
                    for operand in joined.values:
                        mutated = _replaced(function, operand, ast.Constant(isinstance(joined.op, ast.And)))
                        yield Mutant(path, node.lineno, f"return ... {ast.unparse(operand)}", mutated)
            elif isinstance(node, ast.If) and (check := next(filter(is_check, node.body), None)):
                for operand, constant in alternatives(node.test):
                    yield Mutant(
                        path, check.lineno, f"if ... {ast.unparse(operand)}", _replaced(function, operand, constant)
                    )


def _replaced(function, old, new):
    return ast.fix_missing_locations(copy.deepcopy(function, {id(old): ast.copy_location(new, old)}))


def install(mutant, functions):
    """Swap the code of the live function, so that every importer and every table of functions has the mutant."""
    module = compile(ast.Module([mutant.function], []), mutant.path, "exec")
    (code,) = (each for each in module.co_consts if isinstance(each, CodeType) and each.co_name == mutant.function.name)
    functions[mutant.path, code.co_firstlineno, code.co_name].__code__ = code


class Run:
    """A pytest plug-in that takes over the loop over the tests."""

    def __init__(self, mutants):
        self.mutants, self.survivors, self.failed = mutants, [], []
        self.reaching = defaultdict(dict)

    def pytest_runtest_logreport(self, report):
        if report.failed:
            self.failed.append(f"{report.nodeid}\n{report.longreprtext[-1000:]}")

    pytest_collectreport = pytest_runtest_logreport

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session):
        self.items = session.items
        # No test runs in this process: a fork would inherit Polars' thread pool without its threads, and hang.
        if self.failed or _status(self._fork(self._trace_all, [])):
            self.failed.append("the control failed")
            return True
        self.reaching = pickle.loads(Path("reaching.pickle").read_bytes())
        live = [each for each in gc.get_objects() if isinstance(each, FunctionType)]
        functions = {(f.__code__.co_filename, f.__code__.co_firstlineno, f.__code__.co_name): f for f in live}
        for pair in (self.mutants[start : start + 2] for start in range(0, len(self.mutants), 2)):
            children = [self._fork(partial(install, each, functions), self._tests_for(each)) for each in pair]
            self.survivors += [each for each, child in zip(pair, children, strict=True) if _status(child) != CAUGHT]
        return True

    def _trace_all(self):
        for position, item in enumerate(self.items):
            self._trace(position, item)
        if self.failed:
            os.write(2, "\n".join(self.failed).encode())
            os._exit(CAUGHT)
        Path("reaching.pickle").write_bytes(pickle.dumps(self.reaching))

    def _trace(self, position, item):
        paths, lines, start = {mutant.path for mutant in self.mutants}, set(), time.monotonic()

        def tracer(frame, event, _):
            if frame.f_code.co_filename in paths:
                lines.add((frame.f_code.co_filename, frame.f_lineno))
                return tracer
            return None

        threading.settrace(tracer)
        sys.settrace(tracer)
        item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
        sys.settrace(None)
        threading.settrace(None)
        for line in lines:
            self.reaching[line][position] = time.monotonic() - start

    def _tests_for(self, mutant):
        tests = self.reaching[mutant.path, mutant.line]
        return [self.items[position] for position in sorted(tests, key=tests.get)]

    def _fork(self, mutate, tests):
        if child := os.fork():
            return child
        try:
            mutate()
            for item in tests:
                signal.alarm(SECONDS_PER_TEST)  # a hang is not a catch
                item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
                if self.failed:
                    os._exit(CAUGHT)
            os._exit(0)
        finally:
            os._exit(2)


def _status(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def in_private_copy(arguments):
    root = Path(__file__).parents[2]
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(root / "tests", scratch, dirs_exist_ok=True)
        for package in PACKAGES:
            shutil.copytree(root / package, Path(scratch, "evalledger", package))
        Path(scratch, "evalledger", "__init__.py").touch()
        return subprocess.run([sys.executable, "-m", "thorough.mutation", *arguments], cwd=scratch).returncode


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1.0)
    parser.add_argument("--only", action="append", help="a source file, such as verify/audit/trust.py")
    parser.add_argument("--tests", action="append", help="a test file, relative to tests/")
    arguments, source = parser.parse_args(), Path(__file__).parents[1] / "evalledger"
    if not source.exists():
        sys.exit(in_private_copy(sys.argv[1:]))
    paths = sorted(path for pattern in arguments.only or TARGETS for path in source.glob(pattern))
    for path in paths:
        import_module(".".join(path.relative_to(source.parent).with_suffix("").parts))
    import_module("evalledger.verify.tasks.classification.scorer")  # or every fork would
    chooser = random.Random(0)
    run = Run([mutant for path in paths for mutant in mutants_of(str(path)) if chooser.random() < arguments.share])
    options = ["--import-mode=importlib", "-p", "no:terminal", "-p", "no:cacheprovider"]
    if pytest.main([*(arguments.tests or TESTS), *options], [run]) or run.failed:
        sys.exit("\n".join(["the tests fail without any mutation", *run.failed]))
    for mutant in run.survivors:
        print(f"survived: {Path(mutant.path).relative_to(source)}:{mutant.line}: {mutant.what[:150]}")
    print(f"{len(run.mutants) - len(run.survivors)} of {len(run.mutants)} mutants caught")
    sys.exit(bool(run.survivors))


if __name__ == "__main__":
    main()
