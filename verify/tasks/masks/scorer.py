"""The scorer of task `masks`: the mean over cases of the mean over labels. It holds one case at a time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from msgspec import UNSET

from evalledger.schemas.errors import Malformed
from evalledger.schemas.report import Bootstrap, Failure, Measurement
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.stats.blocks import Blocks
from evalledger.verify.stats.draws import generator
from evalledger.verify.stats.sums import pairing_of_terms
from evalledger.verify.tasks.interface import Candidate, Files, Scored, settings_of
from evalledger.verify.tasks.items import Items
from evalledger.verify.tasks.masks.case import (
    Figures,
    figures_by_label,
    figures_of_case,
    mean_figures,
    require_few_labels,
    spacing_of,
    worst_figures,
)
from evalledger.verify.tasks.masks.runs import Mask, decode_mask, label_name
from evalledger.verify.tasks.masks.settings import MAX_SURFACE_ELEMENTS, METRICS, Settings
from evalledger.verify.tasks.masks.surfaces import surfaces_of
from evalledger.verify.tasks.regions.adapter import Part, Region, RegionFailure, enough_memory, regions_in, setting
from evalledger.verify.tasks.regions.aggregate import bounded_mean_interval

MASK = Part("mask", (".rle",))


def read_mask(case: Region, settings: Settings) -> Mask:
    with enough_memory(case.id):
        mask = decode_mask(case.read(MASK)[1], case.id)
        return mask.merged() if settings.merge_labels else mask


def require_usable_truth(mask: Mask, settings: Settings) -> None:
    """Raises `RegionFailure` for a truth on which every prediction would fail."""
    spacing_of(mask.grid, settings)
    require_few_labels(mask)
    if 8 * int(mask.lengths[mask.values != 0].sum()) > MAX_SURFACE_ELEMENTS:  # a voxel is a corner of 8 cells
        surfaces_of(mask, mask.labels)


class MaskScorer:
    def __init__(self, rules: Rules, items: Items, truth: Files) -> None:
        self._rules, self._items, self._settings = rules, items, settings_of(rules, Settings)
        self._metric = setting(rules.primary_metric)
        self._cases = regions_in(truth, items, (MASK,))
        self._worst: dict[str, Figures] = {}
        self._labels: dict[str, list[int]] = {}
        self._is_binary = True
        for case in items.ids:
            if case not in self._cases:
                raise Malformed(f"the truth lacks case {case}")
            mask = read_mask(self._cases[case], self._settings)
            try:
                with enough_memory(case):
                    require_usable_truth(mask, self._settings)
            except RegionFailure as failure:
                raise Malformed(f"the truth of case {case} is broken: {failure.reason}") from failure
            self._worst[case] = worst_figures(mask.grid, self._settings)
            self._labels[case] = mask.labels
            self._is_binary &= mask.is_binary

    def score(self, candidate: Candidate) -> Scored:
        if candidate.attachments:
            raise Malformed("a report of task masks has no attachments")
        predicted = regions_in(candidate.predictions, self._items, (MASK,))
        rows = [self._row(case, predicted.get(case)) for case in self._items.ids]
        name, scores = self._metric.name, np.array([row["score_used"] for row in rows], dtype=np.float64)
        means = mean_figures(row["metrics"] for row in rows)
        bounds = (0.0, max(each["hd95"] for each in self._worst.values()) if name == "hd95" else 1.0)
        interval = bounded_mean_interval(scores, means[name], bounds)
        measurement = Measurement(
            metric=name,
            estimate=means[name],
            ci95=interval,
            n=len(rows),
            failures=[Failure(row["id"], row["kind"], row["reason"]) for row in rows if row["kind"] != "ok"],
            metrics=means | dict(_means_by_label(map(self._by_label, rows))),
            bootstrap=Bootstrap("bounded-mean" if interval else "none", 0, self._rules.bootstrap_seed, 0),
            regions=rows,
        )
        if self._rules.comparison == "paired":
            blocks = Blocks(len(rows), None, generator(self._rules.bootstrap_seed).permutation)
            measurement.pairing = pairing_of_terms(blocks, scores / len(rows)) or UNSET
        return Scored(measurement)

    def _row(self, case: str, predicted: Region | None) -> dict[str, Any]:
        by_label: dict[int, Figures] = {}
        kind, reason, figures = "ok", None, dict(self._worst[case])
        try:
            if predicted is None:
                kind, reason = "missing", "no prediction was submitted for this case"
            else:
                with enough_memory(case):
                    by_label = figures_by_label(self._read(self._cases[case]), self._read(predicted), self._settings)
                figures = figures_of_case(by_label, self._settings)
        except RegionFailure as failure:
            kind, reason = "failed", failure.reason
        if reason and self._metric.failure_value is not None:
            figures[self._metric.name] = float(self._metric.failure_value)
        return {
            "id": case,
            "kind": kind,
            "score_used": figures[self._metric.name],
            "metrics": figures,
            "reason": reason,
            "labels": {label_name(label): each for label, each in by_label.items()},
        }

    def _by_label(self, row: dict[str, Any]) -> dict[str, Figures]:
        """A missing or failed case counts against every label of its truth."""
        if row["kind"] == "ok":
            return dict(row["labels"])
        return {label_name(1 if self._is_binary else label): row["metrics"] for label in self._labels[row["id"]]}

    def _read(self, case: Region) -> Mask:
        """If the whole truth is binary, 255 is 1. Otherwise it may be a label of its own."""
        mask = read_mask(case, self._settings)
        return mask.merged() if self._is_binary and mask.is_binary else mask


def _means_by_label(cases: Iterable[dict[str, Figures]]) -> Iterator[tuple[str, dict[str, float]]]:
    """Each label's means, over the cases in which either mask has it."""
    found: defaultdict[str, list[Figures]] = defaultdict(list)
    for case in cases:
        for label, figures in case.items():
            found[label].append(figures)
    labels = sorted(found, key=lambda label: (label.startswith("#"), len(label), label))
    means = {label: mean_figures(found[label]) for label in labels}
    for name in METRICS:
        yield f"{name}_per_label", {label: means[label][name] for label in labels}
    yield "cases_per_label", {label: len(found[label]) for label in labels}
