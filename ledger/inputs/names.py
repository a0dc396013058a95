"""Check the name of a benchmark, submission or team."""

import msgspec

from evalledger.schemas.errors import BadInput, Problem
from evalledger.schemas.primitives import Name


def require_name(name: str) -> None:
    try:
        msgspec.convert(name, Name)
    except (msgspec.ValidationError, UnicodeError) as error:
        remedy = "Use up to 128 letters, digits, '.', '_' or '-', starting with a letter or digit."
        raise BadInput(Problem(f"{name!r} cannot be a name", remedy=remedy)) from error
