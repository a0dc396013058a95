"""HTTP errors. A client hears what it did wrong; what is wrong with the ledger goes to the organiser's log."""

import logging
import math

import msgspec
from fastapi import Response

from evalledger.ledger.net.messages import for_participant
from evalledger.ledger.store.errors import DatabaseError
from evalledger.schemas.errors import EvalLedgerError, Problem, Refused
from evalledger.schemas.protocol import ErrorDetails, ErrorReply

_FORBIDDEN = frozenset({"author-signature", "not-enrolled", "name-taken"})
_MAX_MESSAGE = 2000


class Rejection(Exception):
    def __init__(
        self, status: int, code: str, message: str, remedy: str | None = None, *, wait: float | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.remedy, self.wait = status, code, remedy, wait

    def response(self) -> Response:
        message = str(self)[:_MAX_MESSAGE].encode(errors="replace").decode()
        body = msgspec.json.encode(ErrorReply(ErrorDetails(self.code, message, self.remedy)))
        headers = None if self.wait is None else {"Retry-After": str(math.ceil(self.wait))}
        return Response(body, self.status, headers, "application/json")


def by_the_rules(refusal: Refused) -> Rejection:
    refusal = for_participant(refusal)
    return Rejection(403 if refusal.code in _FORBIDDEN else 409, refusal.code, str(refusal), refusal.remedy)


def not_found(what: str) -> Rejection:
    return Rejection(404, "not-found", f"there is no such {what}")


def too_large(message: str) -> Rejection:
    return Rejection(413, "too-large", message)


def unavailable(error: BaseException) -> Rejection:
    """Log an error and make a 503. The error's own words may name paths or sealed files, so they are not sent."""
    unforeseen = None if isinstance(error, (EvalLedgerError, OSError, DatabaseError)) else error
    problem = Problem(str(error), remedy=getattr(error, "remedy", None))
    logging.getLogger("evalledger.server").error("error: %s", problem, exc_info=unforeseen)
    if isinstance(error, Refused) and error.code == "ledger-replaced":
        message = "the ledger's folder was moved or replaced while the server ran"
        return Rejection(503, error.code, message, "The organiser must restart the server.", wait=60)
    remedy = "Send the same request again. If this lasts, tell the organiser."
    return Rejection(503, "unavailable", "the ledger cannot do this just now", remedy, wait=1)
