"""Reports repeated ids, and the likely cause of unknown ones."""

import polars as pl

from evalledger.ledger.inputs.tables.findings import Findings, shown, where

ROUNDED_ID = r"^[0-9]([.,][0-9]+)?[eE]\+[0-9]+$"
DAMAGE_REMEDY = "Export the table again from its source, or import the id column as text."

_LOOK_ALIKES = (
    (r"\s", "differ in case or spaces", "Write them as published."),
    (r"^0+", "differ in leading zeros, which a spreadsheet drops", DAMAGE_REMEDY),
    (
        r"[.,]0+$",
        "differ by a decimal part, as if stored as floats",
        "Write them as whole numbers.",
    ),
    (r"^.*[/\\]|\.[A-Za-z][A-Za-z0-9]{1,3}$", "differ by a folder or an extension", "Write them as published."),
)


def report_repeats(ids: pl.Series, findings: Findings, keys: pl.Series | None = None) -> None:
    """`keys` say which rows are the same item, where the ids as written do not."""
    same = ids if keys is None else keys
    findings.add_rows(
        where(~same.is_first_distinct() & same.is_not_null()),
        "duplicate ids",
        lambda row: f"duplicate id {shown(ids[row])}, first on {findings.place(same.index_of(same[row]) or 0)}",
        "Keep one row for each id.",
    )


def report_damage(unknown: pl.Series, missing: pl.Series, findings: Findings) -> None:
    """Name the likely cause when ids that nobody knows resemble the ids that are missing."""
    if len(rounded := unknown.filter(unknown.str.contains(ROUNDED_ID))):
        findings.add(f"ids such as {shown(rounded[0])} look rounded by a spreadsheet", DAMAGE_REMEDY)
    for pattern, cause, remedy in _LOOK_ALIKES:
        found, wanted = (ids.str.replace_all(pattern, "").str.to_lowercase() for ids in (unknown, missing))
        if len(rows := where(found.is_in(wanted.implode()))):
            row = int(rows[0])
            meant = missing[wanted.index_of(found[row]) or 0]
            findings.add(f"ids such as {shown(unknown[row])} and the published {shown(meant)} {cause}", remedy)
            return
