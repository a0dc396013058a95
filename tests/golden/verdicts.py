"""Auditing a recorded case, and the part of its verdict that every release must repeat."""

import msgspec

from evalledger.ledger import verify

ROW = ("name", "entry", "estimate", "ci95", "n", "rank", "band", "order", "reasons", "evidence", "recomputed")


def verdict_of(folder, target, key, trust=(), since=(), **paths):
    """Every argument but `key` is a path in `folder`."""
    verdict = verify(
        folder / target,
        key=key,
        trust=[folder / path for path in trust],
        since=[folder / path for path in since],
        **{name: folder / path for name, path in paths.items()},
    )
    rows = [
        [board.benchmark, table.truth_version, *(getattr(row, field) for field in ROW)]
        for board in (benchmark.leaderboard for benchmark in verdict.benchmarks)
        for table in board.standings
        for row in table.rows
    ]
    lasting = {
        "status": verdict.status,
        "findings": sorted({finding.code for finding in verdict.findings}),
        "trusted_anchors": [[each.entry, each.earliest, each.latest] for each in verdict.anchors if each.trusted],
        "predecessor": verdict.predecessor,
        "rows": rows,
    }
    return msgspec.json.decode(msgspec.json.encode(lasting))
