"""The report sections of task `quantiles`."""

from collections.abc import Iterator

from evalledger.schemas.report import Measurement
from evalledger.verify.tasks.quantiles.settings import central_intervals
from evalledger.verify.tasks.sections import Cell, Section, Table


def sections(levels: list[float], report: Measurement) -> Iterator[Section]:
    if left_out := len(report.failures):
        note = (
            f"These figures are of the {report.n:,} scored targets that the model covers. It leaves out {left_out:,},"
            " and so ranks below every model that covers more."
        )
        yield Section(title="Partial coverage", note=note)
    if not report.n:
        return
    if intervals := central_intervals(levels):
        rows: list[tuple[Cell, ...]] = [
            (f"{name.rpartition('_')[2]}%", f"{levels[low]} to {levels[high]}", report.metrics.get(name))
            for name, (low, high) in intervals.items()
        ]
        note = "The share of observations inside each central interval."
        yield Table(title="Interval coverage", note=note, columns=["Interval", "Levels", "Coverage"], rows=rows)
    yield Table(
        title="By level",
        note="In a calibrated forecast, the share of observations at or below a quantile is near its level.",
        columns=["Level", "Pinball loss", "At or below"],
        rows=[(str(each["level"]), each["pinball"], each["coverage"]) for each in report.metrics.get("by_level", ())],
    )
