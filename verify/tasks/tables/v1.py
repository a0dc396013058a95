"""Adds a table's bootstrap interval under version 1."""

from typing import Protocol, runtime_checkable

from evalledger.schemas.report import Bootstrap, Measurement
from evalledger.verify.stats.draws import percentile_interval
from evalledger.verify.stats.numeric import Floats, plain
from evalledger.verify.stats.resamples import Resamples
from evalledger.verify.stats.v1.bootstrap import Drawn


class Resampled(Protocol):
    def replicates(self, metric: str, resamples: Resamples) -> Floats:
        """The metric on each resample."""
        ...


@runtime_checkable
class Tabulated(Protocol):
    def cell_replicates(self, metric: str, seed: str, samples: int) -> Floats | None:
        """The metric on resamples of a table of counts, where that will do in place of the rows."""
        ...


def add_bootstrap(measurement: Measurement, paired: Resampled, drawn: Drawn, *, keep: bool) -> None:
    """With `keep` the replicates go on record for a paired comparison, which needs the same resamples for all."""
    method, values = "poisson-cells", None
    if isinstance(paired, Tabulated) and drawn.groups is None and not keep:
        values = paired.cell_replicates(measurement.metric, drawn.seed, drawn.samples)
    if values is None:
        method, values = drawn.method, paired.replicates(measurement.metric, drawn)
    measurement.ci95, undefined = percentile_interval(values)
    measurement.bootstrap = Bootstrap(f"percentile-{method}", len(values), drawn.seed, undefined)
    if keep:
        measurement.replicates = list(map(plain, values.tolist()))
