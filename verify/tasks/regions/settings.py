"""The settings that region tasks share."""

from typing import Annotated

from msgspec import Meta

from evalledger.schemas.manifest import Share
from evalledger.schemas.primitives import Positive, Record

Tolerance = Annotated[Annotated[float, Meta(ge=0)] | None, Meta(description="How near counts as a hit.")]


class Gate(Record):
    """The topology that a predicted surface must have."""

    max_prediction_components: Positive | None
    min_largest_component_fraction: Share | None
