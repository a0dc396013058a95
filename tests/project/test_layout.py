"""What the import contracts cannot hold: where SQL is, and what the facades show."""

import ast
import pydoc
import re
from pathlib import Path

import pytest

from evalledger.ledger import Ledger, Remote

ROOT = Path(__file__).parents[2]
SQL = re.compile(r"\s*(SELECT|INSERT|UPDATE|DELETE|CREATE|PRAGMA|BEGIN|WITH) ")


def uses_sql(path):
    return any(
        (isinstance(node, ast.Constant) and isinstance(node.value, str) and SQL.match(node.value))
        or (isinstance(node, ast.Attribute) and node.attr in ("execute", "executemany", "executescript"))
        for node in ast.walk(ast.parse(path.read_bytes()))
    )


def test_only_the_store_and_the_witness_use_sql():
    source = ROOT / "ledger"
    assert {path.relative_to(source).parts[0] for path in source.rglob("*.py") if uses_sql(path)} == {
        "store",
        "witness",
    }


@pytest.mark.parametrize("facade", [Ledger, Remote])
def test_a_facade_is_flat_and_its_help_has_full_signatures(facade):
    assert facade.__bases__ == (object,)
    assert not [name for name in vars(facade) if re.match(r"_[a-z]", name)]
    assert re.search(r"commit_predictions\([^)]*allow_missing: bool = False", pydoc.plaintext.docclass(facade))


def test_every_method_in_the_manuals_reference_exists():
    names = set(re.findall(r"`\.([a-z_]+)[(`]", (ROOT / "docs" / "python.md").read_text().partition("## Reference")[2]))
    assert len(names) > 25
    assert names <= set(vars(Ledger))
