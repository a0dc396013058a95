"""`ledger cellreview`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from evalledger.ledger.present.terminal import output
lazy from evalledger.ledger.cellreview import check_package
lazy from evalledger.verify.audit.cellreview import Recomputed


def cellreview(
    package: Annotated[Path, typer.Option(metavar="DIR", help="The folder that holds manifest.json.")],
    collection: Annotated[
        Literal["final_test", "validation", "both"], typer.Option(help="Which results to recompute.")
    ] = "final_test",
    as_json: output.Json = False,
) -> None:
    """Recompute the results in a CellReview package from its saved scores.

    Example: ledger cellreview --package cellreview --collection both
    """
    results = check_package(package, collection)
    failed = any(result.discrepancies for result in results)
    if as_json:
        output.print_json({"status": "fail" if failed else "pass", "collections": list(map(_as_json, results))})
    else:
        for result in results:
            _print(result)
    if failed:
        raise typer.Exit(1)


def _as_json(result: Recomputed) -> dict[str, Any]:
    discrepancies = [each._asdict() for each in result.discrepancies]
    return vars(result) | {"status": "fail" if discrepancies else "pass", "discrepancies": discrepancies}


def _print(result: Recomputed) -> None:
    metrics, review = result.classification, result.review
    if result.discrepancies or metrics is None or review is None:
        count = len(result.discrepancies)
        output.say(f"FAIL {result.collection}: {count} {'discrepancy' if count == 1 else 'discrepancies'}", color="red")
        for discrepancy in result.discrepancies:
            # A key in the package could otherwise start a line of its own.
            output.say("  " + " ".join(": ".join(filter(None, discrepancy)).splitlines()))
        return
    output.say(
        f"PASS {result.collection}: {review['n_images']} images, accuracy={metrics['accuracy']:.10f}, "
        f"macro-F1={metrics['macro_f1']:.10f}, disagreements={review['total_errors']}",
        color="green",
    )
    for budget in review["budgets"]:
        chance = budget["random"]["errors_found"]
        output.say(
            f"  {budget['fraction']:.0%}: {budget['n_reviewed']} reviewed; "
            f"uncertainty={budget['uncertainty']['errors_found']}; random mean={chance['mean']:.3f}, "
            f"2.5-97.5% quantiles=[{chance['q025']:.3f}, {chance['q975']:.3f}]"
        )
