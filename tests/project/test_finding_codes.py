"""The table of findings in the manual lists what the code can report, and every one is tripped by a test."""

import ast
import re
from pathlib import Path
from typing import get_args

from evalledger.schemas.errors import CannotRun, Unsupported
from evalledger.schemas.opening import Role

ROOT = Path(__file__).parents[2]
SOURCES = [
    *ROOT.glob("verify/audit/*.py"),
    *ROOT.glob("verify/lifecycle/*.py"),
    ROOT / "ledger/audit/sites.py",
    *(
        ROOT / path
        for path in ("verify/record/artifacts.py", "ledger/audit/targets.py", "ledger/store/audit_source.py")
    ),
]
REPORTERS = {"fail", "incomplete", "report", "catching", "error", "_note", "Refused"}


def documented():
    rows = re.findall(r"^\| `([a-z-]+)` \| (FAIL|INCOMPLETE) \| ", (ROOT / "docs/audit.md").read_text("utf-8"), re.M)
    assert len(rows) == len(dict(rows))
    return dict(rows)


def reported():
    """Each code in a call that reports one or in an assignment to `code`, with the name of that call."""
    for node in (node for path in SOURCES for node in ast.walk(ast.parse(path.read_text("utf-8")))):
        if isinstance(node, ast.Call) and (name := ast.unparse(node.func).rpartition(".")[2]) in REPORTERS:
            parts = [node.args[name in ("error", "_note")]]
        elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "code":
            name, parts = None, [node.value]
        elif isinstance(node, ast.arguments) and node.args and node.args[-1].arg == "code":
            name, parts = None, node.defaults
        else:
            continue
        for constant in (each for part in parts for each in ast.walk(part) if isinstance(each, ast.Constant)):
            if re.fullmatch("(?!code$)[a-z][a-z-]+", str(constant.value)):
                yield constant.value, name


def test_the_table_and_the_code_agree():
    table, found = documented(), list(reported())
    computed = {Unsupported.code, CannotRun.code, *(f"{role}-mismatch" for role in get_args(Role))}
    assert table.keys() == {code for code, _ in found} | computed
    for code, call in found:
        if call not in (None, "report"):
            assert table[code] == ("INCOMPLETE" if call == "incomplete" else "FAIL"), code


def test_every_code_is_expected_by_some_test():
    tests = "".join(path.read_text("utf-8") for path in ROOT.glob("tests/**/test_*.py"))
    assert [code for code in documented() if not re.search(f'[" ]{code}[" ]', tests)] == []
