"""Cleans and checks cells that hold names: ids, labels, groups and regions."""

import polars as pl

from evalledger.ledger.inputs.tables.findings import Findings, shown, where
from evalledger.ledger.inputs.tables.table import Column

MAX_NAME_LENGTH = 4096

_FORMULA = r"^'*[\s]*[=+\-@\t\r\uff1d\uff0b\uff0d\uff20]"
_SHEET_ERROR = r"^#(N/A|NAME\?|DIV/0!|(NULL|NUM|REF|VALUE|SPILL|CALC)!)$"
_SIGNED_NUMBER = r"^[+-][0-9]*\.?[0-9]+([eE][+-]?[0-9]+)?$"


def cleaned(text: pl.Series) -> pl.Series:
    """Trimmed, out of Excel's `="007"` wrapper, with plain spaces and composed accents. Null if nothing is left."""
    if not text.str.contains(r"^[^!-<>-~]|[^ -~]| $|^$").any():
        return text
    text = text.str.replace(r'^="([^"]*)"$', "$1").str.replace_all(r"^[\s\ufeff\u200b]+|[\s\ufeff\u200b]+$", "")
    return text.str.replace_all("[\u00a0\u202f]", " ").str.normalize("NFC").replace("", None)


def read_names(column: Column, what: str, findings: Findings) -> pl.Series:
    """The cleaned text of a column in which every row needs one line of text. Null where it was reported."""
    names = cleaned(column.text())
    remedy = f"Give every row its {what}, or delete the row."
    findings.add_rows(where(names.is_null()), f"rows with no {what}", lambda _: f"the {what} is empty", remedy)
    findings.add_rows(
        where(is_sheet_error(names)),
        "error cells",
        lambda row: f"the {what} {shown(names[row])} is a spreadsheet's error",
        "Mend the formula, and save the table again.",
    )
    refused = unfit(names)
    findings.add_rows(
        where(refused),
        f"such {what}s",
        lambda row: f"the {what} {shown(names[row])} holds a control character or is over {MAX_NAME_LENGTH:,} bytes",
        "Use one short line of text, and look for a stray quote.",
    )
    return names.set(refused, None) if refused.any() else names


def is_sheet_error(names: pl.Series) -> pl.Series:
    marked = names.str.starts_with("#").fill_null(False)
    return names.str.contains(_SHEET_ERROR).fill_null(False) if marked.any() else marked


def unfit(names: pl.Series) -> pl.Series:
    return (names.str.contains(r"[\x00-\x1f\x7f-\x9f]") | (names.str.len_bytes() > MAX_NAME_LENGTH)).fill_null(False)


def guarded(text: pl.Series) -> pl.Series:
    """With an apostrophe before whatever a spreadsheet would run. `unguarded` undoes it exactly."""
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_SIGNED_NUMBER)
    return ("'" + text).zip_with(runs.fill_null(False), text).alias(text.name)


def unguarded(text: pl.Series) -> pl.Series:
    return text.str.strip_prefix("'").zip_with(text.str.contains(_FORMULA).fill_null(False), text)
