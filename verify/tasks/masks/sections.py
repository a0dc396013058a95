"""The report sections of task `masks`: scores by label, and by case and label."""

from collections.abc import Iterator

from evalledger.schemas.report import Measurement
from evalledger.verify.tasks.masks.settings import METRICS
from evalledger.verify.tasks.sections import Section, Table


def sections(report: Measurement, *, higher_is_better: bool) -> Iterator[Section]:
    counts = report.metrics["cases_per_label"]
    if not counts:
        return
    yield Table(
        title="Scores by label",
        note="Each is a mean over the cases whose truth or prediction has the label.",
        columns=["Label", *METRICS, "Cases"],
        rows=[
            (label, *(report.metrics[f"{name}_per_label"][label] for name in METRICS), count)
            for label, count in counts.items()
        ],
    )
    pairs = [(case["id"], *each) for case in report.regions or () for each in case["labels"].items()]
    pairs.sort(key=lambda pair: pair[2][report.metric], reverse=not higher_is_better)
    yield Table(
        title="Scores by case and label",
        note=f"The worst {report.metric} comes first.",
        columns=["Case", "Label", *METRICS, "True voxels", "Predicted voxels"],
        rows=[
            (case, label, *(figures[name] for name in (*METRICS, "truth_voxels", "predicted_voxels")))
            for case, label, figures in pairs
        ],
    )
