"""Thread pools with an open store for each thread, so that no query, page or upload holds up the event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

from evalledger.commitments.keys import VerifierKey
from evalledger.commitments.signing_keys import SigningKey
from evalledger.ledger.store.keyring import Keyring
from evalledger.ledger.store.layout import KEYS, VAULT
from evalledger.ledger.store.shelves import Shelves
from evalledger.ledger.store.store import Store
from evalledger.schemas.errors import Refused


class ServedStore(Store):
    """A store whose `material` is the public shelf, and never the vault."""

    @cached_property
    def material(self) -> Shelves:
        return Shelves(self.public)


class HeldKey(Keyring):
    """The key, unlocked once for every thread. A successor is opened with the same passphrase, and never a prompt."""

    def __init__(self, store: Store) -> None:
        current = store.keys[-1]
        self._passphrase = store.keyring.passphrase(current)
        super().__init__(store.folder / VAULT / KEYS, lambda: self._passphrase)
        self._unlocked[current] = store.keyring.signer(current), self._passphrase

    def signer(self, key: VerifierKey) -> SigningKey:
        try:
            return super().signer(key)
        except Refused as error:
            if error.code not in ("wrong-passphrase", "key-locked"):
                raise
            self._passphrase = None  # each attempt takes a second, with the log locked
            raise Refused(error.code, "the new key has a new passphrase", "Restart: ledger serve") from error


class Workers:
    def __init__(self, store: Store, keyring: Keyring, count: int, name: str) -> None:
        self._folder, self._home, self._clock, self._keyring = store.folder, store.home, store.clock, keyring
        self._require_in_place = store.database.require_in_place
        self._pool = ThreadPoolExecutor(count, name)
        self._opened: dict[int, ServedStore] = {}

    async def run[T](self, work: Callable[[Store], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._pool, lambda: work(self._store()))

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
        for store in self._opened.values():
            store.disconnect()

    def _store(self) -> ServedStore:
        # The file that counts is the one opened at the start: a thread that opens later could find its replacement.
        self._require_in_place()
        thread = threading.get_ident()
        if thread not in self._opened:
            self._opened[thread] = ServedStore(self._folder, home=self._home, clock=self._clock)
            self._opened[thread].keyring = self._keyring
            self._require_in_place()
        return self._opened[thread]
