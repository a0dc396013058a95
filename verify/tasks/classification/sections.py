"""The report sections of task `classification`."""

from evalledger.schemas.report import Measurement
from evalledger.schemas.v2.rules import Rules
from evalledger.verify.tasks.sections import Section


def sections(rules: Rules, report: Measurement) -> list[Section]:
    return []
