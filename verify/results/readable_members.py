"""The README.txt and standings.csv of a format 2 bundle. The audit compares them byte for byte."""

from evalledger.commitments.canonical import canonical_json
from evalledger.schemas import bundle

_README = b"""\
This is an evalledger bundle: the signed record of one benchmark.

standings.csv lists every submission with its score and rank, and opens in any
spreadsheet. Until the bundle is checked, those numbers are only a claim.

To check it, install evalledger, get the organiser's public key from a source
that you trust (not from this bundle), and run:

    ledger verify BUNDLE.zip --key KEY

That needs no network. It checks every entry of the log and recomputes every
number, and then says PASS, FAIL or INCOMPLETE. Add --extract FOLDER to get the
truth, the predictions and the reports, if they have been revealed.

The other files are for that command. A change to any file makes it fail.
"""
_COLUMNS = "truth_version,rank,name,estimate,ci95_low,ci95_high,n,band,order,reasons,entry"


def readable_members(version: int, standings: bundle.PublishedStandings) -> dict[str, bytes]:
    return {bundle.README: _README, bundle.STANDINGS_CSV: _as_csv(standings)} if version > 1 else {}


def _as_csv(published: bundle.PublishedStandings) -> bytes:
    """The latest truth comes first. No name, order or reason needs quotes, or can be taken for a formula."""
    lines = [_COLUMNS]
    for version, rows in reversed(list(enumerate(published.standings, 1))):
        for row in rows:
            scores = [row.estimate, *(row.ci95 or (None, None)), row.n, row.band]
            cells = [version, row.rank, row.name, *scores, row.order, " ".join(row.reasons), row.entry]
            lines.append(",".join(map(_cell, cells)))
    return "".join(f"{line}\n" for line in lines).encode()


def _cell(value: object) -> str:
    return canonical_json(value).decode() if isinstance(value, float) else "" if value is None else str(value)
