"""The parts of a running server."""

from evalledger.ledger.present.pages.site import Resource, Site
from evalledger.ledger.server.bundles import Bundle, Bundles
from evalledger.ledger.server.excerpts import published
from evalledger.ledger.server.intake import Intake
from evalledger.ledger.server.limits import Allowances, Limits
from evalledger.ledger.server.metrics import Metrics
from evalledger.ledger.server.sequencer import Sequencer
from evalledger.ledger.server.workers import HeldKey, Workers
from evalledger.ledger.store.layout import VAULT
from evalledger.ledger.store.served import mark_served
from evalledger.ledger.store.shelves import LocalArtifacts
from evalledger.ledger.store.store import Store


class Service:
    """A running server. Each kind of work has its own threads, so pages and bundles never delay a submission."""

    def __init__(self, store: Store, limits: Limits) -> None:
        store.check_head()  # a locked key, or a copy that is behind its pin, is refused now and not at a request
        if not isinstance(store.vault.artifacts, LocalArtifacts):
            store.vault.artifacts.put(b"")  # and so is an object store that would take no upload
        store.accept_clock()
        mark_served(store.folder, store.database)
        key = HeldKey(store)
        counts = {"writer": 1, "reader": 2, "checker": 2, "pages": 1, "bundler": 1}
        self._workers = {name: Workers(store, key, count, name) for name, count in counts.items()}
        self.limits, self.allowances, self.metrics = limits, Allowances(limits), Metrics()
        self.readers = self._workers["reader"]
        self.sequencer = Sequencer(self._workers["writer"], self.allowances, self.metrics)
        vault, checkers = store.folder / VAULT, self._workers["checker"]
        self.intake = Intake(vault, limits, self.allowances, self.sequencer, self.readers, checkers)
        self._bundles = Bundles()
        self._site: Site | None = None

    async def size(self) -> int:
        return await self.readers.run(lambda store: store.database.size())

    async def page(self, path: str) -> Resource | None:
        def render(store: Store) -> Resource | None:
            self._site = self._site or Site(store)
            return self._site.get(path)

        return await self._workers["pages"].run(render)

    async def bundle(self, benchmark: str) -> Bundle:
        await self.readers.run(lambda store: published(store, benchmark))
        entries = await self.size()
        return self._bundles.cached(benchmark, entries) or await self._workers["bundler"].run(
            lambda store: self._bundles.build(store, benchmark, entries)
        )

    def close(self) -> None:
        for workers in self._workers.values():
            workers.close()
