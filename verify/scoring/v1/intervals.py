"""A table's interval under version 1."""

from typing import TYPE_CHECKING

from evalledger.schemas.report import Bootstrap, Measurement
from evalledger.verify.scoring.draws import percentile_interval
from evalledger.verify.scoring.numeric import plain
from evalledger.verify.scoring.v1.bootstrap import Drawn
from evalledger.verify.scoring.v1.classified import ClassifiedAsGiven

if TYPE_CHECKING:
    from evalledger.verify.scoring.tables.measuring import Paired


def add_bootstrap(measurement: Measurement, paired: Paired, drawn: Drawn, *, keep: bool) -> None:
    """With `keep` the replicates go on record for a paired comparison, which needs the same resamples for all."""
    method, values = "poisson-cells", None
    if isinstance(paired, ClassifiedAsGiven) and drawn.groups is None and not keep:
        values = paired.cell_replicates(measurement.metric, drawn.seed, drawn.samples)
    if values is None:
        method, values = drawn.method, paired.replicates(measurement.metric, drawn)
    measurement.ci95, undefined = percentile_interval(values)
    measurement.bootstrap = Bootstrap(f"percentile-{method}", len(values), drawn.seed, undefined)
    if keep:
        measurement.replicates = list(map(plain, values.tolist()))
