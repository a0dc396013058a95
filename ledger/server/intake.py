"""Receive a write: one line of signed JSON and, only once that is admitted, the upload behind it."""

import asyncio
import shutil
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import msgspec
from fastapi import Request
from starlette.requests import ClientDisconnect

from evalledger.ledger.server.admission import Proposal, Write, dues_of, screen
from evalledger.ledger.server.limits import Allowances, Limits, party_at
from evalledger.ledger.server.receipts import receipt_again
from evalledger.ledger.server.rejections import Rejection, too_large, unavailable
from evalledger.ledger.server.sequencer import Answer, Sequencer
from evalledger.ledger.server.uploads import Upload
from evalledger.ledger.server.workers import Workers
from evalledger.schemas.protocol import MAX_REQUEST_BYTES, OpeningRequest, SignedRequest, SubmissionRequest
from evalledger.verify.record.codec import subject_of

REQUEST_SECONDS = 30.0
SLOWEST_UPLOAD = 16 << 10  # bytes a second
UPLOADS_PER_AUTHOR = 4
DISK_RESERVE_BYTES = 256 << 20

_WRITE_BYTES = 256 << 10


def address_of(request: Request) -> str:
    client = request.scope.get("client")
    return party_at(client[0] if client else "")


class Intake:
    def __init__(
        self,
        vault: Path,
        limits: Limits,
        allowances: Allowances,
        sequencer: Sequencer,
        readers: Workers,
        checkers: Workers,
    ) -> None:
        self._vault, self._limits, self._allowances = vault, limits, allowances
        self._sequencer, self._readers, self._checkers = sequencer, readers, checkers
        self._uploading: Counter[str] = Counter()
        self._bytes_promised = 0

    async def accept(self, request: Request, benchmark: str, shape: type[SignedRequest]) -> Answer:
        """Record a write, or raise `Rejection`. An address that keeps failing must wait, yet sound requests pass."""
        address, failures = address_of(request), self._allowances.failures
        try:
            answer = await self._accept(request, subject_of(benchmark), shape, address)
        except (TimeoutError, ClientDisconnect) as error:
            raise Rejection(408, "timed-out", "the request did not arrive in time", "Send it again.") from error
        except Rejection as rejection:
            if rejection.wait is None:
                failures.spend(address)
            raise
        if not answer.is_new and not failures.wait(address):
            failures.charge(address)
        return answer

    async def _accept(self, request: Request, subject: str, shape: type[SignedRequest], address: str) -> Answer:
        parts = request.stream()
        async with asyncio.timeout(REQUEST_SECONDS):
            line, rest = await _first_line(parts)
        try:
            write = Write(subject=subject, request=msgspec.json.decode(line, type=shape), address=address)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise Rejection(400, "bad-request", f"the request is not valid: {error}") from error
        signed = write.request
        uploads = isinstance(signed, OpeningRequest) or (isinstance(signed, SubmissionRequest) and not signed.hash_only)
        # Requests from an address that keeps failing are judged aside, and take no turn from the writer.
        if uploads or self._allowances.failures.wait(address):
            proposal = await self._readers.run(partial(screen, write=write))
            if isinstance(proposal, int):
                return Answer(await self._readers.run(partial(receipt_again, index=proposal)), False)
            if uploads:
                return await self._accept_upload(write, proposal, self._declared_size(request), rest, parts)
        return await self._sequencer.append(write)

    async def _accept_upload(
        self, write: Write, proposal: Proposal, size: int, start: bytes, parts: AsyncIterator[bytes]
    ) -> Answer:
        with self._room_for(proposal.author, size):
            for allowance, party in dues_of(proposal, write, self._allowances):
                allowance.spend(party)
            write.upload = upload = await asyncio.to_thread(Upload, self._vault, proposal.author, proposal.commitment)
            try:
                pending = bytearray(start)
                async with asyncio.timeout(REQUEST_SECONDS + size / SLOWEST_UPLOAD):
                    async for part in parts:
                        pending += part
                        if len(pending) >= _WRITE_BYTES:
                            await asyncio.to_thread(upload.spool.write, pending)
                            pending.clear()
                await asyncio.to_thread(upload.spool.write, pending)
                await self._checkers.run(partial(upload.check, state=proposal.state))
                return await self._sequencer.append(write)
            finally:
                await asyncio.to_thread(upload.discard)

    def _declared_size(self, request: Request) -> int:
        """The request's declared length. The HTTP parser delivers no more than this."""
        declared, limit = request.headers.get("content-length", ""), self._limits.max_upload_bytes
        if not declared.isdecimal() or "transfer-encoding" in request.headers:
            raise Rejection(411, "length-required", "an upload needs a Content-Length")
        if int(declared) > limit:
            raise too_large(f"the upload has {int(declared):,} bytes, and this server takes {limit:,}")
        return int(declared)

    @contextmanager
    def _room_for(self, author: str, size: int) -> Iterator[None]:
        if self._uploading[author] >= UPLOADS_PER_AUTHOR:
            raise Rejection(429, "rate-limited", f"this key has {UPLOADS_PER_AUTHOR} uploads under way", wait=5)
        needed = 2 * size  # as it arrives, and unpacked
        if shutil.disk_usage(self._vault).free < self._bytes_promised + needed + DISK_RESERVE_BYTES:
            raise unavailable(OSError(f"the disk has no room for an upload of {size:,} bytes"))
        self._uploading[author] += 1
        self._bytes_promised += needed
        try:
            yield
        finally:
            self._uploading -= Counter([author])
            self._bytes_promised -= needed


async def _first_line(parts: AsyncIterator[bytes]) -> tuple[bytes, bytes]:
    """The line, and whatever arrived with it."""
    data = b""
    async for part in parts:
        data += part
        if b"\n" in part or len(data) > MAX_REQUEST_BYTES:
            break
    line, _, rest = data.partition(b"\n")
    if len(line) > MAX_REQUEST_BYTES:
        raise too_large(f"a signed request has at most {MAX_REQUEST_BYTES:,} bytes")
    return line, rest
