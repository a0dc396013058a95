"""One submission's report, for people."""

from string import ascii_uppercase
from typing import Any

import msgspec

from evalledger.ledger.actions.results import SubmissionReport
from evalledger.ledger.cli.commit import show_preflight
from evalledger.ledger.present import phrases
from evalledger.ledger.present.phrases import counted, number
from evalledger.ledger.present.terminal.output import print_table, say

_MAX_LINES = 50
_MAX_MATRIX = 20
_SHORT_NAME = 8
_PER_CLASS = ("precision", "recall", "f1", "support")


def show_report(report: SubmissionReport) -> None:
    size = f"n {report.n:,}" + (f", {report.split} rows" if report.split else "")
    say(f"{report.name} on {report.benchmark} (entry {report.entry}, order {report.order})", bold=True)
    say(f"{report.metric} {number(report.estimate)}, 95% interval {phrases.interval(report.ci95)}, {size}")
    if report.ci95 is None and report.estimate is not None and not report.failures:
        say("There is no interval: the items or groups are too few, or all score alike.")
    if report.reasons:
        say(f"Not ranked: {'; '.join(map(phrases.reason, report.reasons))}.", color="yellow")
    if report.rescaled_rows:
        say(f"{counted(report.rescaled_rows, 'row')} of probabilities did not sum to 1, and were rescaled.")
    scalars = [(name, number(value)) for name, value in report.metrics.items() if not isinstance(value, (dict, list))]
    _section(["metric", "value"], scalars)
    _show_classes(report.metrics)
    regions = report.regions or []
    scores = [(each["id"], number(each.get("score_used", each.get("estimate")))) for each in regions]
    _section(["region", report.metric], scores)
    _section(["failure", "kind", "reason"], [(each.id, each.kind, each.reason) for each in report.failures], text=True)
    if report.review:
        _section(
            ["review", "items", "errors found", "at random", "2.5%", "97.5%"],
            [_budget(each) for each in report.review["budgets"]],
        )
    if report.preflight:
        say()
        show_preflight(report.preflight)
    hashes = msgspec.structs.asdict(report.provenance) | (msgspec.to_builtins(report.run) if report.run else {})
    _section(
        ["provenance", "sha256"],
        [(k.removesuffix("_sha256"), v) for k, v in hashes.items() if v and k.endswith("_sha256")],
        text=True,
    )


def _show_classes(metrics: dict[str, Any]) -> None:
    classes = list(metrics.get("support_per_class") or ())
    rows = [(name, *(number(metrics[f"{each}_per_class"][name]) for each in _PER_CLASS)) for name in classes]
    _section(["class", *_PER_CLASS], rows)
    if 0 < len(classes) <= _MAX_MATRIX:
        columns = labels = classes
        if any(len(name) > _SHORT_NAME or not name.isprintable() for name in classes):
            columns = list(ascii_uppercase[: len(classes)])
            labels = [f"{letter}: {name}" for letter, name in zip(columns, classes, strict=True)]
        counts = zip(labels, metrics["confusion_matrix"], strict=True)
        _section(["truth \\ predicted", *columns], [(label, *row) for label, row in counts])


def _budget(budget: dict[str, Any]) -> tuple[Any, ...]:
    random = budget["random"]["errors_found"]
    quantiles = (f"{random[key]:.1f}" for key in ("mean", "q025", "q975"))
    return (f"{100 * budget['fraction']:g}%", budget["n_reviewed"], budget["uncertainty"]["errors_found"], *quantiles)


def _section(columns: list[str], rows: list[Any], *, text: bool = False) -> None:
    if rows:
        say()
        print_table(columns, rows[:_MAX_LINES], right=() if text else columns[1:])
    if len(rows) > _MAX_LINES:
        say(f"... and {len(rows) - _MAX_LINES:,} more; --json gives them all.")
