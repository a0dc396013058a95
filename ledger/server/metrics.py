"""Prometheus metrics. Nothing here says more than the public log does."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.entries = Gauge("ledger_entries", "Entries in the log", registry=registry)
        self.responses = Counter("ledger_responses", "HTTP responses", ["route", "status"], registry=registry)
        self.transaction_seconds = Histogram(
            "ledger_transaction_seconds", "Time to judge, commit and sign one batch", registry=registry
        )
        self.batch_entries = Histogram(
            "ledger_batch_entries", "Entries that shared a transaction", buckets=(1, 4, 16, 64, 256), registry=registry
        )
