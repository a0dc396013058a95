"""ScrolIQ's workflow without a ledger: preflight, region results, and the conversion of validators' reports."""

from evalledger.ledger.scroliq.conversion import Conversion, convert_reports
from evalledger.ledger.scroliq.evaluation import evaluate

__all__ = ["Conversion", "convert_reports", "evaluate"]
