"""Upload size limits and rate limits."""

import ipaddress
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from evalledger.ledger.server.rejections import Rejection

_BUCKETS_KEPT = 100_000


@dataclass(frozen=True, kw_only=True)
class Limits:
    max_upload_bytes: int
    author_rate: int
    """Entries and uploads a minute, for each key."""
    address_rate: int
    """For each address, a minute: refused or repeated writes, new keys, and pages and bundles, each counted apart."""


class Allowance:
    """A token bucket for each party. A whole minute's worth may be spent at once."""

    def __init__(self, per_minute: int, what: str, clock: Callable[[], float] = time.monotonic) -> None:
        self._per_minute, self._what, self._clock = per_minute, what, clock
        self._cost = 60 / per_minute
        self._full_at: OrderedDict[str, float] = OrderedDict()
        self._lock = threading.Lock()

    def wait(self, party: str) -> float:
        """Seconds until the party has a token."""
        return max(0.0, self._full_at.get(party, float("-inf")) + self._cost - 60 - self._clock())

    def require(self, party: str) -> None:
        if wait := self.wait(party):
            message = f"more than {self._per_minute:,} {self._what} in a minute"
            raise Rejection(429, "rate-limited", message, "Wait, then try again.", wait=wait)

    def charge(self, party: str) -> None:
        with self._lock:
            now = self._clock()
            self._full_at[party] = max(self._full_at.pop(party, now), now) + self._cost
            if len(self._full_at) > _BUCKETS_KEPT:
                self._full_at.popitem(last=False)

    def spend(self, party: str) -> None:
        self.require(party)
        self.charge(party)


class Allowances:
    """The rate limits. Authors are charged only for what they newly signed, so others cannot use up their share."""

    def __init__(self, limits: Limits) -> None:
        self.authors = Allowance(limits.author_rate, "writes by this key")
        self.newcomers = Allowance(limits.address_rate, "new keys from this address")
        self.failures = Allowance(limits.address_rate, "refused or repeated writes from this address")
        self.downloads = Allowance(limits.address_rate, "pages and bundles for this address")


@lru_cache(4096)
def party_at(host: str) -> str:
    """The party that an address is counted under. One subscriber usually has a whole /64 of IPv6."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return "unknown"
    if isinstance(address, ipaddress.IPv6Address):
        return str(address.ipv4_mapped or ipaddress.IPv6Address(int(address) >> 64 << 64))
    return host
