"""Times as users give them."""

from datetime import datetime

from evalledger.schemas.errors import BadInput, Problem
from evalledger.schemas.primitives import format_time


def parse_time(moment: str | datetime) -> str:
    try:
        parsed = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
        if parsed.tzinfo is not None:
            return format_time(parsed)
    except ValueError, OverflowError:
        pass
    raise BadInput(Problem(f"{str(moment)!r} is not a time with a zone", remedy="Write it as 2030-06-30T23:59:00Z."))
