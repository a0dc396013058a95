"""Audit findings: the checks that failed or could not be made, and the status that follows from them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import msgspec

from evalledger.schemas.errors import EvalLedgerError, Unsupported

Status = Literal["pass", "fail", "incomplete"]

MAX_PER_CODE = 200
MAX_MESSAGE = 2000


class Finding(msgspec.Struct):
    severity: Literal["fail", "incomplete"]
    code: str
    message: str
    entry: int | None = None
    file: str | None = None
    expected: Any = None
    found: Any = None


class Findings:
    """Collects findings. Past `MAX_PER_CODE` of one code they are counted, so that garbage cannot exhaust memory."""

    def __init__(self) -> None:
        self._kept: list[Finding] = []
        self._counts: Counter[str] = Counter()

    def fail(self, code: str, message: str, entry: int | None = None, **details: Any) -> None:
        self.add(Finding("fail", code, message, entry, **details))

    def incomplete(self, code: str, message: str, entry: int | None = None, **details: Any) -> None:
        self.add(Finding("incomplete", code, message, entry, **details))

    def add(self, finding: Finding) -> None:
        self._counts[finding.code] += 1
        if self._counts[finding.code] <= MAX_PER_CODE:
            finding.message = finding.message[:MAX_MESSAGE]
            self._kept.append(finding)

    def error(self, error: EvalLedgerError, code: str, entry: int | None = None, file: str | None = None) -> None:
        """Record an error. `code` serves unless the error has one of its own."""
        if isinstance(error, Unsupported):
            self.incomplete(error.code, str(error), entry, file=file)
        else:
            self.fail(vars(error).get("code", code), str(error), entry, file=file)

    @contextmanager
    def catching(self, code: str, entry: int | None = None, file: str | None = None) -> Iterator[None]:
        try:
            yield
        except EvalLedgerError as error:
            self.error(error, code, entry, file)

    def has(self, code: str) -> bool:
        return code in self._counts

    @property
    def total(self) -> int:
        return self._counts.total()

    @property
    def status(self) -> Status:
        if any(finding.severity == "fail" for finding in self._kept):
            return "fail"
        return "incomplete" if self._kept else "pass"

    def as_list(self) -> list[Finding]:
        """Failures first, and otherwise in the order found."""
        severities = {finding.code: finding.severity for finding in self._kept}
        surplus = [
            Finding(severities[code], code, f"and {count - MAX_PER_CODE:,} more like these")
            for code, count in self._counts.items()
            if count > MAX_PER_CODE
        ]
        return sorted(self._kept + surplus, key=lambda finding: finding.severity != "fail")
