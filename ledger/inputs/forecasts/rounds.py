"""A model's forecast files: one table, or a folder or zip with a table for each round."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from evalledger.ledger.inputs.folders import unpacked
from evalledger.ledger.inputs.options import TableOptions, TableSource
from evalledger.ledger.inputs.tables.findings import listed
from evalledger.ledger.inputs.tables.loader import load_table
from evalledger.ledger.inputs.tables.table import Table
from evalledger.schemas.errors import BadInput, Problem

_DOCUMENTS = (".md", ".yml", ".yaml", ".pdf", ".html", ".png", ".r", ".py")


def load_rounds(source: TableSource, options: TableOptions) -> Iterator[Table]:
    """One table at a time, in the order of their names."""
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    if path is None or not (path.is_dir() or (path.suffix.lower() == ".zip" and path.is_file())):
        yield load_table(source, options)
        return
    with unpacked(path) as tree:
        others = sorted(filter(_is_document, tree.files))
        notes = tree.notes + ([f"{path}: Passed over {listed(others, 5)}."] if others else [])
        if not (names := sorted(tree.files.keys() - others)):
            raise BadInput(Problem("holds no table", str(path), remedy="Put each round's CSV or Parquet file in it."))
        for name in names:
            shown = str(path / name)
            try:
                table = load_table(tree.files[name], options)
            except BadInput as error:
                raise BadInput(problem._replace(file=shown) for problem in error.problems) from error
            yield replace(table, file=shown, source=tree.source, notes=notes + table.notes)
            notes = []


def _is_document(name: str) -> bool:
    base = name.rpartition("/")[2].lower()
    return base.endswith(_DOCUMENTS) or base.startswith((".", "readme", "license", "licence", "metadata"))
