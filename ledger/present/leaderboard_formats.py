"""Leaderboards as CSV and as Markdown."""

import re

lazy import polars

from evalledger.ledger.present import phrases
from evalledger.verify.results.standings import Leaderboard, Row
lazy from evalledger.ledger.inputs.tables import spreadsheet_csv


def as_csv(board: Leaderboard) -> bytes:
    """One line per submission and truth version, the latest version first. Numbers keep every digit."""
    text, whole, real = polars.String, polars.Int64, polars.Float64
    schema = {"rank": whole, "name": text, "estimate": real, "ci95_low": real, "ci95_high": real, "n": whole}
    schema |= {"band": whole, "order": text, "evidence": text, "reasons": text, "remark": text, "author": text}
    schema |= {"entry": whole, "truth_version": whole}
    lines = [
        (
            *(row.rank, row.name, row.estimate, *(row.ci95 or (None, None)), row.n, row.band, row.order, row.evidence),
            *(" ".join(row.reasons) or None, _remarks(row), row.author, row.entry, standings.truth_version),
        )
        for standings in reversed(board.standings)
        for row in standings.rows
    ]
    return spreadsheet_csv(polars.DataFrame(lines, schema=schema, orient="row"))


def as_markdown(board: Leaderboard) -> str:
    metric = _escaped(board.metric.name if board.metric else "score")
    lines = []
    for standings in reversed(board.standings):
        if len(board.standings) > 1:
            why = _escaped(standings.correction or "as first sealed")
            lines += [f"**Truth version {standings.truth_version}**: {why}", ""]
        lines.append(f"| Rank | Name | {metric} | 95% interval | n | Band | Order | Evidence | Unranked because |")
        lines.append("|--:|---|--:|---|--:|--:|---|---|---|")
        for row in standings.rows:
            numbers = [phrases.number(row.estimate), phrases.interval(row.ci95), phrases.number(row.n), row.band or "-"]
            words = [phrases.order(row), row.evidence, _escaped(phrases.why_unranked(row))]
            cells = [row.rank or "-", _escaped(phrases.name(row)), *numbers, *words]
            lines.append(f"| {' | '.join(map(str, cells))} |")
        lines += ["", _escaped(phrases.sentence(standings.notes)), ""] if standings.notes else [""]
    return "\n".join(lines)


def _remarks(row: Row) -> str | None:
    return "; ".join(f"{code}: {text}" for code, text in row.remarks.items()) or None


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~&!$@:]|(?<=www)\.", lambda match: "\\" + match.group(), text)
